"""Saves programs that resize one image in many ways, and what Paddle gives at many sizes.

Usage: resize.py FOLDER pir|legacy  writes NAME/model.*, and NAME/inN.npz and NAME/outN.npz for each size
       resize.py FOLDER onnx        checks that ONNX Runtime gives the same from each NAME/model.onnx
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT, MODE = Path(sys.argv[1]), sys.argv[2]
SIDES = range(3, 65)
SIZES = [*range(1, 65), 83]
SCALES = [0.4, 0.45, 0.5, 0.55, 0.7, 0.85, 1.0, 1.05, 1.1, 1.4, 1.5, 2.0, 2.1, 3.0, 1 / 3 + 1, 46 / 14]


def check_onnx() -> None:
    import onnxruntime

    for folder in ROOT.iterdir():
        session = onnxruntime.InferenceSession(folder / "model.onnx")
        for i in range(len(SIDES)):
            got = session.run(None, {"x": np.load(folder / f"in{i}.npz")["arr_0"]})
            for y, want in zip(got, np.load(folder / f"out{i}.npz").values(), strict=True):
                np.testing.assert_allclose(y, want, rtol=1e-4, atol=1e-3, err_msg=folder.name, strict=True)


def resize(x: Any, op: str, corners: bool = False, size: int = -1, scale: float = 0, **slots: Any) -> Any:
    method, scales = op.split("_")[0], [scale, scale] if scale else []
    height = 2 if size > 0 else -1
    if MODE == "pir":
        inputs = [x, slots.get("OutSize"), None, slots.get("Scale")]
        call = getattr(paddle._C_ops, method + "_interp")
        return call(*inputs, "NCHW", -1, height, size, scales, method, corners, 0)
    block = paddle.static.default_main_program().current_block()
    y = block.create_var(name=paddle.utils.unique_name.generate(op), dtype="float32")
    attrs = {"interp_method": method, "align_corners": corners, "align_mode": 0, "out_h": height, "out_w": size}
    if scale:
        attrs["scale"] = scales if op.endswith("v2") else scale
    block.append_op(type=op, inputs={"X": x, **slots}, outputs={"Out": y}, attrs=attrs)
    return y


def scaled(x: Any, op: str) -> list[Any]:
    size = paddle.full([2], 3, "int32")
    return [
        *(resize(x, op, corners, scale=scale) for scale in SCALES for corners in (False, True)),
        *(resize(x, op, Scale=paddle.full([1], scale, "float32")) for scale in SCALES),
        *([resize(x, op, scale=1.7, OutSize=size)] if MODE == "legacy" else []),
    ]


def sized(x: Any, op: str) -> list[Any]:
    return [resize(x, op, corners, size) for size in SIZES for corners in (False, True)]


def save(build: Callable[[Any, str], list[Any]], op: str) -> None:
    """Each pixel holds its own number."""
    folder = ROOT / f"{MODE}_{op}_{build.__name__}"
    program, executor = paddle.static.Program(), paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.program_guard(program, paddle.static.Program()):
        x = paddle.static.data("x", [1, 1, -1, -1], "float32")
        outputs = build(x, op)
    paddle.static.save_inference_model(str(folder / "model"), [x], outputs, executor, program=program)
    for i, side in enumerate(SIDES):
        image = np.arange(5 * side, dtype="float32").reshape(1, 1, 5, side)
        np.savez(folder / f"in{i}.npz", image)
        np.savez(folder / f"out{i}.npz", *executor.run(program, {"x": image}, outputs))


if MODE == "onnx":
    check_onnx()
else:
    os.environ.update(FLAGS_enable_pir_api=str(int(MODE == "pir")))
    import paddle

    paddle.enable_static()
    save(sized, "nearest_interp")
    for version in ["_interp_v2", "_interp"] if MODE == "legacy" else ["_interp"]:
        save(scaled, "nearest" + version)
        save(scaled, "bilinear" + version)
