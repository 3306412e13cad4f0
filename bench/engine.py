"""What the timing loop needs from Skiff and from a peer."""

from dataclasses import dataclass
from typing import Protocol

from bench.suite import Case, Model


class EngineError(Exception):
    """An engine could not load or run a model."""


@dataclass(frozen=True)
class Timing:
    median_ms: float
    floor_ms: float | None = None  # the model's FLOPs at the threads' FMA peak; Skiff measures both


class Engine(Protocol):
    def check(self, model: Model, case: Case) -> float:
        """Run the case, and return the error that the model's rule measures."""

    def time(self, model: Model, case: Case, runs: int) -> Timing:
        """Time the case that was checked last."""
