"""Compare Skiff at low precision with OpenVINO at its default one."""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bench import report, timing
from bench.agreement import Rule
from bench.engine import Engine
from bench.peers import TITLES
from bench.results import Entry, mean_ratio
from bench.skiff import Skiff
from bench.suite import Case, Model
from bench.worker import Worker

RIVAL = "openvino_default"
MODELS = ["cnn", "minilm", "vit-dynamo-sdpa", "distilgpt2*-dynamo-sdpa"]
# Seeded networks magnify any rounding, so cosines are only shown. The Go tests hold real models to theirs.
ANY_COSINE = Rule(2, cosine=True)


def measure(binary: Path, model: Model, case: Case, threads: int, rounds: int | None) -> Entry:
    print(f"running {model.name}/{case.name} on {threads}", file=sys.stderr)
    with closing(Worker(RIVAL, threads)) as rival:
        engines: dict[str, Engine] = {"skiff": Skiff(binary, threads, "low"), "normal": Skiff(binary, threads)}
        engines[RIVAL] = rival
        return timing.measure(replace(model, rule=ANY_COSINE), case, threads, engines, rounds, baseline=RIVAL)


def row(entry: Entry) -> list[str]:
    times = map(report.cell, entry.results.values())
    cosines = (f"{1 - entry.results[name].error:.4f}" for name in ("skiff", RIVAL))
    return [entry.name, str(entry.threads), *times, report.times(entry.ratio(RIVAL)), *cosines]


def markdown(entries: list[Entry]) -> str:
    header = ["entry", "threads", "low", "normal", TITLES[RIVAL], "ratio", "Skiff's cosine", "OpenVINO's"]
    legend = "Median milliseconds, and the least cosine of any output with ONNX Runtime's in float32."
    mean = f"The geometric mean of the ratios is {report.times(mean_ratio(entries, RIVAL))}."
    return "\n\n".join([legend, report.table(header, map(row, entries)), mean])
