"""The other engines, each at its best settings. A process imports only the one it runs."""

from importlib import import_module
from pathlib import Path
from typing import Protocol

from bench.inputs import Arrays

BASELINE = "onnxruntime"
CLASSES = {"onnxruntime": "OnnxRuntime", "openvino": "OpenVino", "mnn": "Mnn"}
NATIVE_CLASSES = {"paddle": "Paddle"}  # these read no ONNX
LOW_CLASSES = {"openvino_default": "OpenVinoDefault"}  # these may compute in less than float32
TITLES = {
    "skiff": "Skiff",
    "onnx": "Skiff on the ONNX form",
    "normal": "Skiff at normal precision",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "openvino_default": "OpenVINO's default",
    "mnn": "MNN",
    "paddle": "Paddle",
}


class Peer(Protocol):
    def __init__(self, path: Path, threads: int) -> None:
        """Load a file. An engine with a format of its own keeps a converted copy beside an ONNX one."""

    def tighten(self) -> bool:
        """Move to slower and more exact settings, and tell whether there were any."""

    def run(self, inputs: Arrays) -> Arrays:
        """Compute every output. The arrays may be overwritten by the next run."""


def find(name: str) -> type[Peer]:
    peer: type[Peer] = getattr(import_module(f"bench.peers.{name}"), (CLASSES | NATIVE_CLASSES | LOW_CLASSES)[name])
    return peer
