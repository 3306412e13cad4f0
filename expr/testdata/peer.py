"""Writes operands, and what NumPy and PyTorch make of them, to the .npz file named by the argument."""

import sys
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as nn

rng = np.random.default_rng(1)


def floats(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape).astype(np.float32)


def torched(function: Callable[..., torch.Tensor], *args: object, **options: object) -> np.ndarray:
    return function(*(torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in args), **options).numpy()


def put(x: np.ndarray, index: tuple[np.ndarray, ...], updates: np.ndarray, add: bool) -> np.ndarray:
    y = x.copy()
    if add:
        np.add.at(y, index, updates)
    else:
        y[index] = updates
    return y


def softmax(x: np.ndarray, axis: int) -> np.ndarray:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


a, b, row, m = floats(3, 4, 5), floats(3, 1, 5), floats(5), floats(5, 6)
pos, unit = np.abs(a) + 0.1, np.tanh(a)
i, j = rng.integers(-9, 9, (3, 4), dtype=np.int32), np.array([3, -2, 5, -7], np.int32)
along, tuples = np.argsort(floats(3, 4, 5))[..., :2].copy(), np.array([[0, 1], [2, -1], [0, 1]])
image, filters, four, six = floats(2, 4, 9, 8), floats(6, 2, 3, 3), np.abs(floats(4)), floats(6)
q, k, v, seen = floats(2, 3, 4, 8), floats(2, 3, 6, 8), floats(2, 3, 6, 5), floats(4, 6) > -0.5
given = {name: x for name, x in globals().items() if isinstance(x, np.ndarray)}
elements = (*np.indices(along.shape)[:2], along)
cuts = np.split(m, [2, 2])
attention = nn.scaled_dot_product_attention

want = {
    "Add": a + b,
    "Sub": 1 - a,
    "Mul": a * np.float32(2.5),
    "Div": a / row,
    "Mod": i % j,
    "Pow": pos**b,
    "Maximum": np.maximum(a, b),
    "Minimum": np.minimum(i, 2),
    "Clip": np.clip(a, -0.5, 1),
    "Equal": i == 3,
    "NotEqual": i != j,
    "Less": a < b,
    "LessEqual": i <= j,
    "Greater": a > 0,
    "GreaterEqual": i >= j,
    "IsNaN": np.isnan(torched(torch.sqrt, a)),
    "And": i & j,
    "Or": (a < b) | (a > 1),
    "Xor": i ^ j,
    "Not": ~seen,
    "Where": np.where(a > b, row, 0),
    "Cast": (a * 9).astype(np.int16),
    "Neg": -i,
    "Abs": np.abs(a),
    "Sign": np.sign(a),
    "Square": a * a,
    "Floor": np.floor(a),
    "Ceil": np.ceil(a),
    "Round": np.round(i.astype(np.float32) / 2),
    "Reciprocal": 1 / pos,
    "Sqrt": np.sqrt(pos),
    "Exp": np.exp(a),
    "Log": np.log(pos),
    "Log1p": np.log1p(pos),
    "Sin": np.sin(a),
    "Cos": np.cos(a),
    "Tan": np.tan(unit),
    "Asin": np.arcsin(unit),
    "Acos": np.arccos(unit),
    "Atan": np.arctan(a),
    "Sinh": np.sinh(a),
    "Cosh": np.cosh(a),
    "Tanh": np.tanh(a),
    "Erf": torched(torch.erf, a),
    "Sigmoid": torched(torch.sigmoid, a),
    "Softplus": torched(nn.softplus, a),
    "Silu": torched(nn.silu, a),
    "Gelu": torched(nn.gelu, a),
    "Relu": np.maximum(i, 0),
    "LeakyRelu": torched(nn.leaky_relu, a, 0.1),
    "Elu": torched(nn.elu, a, 0.7),
    "HardSwish": torched(nn.hardswish, a * 3),
    "Full": np.full((2, 3), 7, np.uint8),
    "FullLike": np.full_like(a, 0.5),
    "Arange": np.arange(0, 1, 0.1).astype(np.float32),
    "Linspace": np.linspace(-1, 2, 7),
    "Eye": np.eye(2, 3, dtype=np.int32),
    "Sum": a.sum((0, -1)),
    "Sum/bool": seen.sum(),
    "Prod": a.prod(1),
    "Mean": i.mean(0),
    "Variance": a.var(1),
    "Max": a.max(),
    "Min": i.min(-1),
    "Any": (a > 1.5).any(2),
    "All": seen.all(0),
    "KeepDims": a.sum((0, -1), keepdims=True),
    "ArgMax": i.argmax(1),
    "ArgMin": a.argmin(0),
    "CumSum": a.cumsum(1),
    "TopK": -np.sort(-a, 1)[:, :2],
    "Sort": np.sort(a, -1),
    "ArgSort": np.argsort(i, 1, kind="stable"),
    "NonZero": np.stack(np.nonzero(seen)),
    "MatMul": a @ m,
    "MatMul/vector": row @ m,
    "Einsum": np.einsum("abc,adc->bd", a, b),
    "Attention": torched(attention, q, k, v),
    "Attention/mask": torched(attention, q, k, v, seen, scale=0.2),
    "Attention/causal": torched(attention, q, k, v, np.tril(np.ones((4, 6), bool), 2)),
    "Softmax": softmax(a, 1),
    "LogSoftmax": np.log(softmax(a, -1)),
    "LayerNorm": torched(nn.layer_norm, a, (5,), row, row, 1e-3),
    "RMSNorm": torched(nn.rms_norm, a, (5,), row, 1e-3),
    "BatchNorm": torched(nn.batch_norm, image, -four, four, four, four, eps=1e-3),
    "GroupNorm": torched(nn.group_norm, image, 2, four, four, 1e-3),
    "Conv": torched(nn.conv2d, image, filters, six, (2, 1), 1, (1, 2), 2),
    "Conv/same": torched(nn.conv2d, image, filters, padding="same", groups=2),
    "ConvTranspose": torched(nn.conv_transpose2d, image, filters[:4], None, 2, 1),
    "MaxPool": torched(nn.max_pool2d, image, 2),
    "AvgPool": torched(nn.avg_pool2d, image, 3, 2, 1, count_include_pad=False),
    "GlobalAvgPool": image.mean((2, 3), keepdims=True),
    "ResizeNearest": torched(nn.interpolate, image, (13, 5)),
    "ResizeLinear": torched(nn.interpolate, image, (13, 5), mode="bilinear"),
    "ToLayout": image.transpose(0, 2, 3, 1),
    "ShapeOf": np.array(a.shape),
    "Reshape": a.reshape(-1, 6),
    "Flatten": a.reshape(12, 5),
    "Squeeze": b.squeeze(),
    "Unsqueeze": np.expand_dims(a, (0, -1)),
    "Transpose": a.T,
    "BroadcastTo": np.broadcast_to(b, (2, 3, 2, 5)),
    "Tile": np.tile(b, (2, 3)),
    "Tile/longer": np.tile(row, (2, 1, 3)),
    "Split": np.split(a, [1, 3], 2)[1],
    "SplitEqual": np.split(a, 2, 1)[1],
    "Concat": np.concatenate([a, b], 1),
    "Stack": np.stack([a, pos], -2),
    "Slice": a[:, 1:-1],
    "SliceStep": a[..., 3::-2],
    "Flip": a[::-1],
    "Pad": np.pad(m, ((1, 0), (2, 3)), constant_values=7),
    "PadEdge": np.pad(m, ((1, 0), (2, 3)), "edge"),
    "PadReflect": np.pad(m, ((1, 0), (2, 3)), "reflect"),
    "PadWrap": np.pad(m, ((1, 0), (2, 3)), "wrap"),
    "Gather": a.take(tuples, 1),
    "GatherElements": np.take_along_axis(a, along, 2),
    "GatherND": a[*tuples.T],
    "ScatterElements": put(a, elements, a[..., :2], False),
    "ScatterAddElements": put(a, elements, a[..., :2], True),
    "ScatterND": put(a, tuple(tuples.T), b[:, 0], False),
    "ScatterAddND": put(a, tuple(tuples.T), b[:, 0], True),
    "OneHot": np.eye(4, dtype=np.float32)[tuples],
    "SequencePad": np.stack([np.pad(s, ((0, 3 - len(s)), (0, 0)), constant_values=9) for s in cuts]),
    "SequenceUnpad": np.concatenate([a[0, :2], a[2]]),
    "SequenceSoftmax": np.concatenate([softmax(s, 0) for s in cuts if len(s)]),
}
for name, pool in {
    "Sum": lambda s: s.sum(0),
    "Mean": lambda s: s.mean(0),
    "Sqrt": lambda s: s.sum(0) / len(s) ** 0.5,
    "Max": lambda s: s.max(0),
    "First": lambda s: s[0],
    "Last": lambda s: s[-1],
}.items():
    want["SequencePool/" + name] = np.stack([pool(s) if len(s) else np.zeros(6, np.float32) for s in cuts])
np.savez(sys.argv[1], **given, **{name.replace("/", "."): x for name, x in want.items()})
