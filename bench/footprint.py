"""Compare load time and peak memory with ONNX Runtime's, each in a fresh process."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench import report, store
from bench.engine import EngineError
from bench.peers import BASELINE
from bench.skiff import THROUGH_SHELL, Skiff
from bench.suite import Case, Model

ROUNDS = 3  # the median then forgives a first read from a cold disk
RUNS = 2  # ONNX Runtime lays out its memory in the second run
UNITS = {"load_ms": 1, "peak_rss_bytes": 1 << 20}


@dataclass
class Footprint:
    name: str
    threads: int
    medians: dict[str, dict[str, float]] = field(default_factory=dict)  # by engine, then by quantity
    failure: str = ""


def probe(model: Model, case: Case, threads: int) -> dict[str, float]:
    files = [str(store.onnx_path(model)), str(store.inputs_path(model, case))]
    line = [*THROUGH_SHELL, sys.executable, "-m", "bench.probe", *files, str(threads), str(RUNS)]
    sample: dict[str, float] = json.loads(subprocess.check_output(line))
    return sample


def measure(model: Model, case: Case, threads: int, binary: Path | None, rounds: int | None) -> Footprint:
    footprint = Footprint(f"{model.name}/{case.name}", threads)
    samples: dict[str, list[dict[str, float]]] = {}
    for _ in range(rounds or ROUNDS):
        samples.setdefault(BASELINE, []).append(probe(model, case, threads))
        if binary and not footprint.failure:
            try:
                sample = Skiff(binary, threads).bench(model, case, RUNS)
                samples.setdefault("skiff", []).append(sample)
            except EngineError as error:
                footprint.failure = " ".join(str(error).split())
    for engine, taken in samples.items():
        footprint.medians[engine] = {key: median(sample[key] for sample in taken) for key in UNITS}
    return footprint


def row(footprint: Footprint) -> list[str]:
    cells = [footprint.name, str(footprint.threads)]
    for key, unit in UNITS.items():
        theirs = footprint.medians[BASELINE][key] / unit
        if "skiff" in footprint.medians:
            ours = footprint.medians["skiff"][key] / unit
            cells += [f"{ours:.0f}", f"{theirs:.0f}", report.times(ours / theirs if theirs else None)]
        else:
            cells += ["failed" if footprint.failure else "-", f"{theirs:.0f}", "-"]
    return cells


def markdown(footprints: list[Footprint]) -> str:
    header = ["entry", "threads", "Skiff load, ms", "ONNX Runtime", "ratio", "Skiff peak, MiB", "ONNX Runtime", "ratio"]
    failures = [f"- Skiff failed on {f.name}: {f.failure[:300]}" for f in footprints if f.failure]
    return "\n".join([report.table(header, map(row, footprints)), "", *dict.fromkeys(failures)]).rstrip()
