"""Save seeded networks with Paddle: paddle_files NETWORK FOLDER."""

import sys
from pathlib import Path
from typing import Any

import paddle
from paddle import nn

from bench import inputs, store


def build(network: str) -> tuple[Any, tuple[int, ...]]:
    if network == "encoder":  # MiniLM's layers
        return nn.TransformerEncoder(nn.TransformerEncoderLayer(384, 12, 1536, 0.0, "gelu"), 6), (1, 128, 384)
    return getattr(paddle.vision.models, network)(), (1, 3, 224, 224)


def calibrate(layer: Any, shape: tuple[int, ...]) -> None:
    """Give the batch norms the statistics of their inputs, so that activations neither vanish nor explode."""
    layer.eval()
    for part in layer.sublayers():
        if hasattr(part, "_variance"):
            part.weight.set_value(paddle.uniform(part.weight.shape, min=0.5, max=1.0))
            part.bias.set_value(paddle.normal(0.0, 0.1, part.bias.shape))
            part._momentum = 0.0  # noqa: SLF001
            part.train()
    layer(paddle.randn([4, *shape[1:]]))
    layer.eval()


def save(network: str, folder: Path) -> None:
    paddle.seed(1)
    layer, shape = build(network)
    arrays = inputs.noise("input", *shape)
    with paddle.no_grad():
        calibrate(layer, shape)
        want = layer(paddle.to_tensor(arrays["input"])).numpy()
    specs = [paddle.static.InputSpec([None, *shape[1:]], "float32", "input")]
    paddle.jit.save(paddle.jit.to_static(layer, input_spec=specs, full_graph=True), str(folder / "inference"))
    store.save(folder / "in.npz", arrays)
    store.save(folder / "want.npz", {"fetch_name_0": want})


if __name__ == "__main__":
    save(sys.argv[1], Path(sys.argv[2]))
