"""How far an engine's outputs are from the expected ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.inputs import Arrays

TOLERANCE = 1e-4

Floats = NDArray[Any]


def share_of_largest(got: Floats, want: Floats) -> float:
    return float(np.abs(got - want).max() / (np.abs(want).max() or 1.0))


def cosine_distance(got: Floats, want: Floats) -> float:
    lengths = np.linalg.norm(got) * np.linalg.norm(want)
    return float(1 - np.vdot(got, want) / lengths) if lengths else float((got != want).any())


def worst(distance: Callable[[Floats, Floats], float], got: Arrays, want: Arrays) -> float:
    error = 0.0
    for name, expected in want.items():
        if name not in got:
            raise ValueError(f"output {name!r} is missing")
        if got[name].shape != expected.shape:
            raise ValueError(f"output {name!r}: want shape {expected.shape}, got {got[name].shape}")
        if not np.isfinite(got[name]).all():
            return math.inf
        error = max(error, distance(got[name].astype(np.float64), expected.astype(np.float64)))
    return error


def relative_error(got: Arrays, want: Arrays) -> float:
    """Return the worst difference in any output, as a share of that output's largest value."""
    return worst(share_of_largest, got, want)


def in_order_of(want: Arrays, got: Arrays) -> Arrays:
    """Give the queries of one image the order of the wanted ones that their logits are nearest to."""
    if any(name not in got or got[name].shape != array.shape for name, array in want.items()):
        return got
    distances = np.abs(want["logits"][0, :, None] - got["logits"][0, None]).max(axis=2)
    return {name: got[name][:, distances.argmin(axis=1)] for name in want}


@dataclass(frozen=True)
class Rule:
    """When a model's outputs count as right."""

    limit: float = TOLERANCE
    cosine: bool = False  # the limit is on one minus each output's cosine, and not on a share of its largest value
    any_order: bool = False  # a detector sorts its queries by score, and rounding swaps two that are nearly tied

    def error(self, got: Arrays, want: Arrays) -> float:
        if self.any_order:
            got = in_order_of(want, got)
        return worst(cosine_distance if self.cosine else share_of_largest, got, want)

    def __str__(self) -> str:
        limit = f"a cosine of {1 - self.limit:g}" if self.cosine else f"{self.limit:.0e} of the largest"
        return f"{limit}, with the queries in any order" if self.any_order else limit
