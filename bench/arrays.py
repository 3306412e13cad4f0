"""Compare package expr with NumPy, PyTorch and gonum. As a program, it times the Python side of one job."""

import json
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import report
from bench.agreement import TOLERANCE, relative_error
from bench.skiff import output_of

RUNS, SAMPLES, ROUNDS = 7, 100, 3
JOBS = {
    "chain": ("`tanh(a*b + c*d)`, 16M floats", "NumPy"),
    "tile": ("tile to 64 MB", "NumPy"),
    "split": ("split the rows of 64 MB in four", "NumPy"),
    "transpose": ("transpose 64 MB", "NumPy"),
    "matmul": ("1024³ `MatMul`", "OpenBLAS"),
    "gonum": ("1024³ `MatMul`", "gonum"),
    "add": ("eager add of 4 elements", "PyTorch"),
}
OPENBLAS_KERNELS = {"Haswell": "avx2", "Zen": "avx2", "SkylakeX": "avx512vl"}  # and the flag that each needs


@dataclass
class Comparison:
    job: str
    error: float = 0
    skiff_ms: list[float] = field(default_factory=list)
    peer_ms: list[float] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return self.error <= TOLERANCE


def operand(seed: int, side: int) -> NDArray[np.float32]:
    return ((np.arange(side * side) * seed % 251).astype(np.float32) / 125 - 1).reshape(side, side).astype(np.float32)


def prepare(job: str) -> Callable[[], Any]:
    if job == "add":
        import torch  # slow to import, and only this job needs it

        x, y = (torch.from_numpy(operand(seed, 2)) for seed in (3, 5))
        return lambda: x + y
    a, b, c, d = (operand(seed, {"matmul": 1024, "tile": 2048}.get(job, 4096)) for seed in (3, 5, 7, 11))
    jobs: dict[str, Callable[[], Any]] = {
        "chain": lambda: np.tanh(a * b + c * d),
        "tile": lambda: np.tile(a, (2, 2)),
        "split": lambda: [part.copy() for part in np.split(a, 4, 1)][-1],
        "transpose": lambda: a.T.copy(),
        "matmul": lambda: a @ b,
    }
    return jobs[job]


def time_job(job: str) -> dict[str, Any]:
    work, repeats = prepare(job), 100_000 if job == "add" else 1
    result = np.asarray(work()).ravel()
    return {
        "ms": median(timeit.repeat(work, number=repeats, repeat=2 * RUNS)[RUNS:]) * 1e3 / repeats,
        "samples": result[np.arange(SAMPLES) * (len(result) - 1) // (SAMPLES - 1)].tolist(),
    }


def peers_of(job: str, program: Path) -> list[list[object]]:
    """Return the commands that time a job, of which the fastest counts."""
    if job == "gonum":
        return [[program, job]]
    flags = Path("/proc/cpuinfo").read_text(encoding="utf-8").split()
    kernels = [[f"OPENBLAS_CORETYPE={name}"] for name, flag in OPENBLAS_KERNELS.items() if flag in flags]
    settings = kernels if job == "matmul" and kernels else [[]]
    return [["env", "OMP_NUM_THREADS=1", *setting, sys.executable, "-m", __name__, job] for setting in settings]


def measure(program: Path, job: str, rounds: int | None) -> Comparison:
    print(job, file=sys.stderr)
    row, peers = Comparison(job), peers_of(job, program)
    times: list[list[float]] = [[] for _ in peers]
    for _ in range(rounds or ROUNDS):
        got = json.loads(output_of(program, "matmul" if job == "gonum" else job))
        row.skiff_ms.append(got["ms"])
        for line, kept in zip(peers, times, strict=True):
            want = json.loads(output_of(*line))
            kept.append(want["ms"])
            error = relative_error({"y": np.array(got["samples"])}, {"y": np.array(want["samples"])})
            row.error = max(row.error, error)
    row.peer_ms = min(times, key=median)
    return row


def markdown(rows: list[Comparison]) -> str:
    def cell(times: list[float]) -> str:
        ms = median(times)
        return f"{report.milliseconds(ms)} ms" if ms >= 0.1 else f"{ms * 1e3:.2f} µs"

    def cells(row: Comparison) -> list[str]:
        ratio = report.times(median(row.skiff_ms) / median(row.peer_ms)) if row.agrees else f"off by {row.error:.1e}"
        return [JOBS[row.job][0], cell(row.skiff_ms), JOBS[row.job][1], cell(row.peer_ms), ratio]

    return report.table(["job, on one thread", "Skiff", "peer", "its time", "ratio"], map(cells, rows))


if __name__ == "__main__":
    print(json.dumps(time_job(sys.argv[1])))
