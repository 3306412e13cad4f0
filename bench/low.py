"""Compare Skiff at low precision with itself in float32, on MiniLM."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np

from bench import report, store
from bench.agreement import Floats, cosine_distance
from bench.skiff import Skiff
from bench.suite import Case, Model
from bench.timing import MAX_ROUNDS, TURN_MS

LEAST_COSINE = 0.99


@dataclass
class Comparison:
    name: str
    threads: int
    cosine: float  # of the row whose two embeddings are furthest apart
    float32_ms: list[float] = field(default_factory=list)
    low_ms: list[float] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return self.cosine >= LEAST_COSINE


def embeddings(engine: Skiff, model: Model, case: Case) -> Floats:
    mask = store.load(store.inputs_path(model, case))["attention_mask"][..., None]
    means: Floats = (engine.run(model, case)["last_hidden_state"] * mask).sum(axis=1) / mask.sum(axis=1)
    return means


def measure(binary: Path, model: Model, case: Case, threads: int, rounds: int | None) -> Comparison:
    name = f"{model.name}/{case.name}"
    print(f"running {name} on {threads}", file=sys.stderr)
    normal, low = Skiff(binary, threads), Skiff(binary, threads, "low")
    distances = map(cosine_distance, embeddings(low, model, case), embeddings(normal, model, case))
    result = Comparison(name, threads, 1 - float(np.max(list(distances))))
    if case.timed:
        runs = max(1, round(TURN_MS / normal.time(model, case, 1).median_ms))
        turns = [(normal, result.float32_ms), (low, result.low_ms)]
        for turn in range(rounds or MAX_ROUNDS):
            for engine, times in turns[:: -1 if turn % 2 else 1]:
                times.append(engine.time(model, case, runs).median_ms)
    return result


def row(comparison: Comparison) -> list[str]:
    normal, low = (median(times) if times else None for times in (comparison.float32_ms, comparison.low_ms))
    ratio = low / normal if low and normal and comparison.agrees else None
    times = [report.milliseconds(normal), report.milliseconds(low), report.times(ratio)]
    return [comparison.name, str(comparison.threads), *times, f"{comparison.cosine:.5f}"]


def markdown(comparisons: list[Comparison]) -> str:
    table = report.table(["entry", "threads", "float32", "low", "ratio", "cosine"], map(row, comparisons))
    return f"Skiff's median milliseconds, and the least cosine between mean-pooled embeddings.\n\n{table}"
