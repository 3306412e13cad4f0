"""Compare two threads with one, on two cores that two other processes keep busy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median

from bench import report
from bench.skiff import Skiff
from bench.suite import Case, Model

CORES = 2
TURN_MS = 1500  # many of the system's time slices
ROUNDS = 5


@dataclass
class Comparison:
    name: str
    one_ms: list[float] = field(default_factory=list)
    two_ms: list[float] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        return median(self.two_ms) / median(self.one_ms)


@contextmanager
def busy_cores() -> Iterator[None]:
    """Keep this process and its children to two cores, with a spinning process for each."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:CORES])
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(CORES)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
        os.sched_setaffinity(0, allowed)


def measure(binary: Path, model: Model, case: Case, rounds: int | None) -> Comparison:
    result = Comparison(f"{model.name}/{case.name}")
    print(f"running {result.name}", file=sys.stderr)
    one, two = Skiff(binary, 1), Skiff(binary, CORES)
    runs = max(3, round(TURN_MS / CORES / one.time(model, case, 3).median_ms))
    with busy_cores():
        for turn in range(rounds or ROUNDS):
            for engine, times in [(one, result.one_ms), (two, result.two_ms)][:: -1 if turn % 2 else 1]:
                # A median would leave out the few runs that wait for a whole time slice.
                times.append(engine.bench(model, case, runs)["mean_ms"])
    return result


def row(comparison: Comparison) -> list[str]:
    times = (report.milliseconds(median(ms)) for ms in (comparison.one_ms, comparison.two_ms))
    return [comparison.name, *times, report.times(comparison.ratio)]


def markdown(comparisons: list[Comparison]) -> str:
    table = report.table(["entry", "one thread", "two threads", "ratio"], map(row, comparisons))
    mean = report.times(geometric_mean(comparison.ratio for comparison in comparisons))
    return f"Mean milliseconds beside two busy processes.\n\n{table}\n\nThe geometric mean of the ratios is {mean}."
