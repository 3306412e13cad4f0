"""The other engines, each at its best float32 settings. A process imports only the one it runs."""

from importlib import import_module
from pathlib import Path
from typing import Protocol

from bench.inputs import Arrays

BASELINE = "onnxruntime"
CLASSES = {"onnxruntime": "OnnxRuntime", "openvino": "OpenVino", "mnn": "Mnn"}
TITLES = {"skiff": "Skiff", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "mnn": "MNN"}


class Peer(Protocol):
    def __init__(self, path: Path, threads: int) -> None:
        """Load the ONNX file, by way of a converted copy beside it if the engine has a format."""

    def tighten(self) -> bool:
        """Move to slower and more exact settings, and tell whether there were any."""

    def run(self, inputs: Arrays) -> Arrays:
        """Compute every output. The arrays may be overwritten by the next run."""


def find(name: str) -> type[Peer]:
    peer: type[Peer] = getattr(import_module(f"bench.peers.{name}"), CLASSES[name])
    return peer
