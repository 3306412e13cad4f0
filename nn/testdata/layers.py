"""For each NAME.npz in a folder, write NAME.want.npz: what PyTorch's layer makes of its weights and its x."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

Forward = Callable[[nn.Module, Tensor], Tensor]


def plain(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x)


def joined(*parts: Tensor) -> Tensor:
    return torch.cat([part.flatten() for part in parts])


def packed(layer: nn.Module, x: Tensor) -> Tensor:
    y, (hidden, cell) = layer(rnn.pack_padded_sequence(x, [5, 2, 4], batch_first=True, enforce_sorted=False))
    return joined(rnn.pad_packed_sequence(y, batch_first=True)[0], hidden, cell)


def continued(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x, layer(x)[1])[0]


def causal(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x, torch.ones(5, 5, dtype=torch.bool).triu(1))


def masked(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x[:, :2], x, x.tanh(), key_padding_mask=(torch.arange(5) >= 3).expand(3, 5))[0]


def cross_entropy(smoothing: float = 0, weighted: bool = False) -> Forward:
    def forward(_: nn.Module, x: Tensor) -> Tensor:
        rows = x.flatten(end_dim=-2)
        labels = rows.sin().argmin(-1)
        weights = torch.tensor([1, 2, 0.5, 3, 0, 1, 4, 0.25]) if weighted else None
        return functional.cross_entropy(rows, labels.masked_fill(labels < 2, -100), weights, label_smoothing=smoothing)

    return forward


LAYERS: dict[str, tuple[nn.Module, Forward]] = {
    "linear": (nn.Linear(8, 4), plain),
    "linear_no_bias": (nn.Linear(8, 4, bias=False), plain),
    "conv1d": (nn.Conv1d(5, 2, 3, dilation=2), plain),
    "conv2d": (nn.Conv2d(4, 6, (3, 2), stride=2, padding=1, groups=2), plain),
    "batch_norm": (nn.BatchNorm2d(4), plain),
    "batch_norm_nhwc": (nn.BatchNorm2d(4), lambda layer, x: layer(x).flatten(1)),
    "batch_norm_twice": (nn.BatchNorm1d(8, eps=1e-3, momentum=0.3), lambda layer, x: layer(layer(x).tanh())),
    "layer_norm": (nn.LayerNorm(8), plain),
    "rms_norm": (nn.RMSNorm(8, eps=1e-6), plain),
    "embedding": (nn.Embedding(8, 4), lambda layer, x: layer(x.argmax(-1)) * x[..., :4]),
    "max_pool": (nn.MaxPool2d(3, 2, 1), plain),
    "avg_pool": (nn.AvgPool2d(3, 2, 1, count_include_pad=False), plain),
    "lstm": (nn.LSTM(8, 6, batch_first=True), continued),
    "lstm_packed": (nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True), packed),
    "gru": (nn.GRU(8, 6, 2, batch_first=True, bidirectional=True), continued),
    "attention": (nn.MultiheadAttention(8, 2, batch_first=True), masked),
    "transformer": (nn.TransformerEncoderLayer(8, 2, 32, dropout=0, batch_first=True), plain),
    "transformer_causal": (nn.TransformerEncoderLayer(8, 4, 6, 0, "gelu", batch_first=True, norm_first=True), causal),
    "cross_entropy": (nn.Identity(), lambda _, x: functional.cross_entropy(x.transpose(1, 2), x.sin().argmin(-1))),
    "ignored": (nn.Identity(), cross_entropy()),
    "smoothed": (nn.Identity(), cross_entropy(0.2)),
    "weighted": (nn.Identity(), cross_entropy(weighted=True)),
    "smoothed_weighted": (nn.Identity(), cross_entropy(0.2, weighted=True)),
    "binary": (nn.Identity(), lambda _, x: functional.binary_cross_entropy_with_logits(x * 50, x.sigmoid())),
    "squared_error": (nn.Identity(), lambda _, x: functional.mse_loss(x, x.cos())),
}

torch.set_num_threads(1)
for path in list(Path(sys.argv[1]).glob("*.npz")):
    layer, forward = LAYERS[path.stem]
    given = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    x = given.pop("x").requires_grad_()
    layer.load_state_dict(given)
    y = forward(layer.train(), x)
    y.sin().sum().backward()
    want = {"y": y, "gradient of x": x.grad, **layer.state_dict(), "evaluated": forward(layer.eval(), x)}
    want |= {f"gradient of {name}": param.grad for name, param in layer.named_parameters()}
    np.savez(path.with_suffix(".want.npz"), **{name: value.detach().numpy() for name, value in want.items()})
