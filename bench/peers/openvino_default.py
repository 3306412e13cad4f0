"""OpenVINO at the precision that it chooses itself: bfloat16, wherever the processor has it."""

from pathlib import Path

from bench.peers.openvino import OpenVino


class OpenVinoDefault(OpenVino):
    def __init__(self, path: Path, threads: int) -> None:
        super().__init__(path, threads)
        del self.settings["INFERENCE_PRECISION_HINT"]
