"""Writes cases in ONNX's test layout, with ONNX Runtime's outputs, under the folder in the first argument."""

import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

rng = np.random.default_rng(1)
onnxruntime.set_default_logger_severity(3)


def floats(*shape: int) -> Any:
    return rng.standard_normal(shape).astype(np.float32)


def int32s(values: Any) -> Any:
    return np.array(values, np.int32)


def stored(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        items = {key: np.float32(x) if isinstance(x, float) else np.array(x) for key, x in value.items()}
        return numpy_helper.from_dict(
            {np.int64(k) if isinstance(k, int) else k.encode(): x for k, x in items.items()}, name
        )
    if isinstance(value, list):
        return helper.make_sequence(name, onnx.SequenceProto.MAP, [stored(item, "") for item in value])
    return numpy_helper.from_array(value, name)


def run(model: onnx.ModelProto, feed: dict[str, Any]) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed))


def save(name: str, model: onnx.ModelProto, feed: dict[str, Any], outputs: list[Any] | None = None) -> None:
    data = Path(sys.argv[1], name, "test_data_set_0")
    data.mkdir(parents=True)
    onnx.save(model, data.parent / "model.onnx")
    results = dict(zip([output.name for output in model.graph.output], outputs or run(model, feed), strict=True))
    for role, values in (("input", feed), ("output", results)):
        for i, (key, value) in enumerate(values.items()):
            (data / f"{role}_{i}.pb").write_bytes(stored(value, key).SerializeToString())


def declared(name: str, value: Any, fixed: bool) -> onnx.ValueInfoProto:
    if isinstance(value, dict):
        key, item = next(iter(value.items()))
        kinds = {int: onnx.TensorProto.INT64, str: onnx.TensorProto.STRING, float: onnx.TensorProto.FLOAT}
        item_type = helper.make_tensor_type_proto(kinds[type(item)], [])
        return helper.make_value_info(name, helper.make_map_type_proto(kinds[type(key)], item_type))
    shape = value.shape if fixed else [None] * value.ndim
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def case(
    name: str,
    operator: str,
    inputs: list[Any],
    outputs: str = "y",
    *,
    version: int = 1,
    held: Collection[int] = (),
    formula: Callable[..., list[Any]] | None = None,
    **attributes: Any,
) -> None:
    """Saves one node twice: with fixed dimensions and with open ones.

    None is an input left out, and "_" an output. A formula stands in where ONNX Runtime has no CPU kernel.
    The inputs numbered in held are stored in the model that has fixed dimensions.
    """
    domain, _, operator = operator.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [key.strip("_") for key in outputs.split()]
    node = helper.make_node(operator, names, results, domain=domain, **attributes)
    opsets = [helper.make_opsetid(*pair) for pair in ({"": 17} | {domain: version}).items()]
    want = formula(*inputs) if formula else None
    for fixed in (True, False):
        weights = [stored(inputs[i], names[i]) for i in held if fixed and i < len(names) and names[i]]
        feed = {key: inputs[i] for i, key in enumerate(names) if key and not (fixed and i in held)}
        ports = [declared(key, x, fixed) for key, x in feed.items()]
        graph = helper.make_graph(
            [node], name, ports, [onnx.ValueInfoProto(name=key) for key in results if key], weights
        )
        if "scores" in results:  # its type is not inferred
            graph.output[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        want = want or run(model, feed)
        for port, value in zip(model.graph.output, want, strict=True):
            if isinstance(value, list):
                port.type.CopyFrom(helper.make_sequence_type_proto(declared("", value[0], fixed).type))
        save(f"{operator}-{name}-{'fixed' if fixed else 'open'}", model, feed, want)
