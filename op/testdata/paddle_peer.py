"""Runs the cases in Paddle, and writes cases.json and tensors.npz to a folder."""

import json
import os
import sys
from itertools import chain
from pathlib import Path
from typing import Any

os.environ.update(FLAGS_enable_pir_api="0")  # only the old static graph has the legacy names

import numpy as np
import paddle
from paddle_cases import Array, Case, cases

paddle.enable_static()
place = paddle.CPUPlace()
tensors: dict[str, Array] = {}


def run(case: Case) -> dict[str, Any]:
    program, scope = paddle.static.Program(), paddle.static.Scope()
    block = program.global_block()
    lods: dict[str, list[list[int]]] = {}

    def record(data: Array, lod: list[list[int]]) -> str:
        name = str(len(tensors))
        tensors[name] = data
        # Paddle leaves some results with sequences that do not fit their rows.
        lods[name] = lod if lod and data.shape[:1] == (lod[-1][-1],) else []
        return name

    def feed(slot: str, data: Array) -> str:
        rows = len(data) if data.ndim and slot in ("X", "Input", "Ids") else 0
        name = record(data, [[0, 1, rows]] if rows > 1 else [])
        block.create_var(name=name, shape=data.shape, dtype=data.dtype, persistable=True)
        held = scope.var(name).get_tensor()
        held.set(data, place)
        held.set_lod(lods[name])
        return name

    inputs = {slot: [feed(slot, data) for data in arrays] for slot, arrays in case.inputs.items()}
    op, attrs = case.op, dict(case.attrs)
    if attrs.get("adaptive") and attrs["pooling_type"] == "max":
        # pool2d's kernel for the maximum ignores "adaptive", so this is what Paddle's own layer runs.
        op, attrs = "max_pool2d_with_index", {"ksize": attrs["ksize"], "adaptive": True}
    declared = paddle.base.framework.OpProtoHolder.instance().get_op_proto(op).outputs
    names = {s.name: [f"{s.name}{i}" for i in range(max(case.outputs.count(s.name), 1))] for s in declared}
    for name in chain(*names.values()):
        block.create_var(name=name, persistable=True)
    if case.op == "batch_norm":  # which updates its statistics in place
        names |= {"MeanOut": inputs["Mean"], "VarianceOut": inputs["Variance"]}
    block.append_op(type=op, inputs=inputs, outputs=names, attrs=attrs)
    paddle.static.Executor(place).run(program, scope=scope)
    results = {slot: [scope.find_var(name).get_tensor() for name in names[slot]] for slot in case.outputs}
    if op != case.op:
        results["Out"][0].set_lod(lods[inputs["X"][0]])  # as pool2d does
    outputs = {slot: [record(np.array(t), t.lod()) for t in listed] for slot, listed in results.items()}
    return {"op": case.op, "inputs": inputs, "outputs": outputs, "attrs": case.attrs, "lods": lods}


folder = Path(sys.argv[1])
(folder / "cases.json").write_text(json.dumps([run(c) for c in cases()]))
np.savez(folder / "tensors.npz", allow_pickle=False, **tensors)
