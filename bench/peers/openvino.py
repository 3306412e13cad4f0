"""OpenVINO's CPU plugin, tuned for latency, in float32, and compiled for the shapes it is given."""

import sys
from pathlib import Path
from typing import Any

from bench.inputs import Arrays

# Importing the converter sends a usage event. The runtime reads ONNX without it.
sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))  # type: ignore[arg-type]

import openvino  # noqa: E402

CORE = openvino.Core()


class OpenVino:
    def __init__(self, path: Path, threads: int) -> None:
        self.model = CORE.read_model(path)
        self.settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
        }
        self.shapes: dict[str, list[int]] = {}
        self.request: Any = None
        self.outputs: list[tuple[str, int]] = []

    def tighten(self) -> bool:
        return False

    def run(self, inputs: Arrays) -> Arrays:
        shapes = {name: list(array.shape) for name, array in inputs.items()}
        if shapes != self.shapes:
            self.model.reshape(shapes)
            compiled = CORE.compile_model(self.model, "CPU", self.settings)
            self.request = compiled.create_infer_request()
            self.outputs = [(name, i) for i, port in enumerate(compiled.outputs) for name in port.get_names()]
            self.shapes = shapes
        results = self.request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()
        return {name: results[index] for name, index in self.outputs}
