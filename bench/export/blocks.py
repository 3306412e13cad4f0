"""A quantised transformer cut after each layer norm, so that a code that rounds the other way stays in its block."""

import tempfile
from pathlib import Path

import onnx

from bench.inputs import Arrays
from bench.peers.onnxruntime import OnnxRuntime


def with_cuts_as_outputs(source: Path) -> tuple[onnx.ModelProto, list[str]]:
    network = onnx.load(source)
    cuts = [node.output[0] for node in network.graph.node if node.name.endswith("LayerNorm/Add_1")][:-1]
    network.graph.output.extend(states(cut) for cut in cuts)
    return network, cuts


def states(name: str) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch_size", "sequence_length", 384])


def given(cut: str) -> str:
    return f"{cut}.given"


def write(source: Path, path: Path) -> None:
    """Have each block read an input, in place of the block before it."""
    network, cuts = with_cuts_as_outputs(source)
    for node in network.graph.node:
        node.input[:] = [given(name) if name in cuts else name for name in node.input]
    network.graph.input.extend(states(given(cut)) for cut in cuts)
    path.write_bytes(network.SerializeToString())


def inputs(source: Path, texts: Arrays) -> Arrays:
    """Add to some texts what each block reads when ONNX Runtime runs the whole model."""
    network, cuts = with_cuts_as_outputs(source)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "whole.onnx"
        onnx.save(network, path)
        computed = OnnxRuntime(path, threads=1, exact=True).run(texts)
    return texts | {given(cut): computed[cut] for cut in cuts}
