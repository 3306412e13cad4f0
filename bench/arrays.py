"""Compare package expr with NumPy and ONNX Runtime, on one thread."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from bench import report
from bench.agreement import TOLERANCE, relative_error
from bench.array_jobs import JOBS, model_of

ROUNDS = 3
PEERS = ("NumPy", "ONNX Runtime")
FRESH = "into new memory"
WAYS = ("Skiff", FRESH)
Asker = Callable[[str], Any]


@dataclass
class Comparison:
    job: str
    error: float = 0
    ms: dict[str, list[float]] = field(default_factory=dict)

    @property
    def agrees(self) -> bool:
        return self.error <= TOLERANCE

    def ratio(self, way: str) -> float:
        return median(self.ms[way]) / min(median(self.ms[peer]) for peer in PEERS if peer in self.ms)


@contextmanager
def started(*command: str) -> Iterator[Asker]:
    """Start a program that answers the name of a job with a line of JSON."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(job: str) -> Any:
            assert process.stdin
            assert process.stdout
            print(job, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def python_side() -> list[str]:
    """OpenBLAS takes its kernels for AVX-512 only on the processors that it knows."""
    flags = Path("/proc/cpuinfo").read_text(encoding="utf-8").split()
    kernels = ["OPENBLAS_CORETYPE=SkylakeX"] if "avx512vl" in flags else []
    return ["env", "OMP_NUM_THREADS=1", *kernels, sys.executable, "-m", "bench.array_jobs"]


def compare(job: str, skiff: Asker, peers: Asker, rounds: int) -> Comparison:
    print(job, file=sys.stderr)
    row = Comparison(job)
    for _ in range(rounds):
        got = skiff(job)
        row.ms.setdefault(FRESH, []).append(got["fresh_ms"])
        for name, outcome in {"Skiff": got, **peers(job)}.items():
            row.ms.setdefault(name, []).append(outcome["ms"])
            error = relative_error({"y": np.array(got["samples"])}, {"y": np.array(outcome["samples"])})
            row.error = max(row.error, error)
    return row


def measure(program: Path, patterns: list[str], rounds: int | None) -> list[Comparison]:
    jobs = [job for job in JOBS if not patterns or any(fnmatch(job, pattern) for pattern in patterns)]
    suppression = program.with_name("suppression.onnx")
    suppression.write_bytes(model_of(JOBS["suppression of boxes"]))
    with started(str(program), str(suppression)) as skiff, started(*python_side()) as peers:
        return [compare(job, skiff, peers, rounds or ROUNDS) for job in jobs]


def markdown(rows: list[Comparison]) -> str:
    def cell(times: list[float] | None) -> str:
        if not times:
            return ""
        ms = median(times)
        return f"{ms:.3g} ms" if ms >= 0.01 else f"{ms * 1e3:.2f} µs"

    def cells(row: Comparison) -> list[str]:
        ratios = [report.times(row.ratio(way)) if row.agrees else f"off by {row.error:.1e}" for way in WAYS]
        return [row.job, *(cell(row.ms.get(name)) for name in ("Skiff", *PEERS)), *ratios]

    means = [report.times(geometric_mean(row.ratio(way) for row in rows)) for way in WAYS]
    headings = ["job, on one thread", "Skiff", *PEERS, "÷ the faster", FRESH]
    return report.table(headings, [*map(cells, rows), ["geometric mean", "", "", "", *means]])
