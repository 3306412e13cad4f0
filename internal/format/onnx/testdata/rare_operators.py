"""Forms of the operators on signals, boxes and text that the standard's own cases leave out."""

from typing import Any

import numpy as np
from runtime_cases import case, floats, rng


def signals() -> None:
    for length in (400, 97):
        # In doubles, since the runtime's float32 transform is good to only four digits.
        signal, step = rng.normal(size=(2, 1000, 1)), np.array(160)
        case(f"stft_{length}", "STFT", [signal, step, rng.normal(size=length)], version=17)
        case(f"stft_whole_{length}", "STFT", [signal, step, None, np.array(length)], version=17, onesided=0)
    case("dft_cut", "DFT", [floats(2, 9, 3, 2), np.array(6)], version=17, axis=1)
    case("dft_padded", "DFT", [floats(2, 3, 5, 2), np.array(8)], version=17, axis=2, inverse=1)
    hertz = [np.array(x, np.float32) for x in (20, 7600)]
    case("mel", "MelWeightMatrix", [np.array(80), np.array(400), np.array(16000), *hertz], version=17)


def boxes() -> None:
    images = floats(2, 3, 12, 10)
    corners = np.sort(rng.uniform(-6, 28, (9, 2, 2)), 1).reshape(9, 4).astype(np.float32)
    owners = rng.integers(0, 2, 9)
    for version in (10, 16):
        for samples in (0, 2):
            options: dict[str, Any] = {
                "output_height": 3,
                "output_width": 2,
                "spatial_scale": 0.5,
                "sampling_ratio": samples,
            }
            case(f"align_{version}_{samples}", "RoiAlign", [images, corners, owners], version=version, **options)
    regions = np.column_stack([owners, corners]).astype(np.float32)
    case("pool", "MaxRoiPool", [images, regions], version=17, pooled_shape=[3, 2], spatial_scale=0.5)
    limits = [np.array([20]), np.array([0.3], np.float32), np.array([-0.5], np.float32)]
    for centred in (0, 1):
        inputs = [np.abs(floats(2, 200, 4)), floats(2, 3, 200), *limits]
        case(f"suppress_{centred}", "NonMaxSuppression", inputs, version=17, center_point_box=centred)


def texts() -> None:
    words = np.array(["a", "b", "c", "d"], object)[rng.integers(0, 4, (3, 30))]
    pool: dict[str, Any] = {
        "pool_strings": list("ababbccaabcddd"),
        "ngram_counts": [0, 2, 8],
        "ngram_indexes": list(range(7)),
    }
    for mode in ("TF", "IDF", "TFIDF"):
        options: dict[str, Any] = {
            "min_gram_length": 1,
            "max_gram_length": 3,
            "max_skip_count": 2,
            "weights": floats(7).tolist(),
        }
        case(f"grams_{mode}", "TfIdfVectorizer", [words], version=17, mode=mode, **pool, **options)
    lines = np.array([" a  b c ", "", "a,,b,c", "x"], object)
    case("split", "StringSplit", [lines], "y z", version=20)
    case("join", "StringConcat", [lines, lines.reshape(4, 1)], version=20)


signals()
boxes()
texts()
