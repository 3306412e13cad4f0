"""The floating-point operators of com.microsoft."""

import math
from typing import Any

import numpy as np
from runtime_cases import case, floats, int32s, rng


def ms(name: str, operator: str, inputs: list[Any], outputs: str = "y", /, **attributes: Any) -> None:
    case(name, "com.microsoft." + operator, inputs, outputs, **attributes)


def marks(*shape: int) -> Any:
    """A mask whose first key always counts."""
    return int32s((rng.random(shape) < 0.7) | (np.arange(shape[-1]) == 0))


def attention() -> None:
    projection = [floats(2, 5, 12), floats(12, 48) / 3, floats(48)]
    for old in (0, 3):
        keys, past = 5 + old, floats(2, 2, 2, old, 8) if old else None
        masks = {
            "none": None,
            "ends": int32s([keys, 2]),
            "starts": int32s([keys, keys - 1, 0, min(old, 2)]),
            "offsets": int32s([keys, 2, 0, 5, 10, 0, keys, 2 * keys]),
            "keys": marks(2, keys),
            "pairs": marks(2, 5, keys),
        }
        for name, mask in masks.items():
            for causal in (0, 1):
                inputs = [*projection, mask, past]
                ms(f"{name}-{old}-{causal}", "Attention", inputs, "y p", num_heads=2, unidirectional=causal)
    inputs = [*projection, marks(2, 5), None, floats(1, 2, 5, 5)]
    ms("widths", "Attention", inputs, num_heads=2, qkv_hidden_sizes=[12, 12, 24], scale=0.2, mask_filter_value=-2.0)


def multi_head() -> None:
    def mha(name: str, inputs: list[Any], outputs: str = "y", /, **attributes: Any) -> None:
        ms(name, "MultiHeadAttention", inputs, outputs, num_heads=2, **attributes)

    q, k, v, bias = floats(2, 3, 16), floats(2, 5, 16), floats(2, 5, 16), floats(48)
    past = [floats(2, 2, 4, 8), floats(2, 2, 4, 8)]
    mha("cross", [q, k, floats(2, 5, 24), floats(56)], scale=0.5)
    mha("ends", [q, k, v, bias, int32s([5, 2])])
    mha("pairs", [q, k, v, None, marks(2, 3, 5), floats(2, 1, 3, 5)])
    mha("cached", [q, *past, bias])
    mha("past", [q, k, v, bias, marks(2, 9), None, *past], "y k v")
    mha("causal", [k, k, v, bias, marks(2, 9), None, *past], "y k v", unidirectional=1)
    mha("scores", [q, k, v, None, None, floats(1, 2, 3, 9), *past], "y k v scores")

    def unpacked(*parts: Any) -> list[Any]:
        q, k, v = (x.reshape(2, -1, 2, 8).swapaxes(1, 2) for x in parts)
        weights = np.exp(q @ k.swapaxes(2, 3) / math.sqrt(8))
        return [(weights / weights.sum(-1, keepdims=True) @ v).swapaxes(1, 2).reshape(2, -1, 16)]

    mha("packed", [floats(2, 3, 2, 3, 8)], formula=lambda x: unpacked(*np.moveaxis(x, 3, 0)))
    mha("packed-keys", [q, floats(2, 5, 2, 2, 8)], formula=lambda q, x: unpacked(q, *np.moveaxis(x, 3, 0)))


def group_query() -> None:
    # The new steps, the size of the cache, the lengths after the step, and the total.
    stages = {
        "prompt": (6, 0, [6, 6], 6),
        "prompt-in-buffer": (6, 9, [6], 6),
        "step": (1, 7, [8, 8], 8),
        "ragged-step": (1, 12, [9, 4], 9),
        "chunk": (3, 5, [8], 8),
        "chunk-under-bound": (3, 12, [7], 10),
    }
    forms: dict[str, dict[str, Any]] = {
        "plain": {},
        "window": {"local_window_size": 3, "scale": 0.3},
        "softcap": {"softcap": 1.5, "local_window_size": 4},
        "rotary": {"do_rotary": 1},
        "partial": {"do_rotary": 1, "rotary_interleaved": 1},
        "placed": {"do_rotary": 1},
        "packed": {"do_rotary": 1},
        "smooth": {"smooth_softmax": 1},
        "sinks": {},
        "biased": {},
        "both-ways": {"causal": 0},
    }
    for stage, (steps, size, lengths, total) in stages.items():
        for form, attributes in forms.items():
            batch, shared = len(lengths), {"window": 1, "rotary": 4}.get(form, 2)
            new = [floats(batch, steps, 32 * heads) for heads in (4, shared, shared)]
            table = (16, 8 if form == "partial" else 16)
            places = rng.integers(0, 9, (batch, steps))
            inputs = [
                *([np.concatenate(new, 2), None, None] if form == "packed" else new),
                *(floats(batch, shared, size, 32) if size else None for _ in range(2)),
                int32s(lengths) - 1,
                int32s(total),
                *(floats(*table) / 2 if "do_rotary" in attributes else None for _ in range(2)),
                places if form == "placed" else None,
                floats(1, 4, steps, total) if form == "biased" else None,
                floats(4) if form == "sinks" else None,
            ]
            counts = {"num_heads": 4, "kv_num_heads": shared}
            ms(f"{stage}-{form}", "GroupQueryAttention", inputs, "y k v", **counts, **attributes)


def rotary() -> None:
    tables, places = [floats(9, 4), floats(9, 4)], rng.integers(0, 9, (2, 3))
    ms("flat", "RotaryEmbedding", [floats(2, 3, 16), places, *tables])
    ms("offset", "RotaryEmbedding", [floats(2, 3, 16), np.array([4]), *tables], interleaved=1)
    ms("heads-first", "RotaryEmbedding", [floats(2, 5, 3, 8), np.array([2]), *tables])
    ms("partial", "RotaryEmbedding", [floats(2, 3, 24), places, *tables], num_heads=2, rotary_embedding_dim=8)


def group_norm(x: Any, scale: Any, shift: Any) -> Any:
    groups = x.reshape(len(x), -1, 2, x.shape[-1] // 2)
    normal = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    return normal.reshape(x.shape) * scale + shift


def norms() -> None:
    x, scale, shift, bias = floats(2, 3, 8), floats(8), floats(8), floats(8)
    ms("all", "SkipLayerNormalization", [x, floats(2, 3, 8), scale, shift, bias], "y _ _ sum", epsilon=0.1)
    ms("least", "SkipLayerNormalization", [x, floats(3, 8), scale])
    ms("all", "SkipSimplifiedLayerNormalization", [x, floats(1, 3, 8), scale, bias], "y _ _ sum", epsilon=0.1)
    case("axis", "SimplifiedLayerNormalization", [x, floats(3, 8)], "y inverse", version=14, axis=1)
    case("old", "LayerNormalization", [x, scale, shift], "y mean inverse", version=11)
    ids, segments, places = (int32s(rng.integers(0, count, (2, 3))) for count in (9, 2, 5))
    words, positions, mask = floats(9, 8), floats(5, 8), int32s([[1, 1, 1], [1, 0, 0]])
    inputs = [ids, segments, words, positions, floats(2, 8), scale, shift, mask, places]
    ms("all", "EmbedLayerNormalization", inputs, "y lengths sum")
    ms("least", "EmbedLayerNormalization", [ids, None, words, positions, None, scale, shift], "y lengths")

    def first(x: Any, *rest: Any) -> list[Any]:
        y = group_norm(np.moveaxis(x, 1, 3), *rest)
        return [np.moveaxis(y / (1 + np.exp(-y)), 3, 1)]

    def skipping(x: Any, scale: Any, shift: Any, skip: Any, bias: Any) -> list[Any]:
        total = x + skip[:, None, None] + bias
        return [group_norm(total, scale, shift), total]

    image = [floats(2, 8, 3, 8), scale, shift]
    ms("last", "GroupNorm", image, groups=2, activation=0, formula=lambda *x: [group_norm(*x)])
    ms("first", "GroupNorm", image, groups=2, activation=1, channels_last=0, formula=first)
    ms("rows", "SkipGroupNorm", [*image, floats(2, 8), bias], "y sum", groups=2, activation=0, formula=skipping)


def fused() -> None:
    x, bias = floats(2, 3, 8) * 2, floats(8)
    for operator, inputs in (("Gelu", [x]), ("BiasGelu", [x, bias]), ("FastGelu", [x, bias]), ("QuickGelu", [x])):
        ms("usual", operator, inputs)
    ms("unbiased", "FastGelu", [x])
    ms("silu", "QuickGelu", [x], alpha=1.0)

    def gated(x: Any, bias: Any) -> list[Any]:
        left, right = np.split(x + bias, 2, -1)
        return [left * right / 2 * (1 + np.vectorize(math.erf, [np.float32])(right / math.sqrt(2)))]

    def dense(x: Any, weights: Any, bias: Any) -> list[Any]:
        y = x @ weights + bias
        return [y / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))]

    def pointwise(x: Any, filters: Any, bias: Any) -> list[Any]:
        return [x[:, ::2] @ filters[:, 0, 0].T + bias]

    ms("usual", "BiasSplitGelu", [x, bias], formula=gated)
    ms("usual", "BiasAdd", [x, bias, floats(2, 3, 8)], formula=lambda *terms: [sum(terms)])
    ms("usual", "GemmFastGelu", [x, floats(8, 8), bias], formula=dense)
    ms("strided", "NhwcConv", [floats(2, 5, 4, 3), floats(8, 1, 1, 3), bias], strides=[2, 1], formula=pointwise)
    convolution = [floats(2, 4, 6, 6), floats(6, 2, 3, 3), floats(6), floats(2, 6, 6, 6)]
    for name, numbers in {
        "Relu": [],
        "Tanh": [],
        "LeakyRelu": [0.2],
        "Clip": [-1.0, 2],
        "HardSigmoid": [0.1, 0.4],
    }.items():
        extra = {"activation_params": numbers} if numbers else {}
        ms(name, "FusedConv", convolution[: 3 + len(numbers) % 2], group=2, pads=[1] * 4, activation=name, **extra)
    for name, parameters in {
        "Sigmoid": {},
        "Softsign": {},
        "Elu": {"alpha": 0.5},
        "HardSigmoid": {"alpha": 0.1, "beta": 0.4},
        "Selu": {"alpha": 1.5, "gamma": 1.2},
        "ThresholdedRelu": {"alpha": 0.5},
    }.items():
        named = {"activation": name} | {"activation_" + key: number for key, number in parameters.items()}
        ms(name, "FusedGemm", [floats(5, 3), floats(8, 5), bias], transA=1, transB=1, beta=0.5, **named)
    for form in range(16):
        flags = {name: form >> bit & 1 for bit, name in enumerate(("transA", "transB", "transBatchA", "transBatchB"))}
        ms(str(form), "FusedMatMul", [floats(3, 3, 3, 3), floats(3, 3, 3, 3)], alpha=0.5, **flags)
    ms("vector", "TransposeMatMul", [floats(4), floats(2, 3, 4)], transA=1, transB=1)


def for_scikit_learn() -> None:
    ms("roots", "CDist", [floats(4, 3), floats(5, 3)], metric="euclidean")
    texts = np.array([["one, twö  three", "a"], ["x;yy zz", "four;"]], dtype=object)
    ms("pattern", "Tokenizer", [texts], mark=0, mincharnum=2, pad_value="#", tokenexp="[a-z]|[a-z]+")
    ms("separators", "Tokenizer", [texts], mark=1, mincharnum=2, pad_value="#", separators=[" ", "[,;]"])
    ms("characters", "Tokenizer", [texts[0]], mark=0, mincharnum=1, pad_value="", separators=[""])


attention()
multi_head()
group_query()
rotary()
norms()
fused()
for_scikit_learn()
