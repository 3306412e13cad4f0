"""The networks that models.py saves. A dimension that differs between a case's sets is left open."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn
from paddle.vision import models, ops


@dataclass
class Case:
    layer: nn.Layer
    sets: list[list[np.ndarray]]


def floats(*shape: int) -> np.ndarray:
    return np.random.standard_normal(shape).astype("float32")


def vision(name: str, side: int = 64, channels: int = 3, **options: Any) -> Case:
    layer = getattr(models, name)(num_classes=10, **options)
    # Statistics from a batch keep the signal alive through untrained layers.
    norms = [part for part in layer.sublayers() if hasattr(part, "_variance")]
    for norm in norms:
        norm._momentum = 0.1
        norm.bias.set_value(floats(*norm.bias.shape) / 4)
    if norms:
        with paddle.no_grad():
            layer(paddle.to_tensor(floats(2, channels, side, side)))
    return Case(layer, [[floats(batch, channels, side, side)] for batch in (1, 2)])


def sequences(layer: nn.Layer, width: int) -> Case:
    return Case(layer, [[floats(1, 5, width)], [floats(3, 7, width)]])


class Ernie(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places, self.kinds = (
            nn.Embedding(50, 64, padding_idx=0),
            nn.Embedding(16, 64),
            nn.Embedding(2, 64),
        )
        self.norm, self.pool = nn.LayerNorm(64, 1e-12), nn.Linear(64, 64)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, activation="gelu"), 2)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        mask = paddle.unsqueeze((ids == 0).astype("float32") * -1e4, axis=[1, 2])
        ones = paddle.ones(paddle.shape(ids), dtype="int64")
        x = self.words(ids) + self.places(paddle.cumsum(ones, axis=1) - ones) + self.kinds(paddle.zeros_like(ids))
        y = self.encoder(self.norm(x), mask)
        return y, paddle.tanh(self.pool(y[:, 0]))


class Translator(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Transformer(32, 4, 1, 1, 64, normalize_before=True)

    def forward(self, x: Tensor) -> Tensor:
        length = paddle.shape(x)[1]
        return self.net(x, x * 2, tgt_mask=paddle.triu(paddle.full([length, length], -1e9), 1))


class Ragged(nn.Layer):
    def __init__(self, net: nn.Layer) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Tensor, lengths: Tensor) -> Any:
        return self.net(x, None, lengths)


def ragged(net: nn.Layer) -> Case:
    return Case(
        Ragged(net), [[floats(1, 5, 8), np.array([4], "int64")], [floats(3, 7, 8), np.array([7, 2, 5], "int64")]]
    )


class Yolo(nn.Layer):
    def __init__(self, boxes: dict[str, Any], suppress: dict[str, Any]) -> None:
        super().__init__()
        self.boxes, self.suppress = boxes, suppress

    def forward(self, x: Tensor, size: Tensor) -> Any:
        boxes, scores = ops.yolo_box(x, size, [10, 13, 16, 30], 3, 0.3, 8, **self.boxes)
        return boxes, scores, multiclass_nms(boxes, scores.transpose([0, 2, 1]), self.suppress)


def multiclass_nms(boxes: Tensor, scores: Tensor, given: dict[str, Any]) -> Any:
    attrs = {
        "score_threshold": 0.2, "nms_top_k": 20, "keep_top_k": 12, "nms_threshold": 0.3,
        "normalized": True, "nms_eta": 1.0, "background_label": -1,
    } | given  # fmt: skip
    return paddle._C_ops.multiclass_nms3(boxes, scores, None, *attrs.values())


def yolo(channels: int, boxes: dict[str, Any], suppress: dict[str, Any]) -> Case:
    sizes = np.array([[40, 60], [64, 48]], "int32")
    return Case(Yolo(boxes, suppress), [[floats(1, channels, 4, 6), sizes[:1]], [floats(2, channels, 5, 5), sizes]])


class Flow(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.step = nn.Linear(8, 8)

    def forward(self, x: Tensor) -> Any:
        state, i, rows = x[:, 0], paddle.zeros([], "int64"), []
        while i < paddle.shape(x)[1]:
            if (i % 2 == 0).all():  # noqa: SIM108 - only a statement becomes a branch
                state = paddle.tanh(self.step(state))
            else:
                state = state + x[:, i]
            rows.append(state)
            i += 1
        return state, paddle.stack(rows, 1), paddle.concat(rows, 1)


class Decoder(nn.Layer):
    """Reads as the head of PaddleOCR's table models does."""

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.out = nn.GRUCell(8 + 6, 8), nn.Linear(8, 6)

    def forward(self, x: Tensor) -> Any:
        batch = paddle.shape(x)[0]
        state, last = paddle.zeros([batch, 8]), paddle.zeros([batch], "int32")
        scores, ids = paddle.zeros([batch, 9, 6]), paddle.zeros([batch, 9], "int32")
        count = paddle.zeros([], "int64")
        for i in range(paddle.to_tensor(9)):
            state, _ = self.cell(paddle.concat([x.mean(1), F.one_hot(last, 6)], 1), state)
            step = self.out(state)
            last = step.argmax(axis=1, dtype="int32")
            scores[:, i, :] = step
            ids[:, i] = last + 1
            count += 1
            if (ids[:, 3:] == last.unsqueeze(1) + 1).any(-1).all():
                break
        return F.softmax(scores[:, :count]), ids


class Head(nn.Layer):
    """Decodes boxes from anchor points, as PP-YOLOE does."""

    def forward(self, x: Tensor) -> Any:
        shape = paddle.shape(x)
        rows, columns = paddle.meshgrid(paddle.arange(shape[2]) + 0.5, paddle.arange(shape[3]) + 0.5)
        points = paddle.stack([columns, rows], -1).astype("float32").reshape([-1, 2])
        reach, scores = paddle.split(x.flatten(2), [4, -1], 1)
        before, after = paddle.split(F.softplus(reach).transpose([0, 2, 1]), 2, -1)
        boxes = paddle.concat([points - before, points + after], -1) * 8
        larger = F.interpolate(F.pad(x, [1, 0, 2, 1]), scale_factor=2, mode="bilinear")
        return multiclass_nms(boxes, F.sigmoid(scores), {"normalized": False}), larger


class Squeezer(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(4, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return F.softmax(self.linear(x.squeeze([1, 2])), 1), x[:, 0, 0].squeeze().sum(0, keepdim=True)


class Assorted(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.slope = nn.Conv2DTranspose(8, 8, 3, 2, 1), nn.PReLU(8)
        self.norms = nn.LayerList([nn.GroupNorm(2, 8), nn.InstanceNorm2D(8)])
        for norm in self.norms:
            norm.bias.set_value(floats(8))

    def forward(self, x: Tensor) -> Any:
        row = x[:, :, 0, 0]
        order = paddle.argsort(row, descending=True)
        written = row * 1
        written[:, 1:6:2] = 3.0
        return [
            self.slope(self.up(x)), [norm(x) for norm in self.norms],
            F.leaky_relu(x, 0.1), F.mish(x), F.elu(x), F.relu6(x), F.silu(x), F.log_softmax(x, 1), F.hardtanh(x),
            F.pixel_shuffle(x, 2), F.channel_shuffle(x, 2), F.normalize(x), F.adaptive_max_pool2d(x, 2),
            F.avg_pool2d(x, 3, 2, 1, exclusive=False), F.interpolate(x, [7, 9]), F.pad(row, [0, 1, 2, 0], value=2.0),
            x.clip(-0.5, 1) ** 2, paddle.maximum(x, -x).sqrt(), paddle.where(x > 0, x, x.exp()),
            x.sum([1, 2]), x.max(-1, keepdim=True), x.min(), row.prod(1), row.argmin(1), paddle.topk(row, 3), order,
            paddle.take_along_axis(row, order, 1), paddle.gather(row, order[0], 1),
            paddle.index_select(row, order[0], 1),
            row.tile([2, 1]), row.unsqueeze(0).expand([2, -1, -1]), row[:1].expand_as(row),
            paddle.unbind(row, 1), paddle.unstack(row, 1),
            x.flip([1, 3]), x.roll([1, -2], [2, 3]), x[:, ::2, ::-1], paddle.tril(x), written, paddle.nonzero(row > 0),
            paddle.masked_select(row, row > 0), paddle.bmm(x[0], x[0].transpose([0, 2, 1])), paddle.add_n([row, row]),
            paddle.einsum("nc,nchw->nhw", row, x), paddle.numel(x), (row > 0) & ~(row > 1) | (row < -1), order // 3,
        ]  # fmt: skip


NETWORKS: dict[str, Callable[[], Case]] = {
    "lenet": partial(vision, "LeNet", 28, 1),
    "alexnet": partial(vision, "alexnet", 224),
    "vgg11": partial(vision, "vgg11", 32, batch_norm=True),
    "resnet18": partial(vision, "resnet18"),
    "resnext50": partial(vision, "resnext50_32x4d"),
    "densenet121": partial(vision, "densenet121"),
    "googlenet": partial(vision, "googlenet", 224),
    "inception_v3": partial(vision, "inception_v3", 139),
    "mobilenet_v1": partial(vision, "mobilenet_v1", scale=0.25),
    "mobilenet_v2": partial(vision, "mobilenet_v2", scale=0.5),
    "mobilenet_v3": partial(vision, "mobilenet_v3_small"),
    "shufflenet_v2": partial(vision, "shufflenet_v2_swish"),
    "squeezenet": partial(vision, "squeezenet1_1"),
    "encoder": lambda: sequences(nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128), 2), 64),
    "translator": lambda: sequences(Translator(), 32),
    "ernie": lambda: Case(
        Ernie(), [[np.array([[3, 9, 4]], "int64")], [np.array([[7, 49, 1, 2], [5, 8, 0, 0]], "int64")]]
    ),
    "lstm": lambda: sequences(nn.LSTM(8, 16, 2, "bidirect"), 8),
    "gru": lambda: sequences(nn.GRU(8, 16, 2, time_major=True), 8),
    "rnn": lambda: sequences(nn.SimpleRNN(8, 16, activation="relu"), 8),
    "lstm_lengths": lambda: ragged(nn.LSTM(8, 16, direction="bidirect")),
    "cells": lambda: ragged(nn.BiRNN(nn.LSTMCell(8, 16), nn.LSTMCell(8, 16))),
    "yolo": partial(yolo, 16, {}, {}),
    "yolo_iou": partial(
        yolo, 18, {"iou_aware": True, "scale_x_y": 1.1, "clip_bbox": False}, {"background_label": 1, "keep_top_k": -1}
    ),
    "head": lambda: Case(Head(), [[floats(1, 7, 4, 6)], [floats(2, 7, 5, 5)]]),
    "flow": lambda: sequences(Flow(), 8),
    "decoder": lambda: sequences(Decoder(), 8),
    "squeezer": lambda: Case(Squeezer(), [[floats(*d, 4)] for d in [(2, 1, 1), (2, 3, 1), (3, 1, 2), (1, 2, 2)]]),
    "assorted": lambda: Case(Assorted(), [[floats(1, 8, 4, 6)], [floats(2, 8, 6, 5)]]),
}
