"""Saves programs in the legacy format, each in a folder with inputs and Paddle's outputs.

Usage: legacy.py FOLDER
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.update(FLAGS_enable_pir_api="0")

import numpy as np
import paddle
from paddle import static

paddle.enable_static()
place = paddle.CPUPlace()
rng = np.random.default_rng(0)


def call(op: str, results: str = "Out", dtype: str = "float32", **arguments: Any) -> Any:
    """Appends an operator whose Python function serves only PIR. Capitals name its input slots."""
    block = static.default_main_program().current_block()
    outputs = {
        slot: block.create_var(name=paddle.utils.unique_name.generate(op), dtype=dtype) for slot in results.split()
    }
    inputs = {name: v for name, v in arguments.items() if name[0].isupper()}
    block.append_op(
        type=op, inputs=inputs, outputs=outputs, attrs={k: v for k, v in arguments.items() if k not in inputs}
    )
    return outputs[results.split()[0]]


paddle.logical_not = lambda x: call("logical_not", dtype="bool", X=x)  # which cond calls


def flow(x: Any) -> list[Any]:
    rows = paddle.tensor.create_array("float32")
    weights = static.create_parameter([4, 4], "float32")

    def trip(i: Any, state: Any, rows: Any) -> list[Any]:
        even = call("equal", dtype="bool", X=i % 2, Y=paddle.zeros([1], "int64"))
        state = static.nn.cond(even, lambda: call("tanh", X=call("matmul_v2", X=state, Y=weights)), lambda: state + x)
        return [i + 1, state, paddle.tensor.array_write(state, i, rows)]

    count = paddle.shape(x)[:1].astype("int64")
    going = lambda i, *_: call("less_than", dtype="bool", X=i, Y=count)  # noqa: E731
    _, state, rows = static.nn.while_loop(going, trip, [paddle.zeros([1], "int64"), x * 2, rows])
    second = paddle.tensor.array_read(rows, paddle.ones([1], "int64"))
    return [state, second, call("tensor_array_to_tensor", "Out OutIndex", X=rows, axis=1, use_stack=True)]


def sequences(x: Any) -> list[Any]:
    y = call("relu", X=static.nn.fc(x, 3))
    kinds = ["SUM", "AVERAGE", "SQRT", "MAX", "FIRST", "LAST"]
    pooled = [call("sequence_pool", "Out MaxIndex", X=y, pooltype=kind, pad_value=7.0, is_test=True) for kind in kinds]
    return [*pooled, call("sequence_softmax", X=static.nn.fc(x, 1))]


def settings(x: Any) -> list[Any]:
    """Has attributes that tensors hold, and values that attributes hold."""
    axis, rows = paddle.full([1], 1, "int64"), paddle.shape(x)[:1]
    written = static.setitem(x * 1, (slice(None), slice(1, None, 2)), 3.0)
    return [
        call("reduce_sum", X=x, dim=[axis]),
        call("tile", X=x, repeat_times=[rows, rows]),
        written + paddle.assign(np.arange(4, dtype="float32")),
    ]


def save(folder: Path, build: Callable[[Any], list[Any]], lods: list[list[int]]) -> None:
    """The input has as many rows as a LoD says, which it keeps only for sequences."""
    main, start, executor, ragged = static.Program(), static.Program(), static.Executor(place), build is sequences
    with static.program_guard(main, start):
        x = static.data("x", [-1, 4], "float32", lod_level=int(ragged))
        outputs = build(x)
    executor.run(start)
    static.save_inference_model(str(folder / "model"), [x], outputs, executor, program=main)
    for i, lod in enumerate(lods):
        data, held = rng.standard_normal([lod[-1], 4]).astype("float32"), paddle.base.core.DenseTensor()
        held.set(data, place)
        held.set_lod([lod] if ragged else [])
        np.savez(folder / f"in{i}.npz", data, np.array(lod, "int64"))
        np.savez(folder / f"out{i}.npz", *map(np.array, executor.run(main, {"x": held}, outputs, return_numpy=False)))
    if ragged:  # this one has a file for each parameter
        (folder / "model.pdiparams").unlink()
        static.save_vars(executor, str(folder), main, vars=main.all_parameters())


for build in [flow, sequences, settings]:
    save(Path(sys.argv[1]) / build.__name__, build, [[0, 2], [0, 1, 1, 5]])
