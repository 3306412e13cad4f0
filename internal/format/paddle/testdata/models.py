"""Saves models with Paddle, each in a folder with inputs and Paddle's outputs.

Usage: models.py FOLDER            those of networks.py
       models.py FOLDER PUBLISHED  copies of those in the folder PUBLISHED
"""

import json
import shutil
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from networks import NETWORKS, Case
from paddle import inference

PUBLISHED = {
    "ch_PP-OCRv3_det": [[1, 3, 96, 160], [2, 3, 64, 32]],
    "ch_ppocr_mobile_v2.0_cls": [[1, 3, 48, 192], [3, 3, 48, 100]],
    "PP-OCRv5_mobile_rec_program_only": [[1, 3, 48, 96], [2, 3, 48, 40]],
    "SLANet_program_only": [[1, 3, 64, 96], [2, 3, 64, 64]],
}


def write_sets(folder: Path, sets: list[list[np.ndarray]], run: Callable[..., list[Any]]) -> None:
    for i, arrays in enumerate(sets):
        np.savez(folder / f"in{i}.npz", *arrays)
        np.savez(folder / f"out{i}.npz", *run(*arrays))


def save(folder: Path, case: Case) -> None:
    """Compares with the layer itself, run eagerly."""
    folder.mkdir()
    case.layer.eval()

    def run(*arrays: np.ndarray) -> list[Any]:
        with paddle.no_grad():
            return [y.numpy() for y in paddle.utils.flatten(case.layer(*map(paddle.to_tensor, arrays)))]

    write_sets(folder, case.sets, run)
    specs = [
        paddle.static.InputSpec(
            [d[0] if len(set(d)) == 1 else None for d in zip(*(x.shape for x in xs), strict=True)], xs[0].dtype, f"x{i}"
        )
        for i, xs in enumerate(zip(*case.sets, strict=True))
    ]
    paddle.jit.save(paddle.jit.to_static(case.layer, input_spec=specs, full_graph=True), str(folder / "model"))


def invent_weights(program: Path) -> None:
    """Writes float32 records, in the order of their names, for a program that came without."""
    ops = json.loads(program.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
    shapes = {op["A"][3]: op["O"]["TT"]["D"][1] for op in ops if op["#"] == "p"}
    random = np.random.default_rng(0)
    with program.with_suffix(".pdiparams").open("wb") as file:
        for name, shape in sorted(shapes.items()):
            if len(shape) > 1:
                data = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]) if len(shape) == 4 else shape[0])
            else:  # scales and variances are near 1, and biases and means near 0
                data = random.uniform(-0.1, 0.1, shape) + (".w_0" in name or ".w_2" in name)
            description = b"\x08\x05" + b"".join(b"\x10" + varint(d) for d in shape)
            file.write(struct.pack("<IQIi", 0, 0, 0, len(description)) + description + data.astype("<f4").tobytes())


def varint(n: int) -> bytes:
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def run_saved(folder: Path, model: Path, shapes: list[list[int]]) -> None:
    folder.mkdir()
    for file in model.glob("inference.*"):
        shutil.copyfile(file, folder / file.name)
    program = folder / "inference.pdmodel"
    if not program.exists():
        invent_weights(program := folder / "inference.json")
    config = inference.Config(str(program), str(folder / "inference.pdiparams"))
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    predictor = inference.create_predictor(config)
    random = np.random.default_rng(0)
    sets = [[random.uniform(-1, 1, shape).astype("float32")] for shape in shapes]
    write_sets(folder, sets, lambda x: [y.numpy() for y in predictor.run([paddle.to_tensor(x)])])


def main() -> None:
    folder = Path(sys.argv[1])
    if len(sys.argv) > 2:
        for name, shapes in PUBLISHED.items():
            run_saved(folder / name, Path(sys.argv[2]) / name, shapes)
        return
    for name in NETWORKS:
        paddle.seed(0)
        np.random.seed(0)
        save(folder / name, NETWORKS[name]())


main()
