"""The quantised operators of com.microsoft."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper
from runtime_cases import case, floats, int32s, rng

U8, S8 = np.uint8, np.int8


def ms(name: str, operator: str, inputs: list[Any], outputs: str = "y", /, **attributes: Any) -> None:
    case(name, "com.microsoft." + operator, inputs, outputs, held=range(1, len(inputs)), **attributes)


def gathered(name: str, inputs: list[Any], **attributes: Any) -> None:
    case(name, "com.microsoft.GatherBlockQuantized", inputs, held=(0, 2, 3), block_size=16, **attributes)


def codes(kind: Any, *shape: int) -> Any:
    return np.array(rng.integers(np.iinfo(kind).min, np.iinfo(kind).max + 1, shape), kind)


def weights(kind: Any, *shape: int) -> Any:
    """Codes of 7 bits, on which ONNX Runtime's sums cannot saturate."""
    return np.array(codes(kind, *shape) // 2, kind)


def scales(size: float, *shape: int) -> Any:
    return np.array(size * rng.uniform(0.8, 1.2, shape), np.float32)


def coding(kind: Any, size: float = 0.03) -> list[Any]:
    return [scales(size), np.array(rng.integers(-20, 20) + (128 if kind is U8 else 0), kind)]


def coded(kind: Any, *shape: int) -> list[Any]:
    return [codes(kind, *shape), *coding(kind)]


def middle(kind: Any, *shape: int) -> Any:
    """Zero points for weights."""
    return np.full(shape, 64 if kind is U8 else 0, kind)


def elementwise(kind: Any) -> None:
    name = kind.__name__
    ms(name, "QuantizeLinear", [floats(3, 4) * 3, *coding(kind)])
    ms(name, "DequantizeLinear", [codes(kind, 3, 4), scales(0.1, 3), codes(kind, 3)], axis=0)
    for operator in ("QLinearAdd", "QLinearMul"):
        ms(name, operator, [*coded(kind, 2, 1, 9), *coded(kind, 5, 9), *coding(kind, 0.05)])
    ms(name, "QLinearWhere", [floats(4, 5) > 0, *coded(kind, 4, 5), *coded(kind, 5), *coding(kind)])
    ms(name, "QLinearSigmoid", [*coded(kind, 40), *coding(kind, 1 / 128)])
    ms(name, "QLinearLeakyRelu", [*coded(kind, 40), *coding(kind)], alpha=0.2)
    ms(name, "QLinearConcat", [*coding(kind), *coded(kind, 2, 3), *coded(kind, 2, 5)], axis=-1)
    shares = [np.array(1 / 256, np.float32), np.array(np.iinfo(kind).min, kind)]
    for opset in (11, 13):
        ms(f"{name}-{opset}", "QLinearSoftmax", [*coded(kind, 2, 3, 4), *shares], axis=1, opset=opset)


def windows(kind: Any) -> None:
    for last in (0, 1):
        name, image = f"{kind.__name__}-{last}", [*coded(kind, 2, 6, 6, 6), *coding(kind, 0.02)]
        ms(name, "QLinearGlobalAveragePool", image, channels_last=last)
        for padding in (0, 1):
            window = {"kernel_shape": [3, 3], "strides": [2, 1], "pads": [1, 0, 1, 1], "count_include_pad": padding}
            ms(f"{name}-{padding}", "QLinearAveragePool", image, channels_last=last, **window)
        filters = [weights(S8, 4, 3, 3, 3), scales(0.01, 4), middle(S8, 4)]
        inputs = [*image[:3], *filters, *coding(kind, 0.1), int32s(rng.integers(-999, 999, 4))]
        ms(name, "QLinearConv", inputs, channels_last=last, group=2, pads=[1, 0, 2, 1])


def products(left: Any, right: Any, columns: tuple[int, ...]) -> None:
    name = f"{left.__name__}-{right.__name__}-{len(columns)}"
    a, scale, point = coded(left, 2, 5, 20)
    b = [weights(right, 20, 18), scales(0.004, *columns), middle(right, *columns)]
    ms(name, "MatMulIntegerToFloat", [a, b[0], scale, b[1], point, b[2], floats(18)])
    ms(name, "QGemm", [a[0], scale, point, *b])
    bias = int32s(rng.integers(-999, 999, 18))
    turned = [a[0].T, scale, point, b[0].T, *b[1:], bias, *coding(left)]
    ms(name + "-coded", "QGemm", turned, transA=1, transB=1, alpha=0.5)
    if left is U8:
        ms(name, "DynamicQuantizeMatMul", [floats(2, 5, 20), *b, floats(18)])
        ms(name + "-least", "DynamicQuantizeMatMul", [floats(5, 20), *b[:2]])
        inputs = [a, b[0], floats(18), scale, b[1], int32s([5, 2]), point, b[2]]
        ms(name, "QAttention", inputs, num_heads=2)
        inputs[5] = int32s([[1] * 7, [1, 0, 1, 1, 0, 1, 1]])
        ms(name + "-past", "QAttention", [*inputs, floats(2, 2, 2, 2, 3)], "y p", num_heads=2, unidirectional=1)


def lstm(kind: Any, columns: tuple[int, ...]) -> None:
    """ONNX Runtime rounds the hidden state at each step, so these cases give it none that rounding changes."""
    name, sizes = f"{kind.__name__}-{len(columns)}", {"hidden_size": 4, "direction": "bidirectional"}
    codings = [x for _ in range(2) for x in (scales(0.01, 2, *columns), middle(kind, 2, *columns))]
    hidden = codes(U8, 2, 3, 4).astype(np.float32) / 256
    hidden[:, :, 0] = 255 / 256
    w, bias, rest = weights(kind, 2, 5, 16), floats(2, 32), [hidden, floats(2, 3, 4), floats(2, 12), *codings]
    inputs = [floats(1, 3, 5), w, weights(kind, 2, 4, 16), bias, None, *rest]
    ms(name + "-step", "DynamicQuantizeLSTM", inputs, "y h c", **sizes)
    inputs = [floats(6, 3, 5), w, middle(kind, 2, 4, 16), bias, None, *rest]
    ms(name + "-cell", "DynamicQuantizeLSTM", inputs, "y h c", **sizes)


def regrouped(x: Any, packed: Any, steps: Any, points: Any, groups: Any) -> list[Any]:
    """MatMulNBits by its definition, from which ONNX Runtime departs when it has both groups and zero points."""
    w, zeros = (np.stack([b & 15, b >> 4], -1).reshape(len(b), -1).astype(np.float32) for b in (packed, points))
    return [x @ ((w - zeros[:, groups]) * steps[:, groups]).T]


def blocks(bits: int) -> None:
    for depth in (96, 70):
        name, count = f"{bits}-{depth}", -(-depth // 32)
        sizes = {"K": depth, "N": 18, "bits": bits, "block_size": 32}
        inputs = [floats(2, 3, depth), codes(U8, 18, count, 4 * bits), scales(0.2 / 2**bits, 18, count)]
        ms(name, "MatMulNBits", inputs, **sizes)
        points = codes(U8, 18, -(-count * bits // 8))
        ms(name + "-points", "MatMulNBits", [*inputs, points, None, floats(18)], **sizes)
        if bits == 4:
            ms(name + "-float-points", "MatMulNBits", [*inputs, scales(8, 18, count)], **sizes)
            if depth == 96:
                groups = int32s(rng.permutation(depth) // 32)
                ms(name + "-groups", "MatMulNBits", [*inputs, None, groups], **sizes)
                ms(name + "-groups-points", "MatMulNBits", [*inputs, points, groups], formula=regrouped, **sizes)
    table = [codes(U8, 7, 6 * bits), np.array([[6, 0], [-2, 3]]), scales(0.1, 7, 3)]
    for name, inputs in (("plain", table), ("points", [*table, codes(U8, 7, -(-3 * bits // 8))])):
        gathered(f"{bits}-{name}", inputs, bits=bits)


def nibble_tables() -> None:
    for kind, low in ((TensorProto.INT4, -8), (TensorProto.UINT4, 0)):
        for axis in (0, 1):
            data, points = (
                rng.integers(low, low + 16, (20, n)).astype(helper.tensor_dtype_to_np_dtype(kind)) for n in (40, 3)
            )
            inputs = [data, int32s([19, 0, -3]), scales(0.1, 20, 3), points]
            gathered(f"{low}-{axis}", inputs, gather_axis=axis)


for kind in (U8, S8):
    elementwise(kind)
    windows(kind)
for left, right in ((U8, U8), (U8, S8), (S8, S8)):
    products(left, right, ())
    products(left, right, (18,))
for kind in (U8, S8):
    lstm(kind, ())
    lstm(kind, (16,))
for bits in (2, 4, 8):
    blocks(bits)
nibble_tables()
