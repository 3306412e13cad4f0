"""How far an engine's outputs are from the expected ones."""

import math

import numpy as np

from bench.inputs import Arrays

TOLERANCE = 1e-4


def relative_error(got: Arrays, want: Arrays) -> float:
    """Return the worst difference in any output, as a share of that output's largest value."""
    worst = 0.0
    for name, expected in want.items():
        if name not in got:
            raise ValueError(f"output {name!r} is missing")
        if got[name].shape != expected.shape:
            raise ValueError(f"output {name!r}: want shape {expected.shape}, got {got[name].shape}")
        if not np.isfinite(got[name]).all():
            return math.inf
        difference = float(np.abs(got[name] - expected).max())
        worst = max(worst, difference / (float(np.abs(expected).max()) or 1.0))
    return worst
