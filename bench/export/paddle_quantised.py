"""Quantise a seeded network with Paddle's post-training tool: paddle_quantised NETWORK FOLDER."""

import os
import sys
import tempfile
from pathlib import Path

os.environ.update(FLAGS_enable_pir_api="0")  # the tool and oneDNN's int8 passes know only the legacy format

import numpy as np
import paddle
from paddle import inference, static
from paddle.static.quantization import PostTrainingQuantization

from bench import store
from bench.export import paddle_files


def quantise(source: Path, folder: Path) -> None:
    """Write quantize_linear and dequantize_linear, with a scale for each channel of weights."""
    paddle.enable_static()
    shape = store.load(source / "in.npz")["input"].shape[1:]
    images = np.random.default_rng(0).standard_normal((4, *shape), np.float32)
    samples = paddle.io.DataLoader(
        [(image,) for image in images],
        feed_list=[static.data("input", [None, *shape])],
        places=static.cpu_places(1),
        return_list=False,
        batch_size=2,
    )
    files = {"model_filename": "inference.pdmodel", "params_filename": "inference.pdiparams"}
    tool = PostTrainingQuantization(
        static.Executor(), str(source), data_loader=samples, algo="abs_max", onnx_format=True, **files
    )
    tool.quantize()
    tool.save_quantized_model(str(folder), **files)


def save(network: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as floats:
        paddle_files.save(network, Path(floats))
        arrays = store.load(Path(floats) / "in.npz")
        quantise(Path(floats), folder)
    # With no passes, Paddle Inference rounds just where the file says.
    config = inference.Config(str(folder / "inference.pdmodel"), str(folder / "inference.pdiparams"))
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    predictor = inference.create_predictor(config)
    predictor.get_input_handle("input").copy_from_cpu(arrays["input"])
    predictor.run()
    want = {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}
    store.save(folder / "in.npz", arrays)
    store.save(folder / "want.npz", want)


if __name__ == "__main__":
    save(sys.argv[1], Path(sys.argv[2]))
