"""Quantises a small network with each of Paddle's tools, in folders with inputs and Paddle's outputs.

Usage: quantized.py FOLDER pir|legacy
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(FLAGS_enable_pir_api=str(int(sys.argv[2] == "pir")))

import numpy as np
import paddle
from paddle import nn, quantization, static
from paddle.quantization import observers, quanters
from paddle.quantization.imperative import utils
from paddle.static.quantization import PostTrainingQuantization

IMAGE = [3, 12, 12]
OPEN = [static.InputSpec([None, *IMAGE], "float32", "x")]
FIXED = [static.InputSpec([2, *IMAGE], "float32", "x")]  # PIR's quantize_linear takes no open batch
random = np.random.default_rng(0)

# Paddle's own calls float on an array of one number, which NumPy no longer allows.
utils.fp_numpy_to_naive = lambda x: x.item() if x.size == 1 else x.tolist()


class Network(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 16, 3, padding=1), nn.BatchNorm2D(16), nn.ReLU(), nn.MaxPool2D(2))
        self.branch = nn.Sequential(nn.Conv2D(16, 16, 3, padding=1, groups=16), nn.ReLU6(), nn.Conv2D(16, 16, 1))
        self.head = nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(16, 10))

    def forward(self, x: Any) -> Any:
        x = self.stem(x)
        return self.head(x + self.branch(x))


def images(count: int) -> np.ndarray:
    return random.standard_normal([count, *IMAGE]).astype("float32")


def calibrated(layer: Any) -> Any:
    layer(paddle.to_tensor(images(4)))
    layer.eval()
    return layer


def observed(path: str, specs: list[Any]) -> Any:
    observer = observers.AbsmaxObserver()
    tool = quantization.PTQ(quantization.QuantConfig(observer, observer))
    layer = calibrated(tool.quantize(calibrated(Network())))
    layer = tool.convert(layer)
    paddle.jit.save(layer, path, specs)
    return layer


def trained(path: str) -> None:
    quanter = quanters.FakeQuanterWithAbsMaxObserver()
    tool = quantization.QAT(quantization.QuantConfig(quanter, quanter))
    paddle.jit.save(calibrated(tool.quantize(Network())), path, OPEN)


def imperative(path: str, **settings: Any) -> None:
    tool = quantization.ImperativeQuantAware(**settings)
    layer = Network()
    tool.quantize(layer)
    tool.save_quantized_model(calibrated(layer), path, OPEN)


def post_training(path: str, **settings: Any) -> None:
    with tempfile.TemporaryDirectory() as floats:
        paddle.jit.save(calibrated(Network()), f"{floats}/model", OPEN)
        paddle.enable_static()
        files = {"model_filename": "model.pdmodel", "params_filename": "model.pdiparams"}
        samples = paddle.io.DataLoader(
            [(image,) for image in images(4)],
            feed_list=[static.data("x", [None, *IMAGE])],
            places=static.cpu_places(1),
            return_list=False,
            batch_size=2,
        )
        tool = PostTrainingQuantization(
            static.Executor(), floats, data_loader=samples, algo="abs_max", **files, **settings
        )
        tool.quantize()
        tool.save_quantized_model(str(Path(path).parent), **files)


TOOLS: dict[str, dict[str, Callable[[str], Any]]] = {
    "pir": {"observed": partial(observed, specs=FIXED), "trained": trained},
    "legacy": {
        "observed": partial(observed, specs=OPEN),
        "trained": trained,
        "imperative": imperative,
        "imperative_channels": partial(imperative, weight_quantize_type="channel_wise_abs_max"),
        "imperative_linear": partial(imperative, weight_quantize_type="channel_wise_abs_max", onnx_format=True),
        "post_linear": partial(post_training, onnx_format=True),
        "post_linear_tensors": partial(post_training, onnx_format=True, weight_quantize_type="abs_max"),
        "post_frozen": post_training,
        "post_frozen_tensors": partial(post_training, weight_quantize_type="abs_max"),
        "post_frozen_average": partial(post_training, activation_quantize_type="moving_average_abs_max"),
    },
}


def run_saved(folder: Path, x: np.ndarray) -> np.ndarray:
    """Runs the program as it is written: Paddle Inference's passes would change where it rounds."""
    paddle.enable_static()
    executor = static.Executor()
    program, _, results = static.load_inference_model(str(folder / "model"), executor)
    return executor.run(program, {"x": x}, results)[0]


for name, tool in TOOLS[sys.argv[2]].items():
    folder = Path(sys.argv[1]) / f"{sys.argv[2]}_{name}"
    paddle.disable_static()
    paddle.seed(0)
    layer = tool(str(folder / "model"))
    for number in range(2):
        x = images(2) * (1 + number)  # the second set goes past the calibrated range
        # A tool that returns its layer is checked by that, since Paddle misreads its own PIR for it.
        y = run_saved(folder, x) if layer is None else layer(paddle.to_tensor(x)).numpy()
        np.savez(folder / f"in{number}.npz", x)
        np.savez(folder / f"out{number}.npz", y)
