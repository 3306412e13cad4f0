"""Convert an ONNX file for MNN. A process of its own, since the converter keeps global state."""

import sys
from pathlib import Path

# The mnnconvert command wraps this extension, and also uploads usage logs.
import _tools
import onnx
from onnx import numpy_helper

from bench import store


def replace_scalar_fills(graph: onnx.GraphProto) -> None:
    """Turn each ConstantOfShape of rank 0 into a Constant: MNN would compute it as zero."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type == "ConstantOfShape" and node.attribute:
            shape = constants.get(node.input[0])
            if shape is not None and list(shape.dims) == [0]:
                value = node.attribute[0].t
                value.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(value).reshape(())))
                node.op_type = "Constant"
                del node.input[:]


def convert(source: Path, target: Path) -> None:
    model = onnx.load(source)
    replace_scalar_fills(model.graph)
    with store.atomic(target) as partial:
        mended = partial.with_suffix(".onnx")
        onnx.save(model, mended)
        files = ["--modelFile", str(mended), "--MNNModel", str(partial)]
        _tools.mnnconvert(["mnnconvert", "-f", "ONNX", *files, "--useGeluApproximation=0"])


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
