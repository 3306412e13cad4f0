"""Measurements, and the ratios and means drawn from them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import geometric_mean, median

from bench.agreement import Rule

FASTEST = "fastest"  # as a rival: whichever peer is quickest on an entry and agrees


@dataclass
class Result:
    """One engine on one entry."""

    rule: Rule
    excused: bool = False  # its time counts though its outputs are off
    rounds_ms: list[float] = field(default_factory=list)
    error: float = 0.0
    failure: str = ""

    @property
    def ms(self) -> float:
        return median(self.rounds_ms)

    @property
    def agrees(self) -> bool:
        return not self.failure and self.error <= self.rule.limit

    @property
    def counts(self) -> bool:
        return self.agrees or self.excused and not self.failure


@dataclass
class Entry:
    """One case of one model, on some number of threads."""

    name: str
    architecture: str
    group: str
    threads: int
    results: dict[str, Result]
    runs: int = 0  # in each round; none for a case that is only checked
    floor_ms: float | None = None

    def ratio(self, rival: str) -> float | None:
        """Return Skiff's time over the rival's. A wrong answer has no time."""
        times = {name: r.ms for name, r in self.results.items() if r.counts and r.rounds_ms}
        ours = times.pop("skiff", None)
        theirs = min(times.values(), default=None) if rival == FASTEST else times.get(rival)
        return ours / theirs if ours and theirs else None


def mean_ratio(entries: Iterable[Entry], rival: str) -> float | None:
    """Return the geometric mean, in which each architecture weighs the same."""
    ratios = defaultdict(list)
    for entry in entries:
        if ratio := entry.ratio(rival):
            ratios[entry.architecture].append(ratio)
    return geometric_mean(map(geometric_mean, ratios.values())) if ratios else None
