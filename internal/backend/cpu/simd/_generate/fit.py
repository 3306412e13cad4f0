"""Fit the coefficients in math.go. Needs NumPy and SciPy; prints lowest order first."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]


def nodes(low: float, high: float) -> Array:
    """Chebyshev nodes, an even number so that none is the midpoint."""
    cosines: Array = np.cos(np.pi * (np.arange(4000) + 0.5) / 4000)
    return low + (high - low) * (1 - cosines) / 2


def fit(name: str, x: Array, y: Array, weight: Array, top: int, bottom: int = 0) -> None:
    """Minimise max |weight·(P/Q − y)|, with Q(0) = 1, by Lawson's reweighting."""
    basis = np.hstack([polyvander(x, top), -y[:, None] * polyvander(x, bottom)[:, 1:]])
    emphasis, q = np.ones_like(x), np.ones_like(x)
    for _ in range(300):
        w = np.sqrt(emphasis) * weight / q
        norms = np.linalg.norm(basis * w[:, None], axis=0)
        c = np.linalg.lstsq(basis * w[:, None] / norms, y * w, rcond=None)[0] / norms
        numerator, denominator = c[: top + 1], np.append(1, c[top + 1 :])
        q = polyval(x, denominator)
        error = np.abs(weight * (polyval(x, numerator) / q - y))
        emphasis = emphasis * error / np.mean(emphasis * error) + 1e-12
    print(f"{name}: error {error.max():.2g}")
    for part in (numerator, denominator)[: 1 + (bottom > 0)]:
        print("   ", ", ".join(str(v) for v in part.astype(np.float32)))


def fit_odd(name: str, f: Callable[[Array], Array], limit: float, top: int, bottom: int) -> None:
    """Fit f(x) = x·P(x²)/Q(x²)."""
    x = nodes(0, limit)
    fit(name, x * x, f(x) / x, x / f(x), top, bottom)


def main() -> None:
    r = nodes(-np.log(2) / 2, np.log(2) / 2)
    fit("exp(r) = 1 + r·P(r)", r, np.expm1(r) / r, np.abs(r) / np.exp(r), 4)
    r = nodes(-0.5, 0.5)
    fit("2^r = 1 + r·P(r)", r, (2**r - 1) / r, np.abs(r) / 2**r, 4)
    f = nodes(0.5**0.5 - 1, 2**0.5 - 1)
    fit("log(1+f) = f + f²·P(f)", f, (np.log1p(f) - f) / f**2, f**2 / np.abs(np.log1p(f)), 7)
    a = nodes(0, 6)
    tail = special.ndtr(-a)
    fit("log₂ Φ(−a) = −1 + a·P(a)", a, (np.log2(tail) + 1) / a, a * tail * np.maximum(a, 1) * np.log(2), 5)
    fit_odd("tanh", np.tanh, 9, 4, 4)
    fit_odd("erf", special.erf, 4, 5, 5)


if __name__ == "__main__":
    main()
