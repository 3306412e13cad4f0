"""Compare a step of training with PyTorch's, each turn in a fresh process."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from bench import report
from bench.skiff import output_of

STEPS = {"mlp": 300, "cnn": 40, "transformer": 40}  # in a turn
OPTIMIZER = "adam"
ROUNDS = 3
CHECKED_STEPS, TOLERANCE = 20, 1e-3
MIB = 1 << 20
# Linux starts a program's peak memory at that of the process that ran it, so a small one must.
WATCH = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


@dataclass
class Comparison:
    name: str
    threads: int
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)  # by engine
    peaks: dict[str, list[int]] = field(default_factory=dict)  # in bytes; "growth" is torch's after its imports
    error: float = 0

    @property
    def agrees(self) -> bool:
        return self.error <= TOLERANCE

    @property
    def ratio(self) -> float:
        return median(self.rounds_ms["skiff"]) / median(self.rounds_ms["torch"])


def turn(*line: object) -> dict[str, Any]:
    printed, peak = output_of(sys.executable, "-S", "-c", WATCH, *line).splitlines()
    return {**json.loads(printed), "peak": int(peak) * (1 if sys.platform == "darwin" else 1024)}


def measure(program: Path, folder: Path, network: str, threads: int, rounds: int | None) -> Comparison:
    print(f"training the {network} on {threads}", file=sys.stderr)
    start, steps = folder / f"{network}.npz", STEPS[network]
    ours = [program, "-network", network, "-optimizer", OPTIMIZER, "-threads", threads, "-steps"]
    output_of(*ours, 1, "-start", start)
    lines = {
        "skiff": [*ours, steps],
        "torch": [sys.executable, "-m", "bench.training_peer", threads, steps, network, OPTIMIZER, start],
    }
    result, latest = Comparison(network, threads), {}
    for number in range(rounds or ROUNDS):
        for engine in list(lines)[:: -1 if number % 2 else 1]:
            latest[engine] = turn(*lines[engine])
            result.rounds_ms.setdefault(engine, []).append(latest[engine]["median_ms"])
            result.peaks.setdefault(engine, []).append(latest[engine]["peak"])
        result.peaks.setdefault("growth", []).append(latest["torch"]["peak"] - latest["torch"]["imported_bytes"])
    pairs = zip(*(latest[engine]["losses"][:CHECKED_STEPS] for engine in lines), strict=True)
    result.error = max(abs(got - want) for got, want in pairs)
    return result


def row(result: Comparison) -> list[str]:
    times = [report.milliseconds(median(result.rounds_ms[engine])) for engine in ("skiff", "torch")]
    peaks = [f"{median(result.peaks[key]) / MIB:.0f}" for key in ("skiff", "torch", "growth")]
    return [result.name, str(result.threads), *times, report.times(result.ratio), *peaks, f"{result.error:.0e}"]


def markdown(results: list[Comparison]) -> str:
    header = ["network", "threads", "Skiff, ms", "PyTorch", "ratio"]
    header += ["Skiff peak, MiB", "PyTorch", "less its imports", "loss differs by"]
    mean = report.times(geometric_mean(result.ratio for result in results))
    return f"Median time of a step with Adam.\n\n{report.table(header, map(row, results))}\n\nGeometric mean: {mean}"
