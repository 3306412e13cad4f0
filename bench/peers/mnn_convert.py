"""Convert an ONNX file for MNN. A process of its own, since the converter keeps global state.

Nodes that MNN refuses or gets wrong are first rewritten as equal ones, so that it can compete.
"""

import math
import sys
from contextlib import chdir
from pathlib import Path

# The mnnconvert command wraps this extension, and also uploads usage logs.
import _tools
import numpy as np
import onnx
from onnx import NodeProto, TensorProto, numpy_helper
from onnx.helper import make_node

from bench import store


def constant(name: str, value: np.typing.ArrayLike) -> NodeProto:
    return make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


def exact_gelu(x: str, y: str) -> list[NodeProto]:
    """Spell out the formula with erf: MNN computes the Gelu operator with tanh."""
    return [
        constant(f"{y}/root2", np.float32(math.sqrt(2))),
        constant(f"{y}/one", np.float32(1)),
        constant(f"{y}/half", np.float32(0.5)),
        make_node("Div", [x, f"{y}/root2"], [f"{y}/scaled"]),
        make_node("Erf", [f"{y}/scaled"], [f"{y}/erf"]),
        make_node("Add", [f"{y}/erf", f"{y}/one"], [f"{y}/sum"]),
        make_node("Mul", [x, f"{y}/sum"], [f"{y}/product"]),
        make_node("Mul", [f"{y}/product", f"{y}/half"], [y]),
    ]


def rewrite(node: NodeProto, constants: dict[str, TensorProto]) -> list[NodeProto]:
    y = node.output[0]
    if node.op_type == "Gelu" and all(attribute.s == b"none" for attribute in node.attribute):
        return exact_gelu(node.input[0], y)
    if node.op_type == "IsNaN":  # MNN has no such operator
        x = node.input[0]
        return [make_node("Equal", [x, x], [f"{y}/number"]), make_node("Not", [f"{y}/number"], [y])]
    if node.op_type == "ConstantOfShape" and node.attribute:  # MNN leaves a scalar one at zero
        shape = constants.get(node.input[0])
        if shape is not None and list(shape.dims) == [0]:
            return [constant(y, numpy_helper.to_array(node.attribute[0].t).reshape(()))]
    return [node]


def convert(source: Path, target: Path, *flags: str) -> None:
    model = onnx.load(source)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    nodes = [new for node in graph.node for new in rewrite(node, constants)]
    del graph.node[:]
    graph.node.extend(nodes)
    with store.atomic(target) as partial:
        mended = partial.with_suffix(".onnx")
        onnx.save(model, mended)
        run("ONNX", mended, partial, "--useGeluApproximation=0", *flags)
        if (weights := partial.with_name(f"{partial.name}.weight")).exists():
            weights.replace(target.with_name(f"{target.name}.weight"))


def run(framework: str, source: Path, target: Path, *flags: str) -> None:
    files = ["--modelFile", str(source.resolve()), "--MNNModel", str(target.resolve())]
    with chdir(target.parent):  # the converter leaves a file where it runs
        _tools.mnnconvert(["mnnconvert", "-f", framework, *files, *flags])
    if not target.exists():
        sys.exit(1)


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
