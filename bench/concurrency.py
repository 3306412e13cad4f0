"""Compare the throughput of two goroutines on one model with that of one."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import report, store
from bench.skiff import output_of
from bench.suite import Case, Model

ROUNDS = 3


@dataclass
class Scaling:
    name: str
    one: list[float]  # runs a second, in each round
    two: list[float]


def measure(program: Path, model: Model, case: Case, rounds: int | None) -> Scaling:
    name = f"{model.name}/{case.name}"
    print(f"running {name}", file=sys.stderr)
    rates = output_of(program, store.onnx_path(model), store.inputs_path(model, case), rounds or ROUNDS)
    return Scaling(name, **json.loads(rates))


def row(scaling: Scaling) -> list[str]:
    one, two = median(scaling.one), median(scaling.two)
    return [scaling.name, f"{one:.1f}", f"{two:.1f}", report.times(two / one)]


def markdown(scalings: list[Scaling]) -> str:
    table = report.table(["entry", "one goroutine", "two goroutines", "ratio"], map(row, scalings))
    return f"Median runs a second, on one model loaded for one thread.\n\n{table}"
