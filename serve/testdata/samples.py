"""What the clients of the Open Inference Protocol send."""

import os
from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ADDRESS = os.environ["ADDRESS"]


def key() -> dict[str, str]:
    """Return new headers, since the clients leave their own in what they are given."""
    return {"Authorization": f"Bearer {os.environ['KEY']}"}


def integers(dtype: Any) -> Array:
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.max, limits.max - 1, 0, 1, 100], dtype)


def floats(dtype: Any) -> Array:
    limits = ml_dtypes.finfo(dtype)
    return np.array([limits.min, limits.max, limits.smallest_subnormal, -0.0, 1 / 3, 100], dtype)


ELEMENTS: dict[str, Array] = {
    "BOOL": np.array([True, False, False, True, True, False]),
    "BYTES": np.array([text.encode() for text in ("", "NaN", '"], [\\', "a\0\nb", "<é猫>", "🚤")], object),
    **{name.upper(): integers(name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
    **{f"FP{bits}": floats(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": floats(ml_dtypes.bfloat16),
}
NON_FINITE = np.array([np.nan, np.inf, -np.inf], np.float32)

# One byte of flags and nine of words put the matrix off its alignment.
MIXED: dict[str, tuple[str, Array]] = {
    "flags": ("BOOL", np.array([True])),
    "words": ("BYTES", np.array([b"a", b""], object)),
    "matrix": ("FP64", np.arange(6.0).reshape(2, 3)),
}
MIXED_RESULTS = {"negated": ~MIXED["flags"][1], "same": MIXED["words"][1], "transposed": MIXED["matrix"][1].T}


def shaped(datatype: str) -> Iterator[Array]:
    """Yield a matrix, a scalar and an empty tensor."""
    elements = ELEMENTS[datatype]
    yield from (elements.reshape(2, 3), elements[1:2].reshape(()), elements[:0].reshape(0, 3))


def bits(array: Array) -> object:
    """Return what tells arrays apart, the sign of zero too. The clients give strings as text or as bytes."""
    if array.dtype == object:
        return array.shape, [item.encode() if isinstance(item, str) else item for item in array.flat]
    return array.shape, array.dtype, array.tobytes()
