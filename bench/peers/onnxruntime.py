"""ONNX Runtime's CPU provider, with every graph optimisation and with spinning workers."""

from pathlib import Path

import onnxruntime

from bench.inputs import Arrays

onnxruntime.disable_telemetry_events()


class OnnxRuntime:
    def __init__(self, path: Path, threads: int, exact: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        if exact:
            # Makes int8 weights unsigned, and so avoids the AVX2 instruction whose sums of pairs saturate.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self.session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
        self.outputs = [output.name for output in self.session.get_outputs()]

    def tighten(self) -> bool:
        return False

    def run(self, inputs: Arrays) -> Arrays:
        return dict(zip(self.outputs, self.session.run(self.outputs, inputs), strict=True))
