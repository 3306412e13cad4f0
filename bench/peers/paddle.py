"""Paddle Inference with oneDNN."""

from pathlib import Path

from paddle import inference

from bench.inputs import Arrays


class Paddle:
    def __init__(self, path: Path, threads: int) -> None:
        config = inference.Config(str(path), str(path.with_suffix(".pdiparams")))
        config.disable_gpu()
        config.disable_glog_info()
        config.enable_mkldnn()
        if b"quantize_linear" in path.read_bytes():
            config.enable_mkldnn_int8()
        config.set_cpu_math_library_num_threads(threads)
        self.predictor = inference.create_predictor(config)
        self.inputs = {name: self.predictor.get_input_handle(name) for name in self.predictor.get_input_names()}
        self.outputs = self.predictor.get_output_names()

    def tighten(self) -> bool:
        return False

    def run(self, inputs: Arrays) -> Arrays:
        for name, handle in self.inputs.items():
            handle.copy_from_cpu(inputs[name])
        self.predictor.run()
        return {name: self.predictor.get_output_handle(name).copy_to_cpu() for name in self.outputs}
