"""Compare Skiff with MNN and Paddle Inference on their own files, and with itself on the ONNX form."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench import report, store
from bench.agreement import Rule
from bench.engine import EngineError
from bench.peers import TITLES
from bench.results import Entry, Result, mean_ratio
from bench.skiff import output_of
from bench.suite import Model
from bench.timing import MAX_ROUNDS, TURN_MS, recording_failure
from bench.worker import Worker

MODELS = ["cnn", "minilm", "gru"]
# With int8 activations, a code that rounds the other way spreads, so these are held to a cosine with MNN's outputs.
MNN_INT8 = {"mobilenetv2": Rule(1e-2, cosine=True), "mobilenetv3-small": Rule(2e-4, cosine=True)}
ONNX = "onnx"  # as a rival: Skiff itself, on the ONNX form
PADDLE_NETWORKS = {
    "resnet50": "resnet50",
    "mobilenetv2": "mobilenet_v2",
    "mobilenetv3-small": "mobilenet_v3_small",
    "minilm": "encoder",
    **{name: name for name in ("resnet18", "shufflenet_v2_x1_0", "squeezenet1_1", "densenet121")},
}
# Two of Paddle Inference's own float kernels are 6e-3 apart on these files, as codes round one way or the other.
PADDLE_INT8 = {"resnet50": Rule(1e-2, cosine=True), "mobilenet_v2": Rule(1e-2, cosine=True)}


@dataclass(frozen=True)
class Files:
    model: Path
    inputs: Path
    want: Path
    rule: Rule = Rule()


@dataclass(frozen=True)
class Job:
    name: str
    architecture: str
    peer: str
    own: Files
    onnx: Files | None


def python(module: str, *arguments: object) -> None:
    output_of(sys.executable, "-m", module, *arguments)


def mnn_int8(model: Model, floats: Files) -> Job:
    """Calibrate MNN's file on its own input. What MNN then gives is what Skiff must give."""
    path = floats.model.with_name("int8.mnn")
    own = Files(path, floats.inputs, path.with_suffix(".npz"), MNN_INT8[model.name])
    if not own.want.exists():
        python("bench.peers.mnn_quantize", path.with_name("model.mnn"), own.model, own.inputs, own.want)
    return Job(f"{model.name}-int8", f"{model.architecture}-int8", "mnn", own, None)


def jobs(model: Model, scratch: Path) -> Iterator[Job]:
    """Convert a model, unless that has been done, and list what there is to time."""
    source, onnx = store.onnx_path(model), None
    if not source.with_suffix(".mnn").exists():
        python("bench.peers.mnn_convert", source, source.with_suffix(".mnn"))
    for case in (case for case in model.cases if case.timed):
        onnx = Files(source, store.inputs_path(model, case), store.want_path(model, case))
        narrow = scratch / f"{model.name}-{case.name}.npz"  # MNN has no int64
        store.save(
            narrow, {k: x.astype(np.int32) if x.dtype.kind == "i" else x for k, x in store.load(onnx.inputs).items()}
        )
        yield Job(
            f"{model.name}/{case.name}",
            model.architecture,
            "mnn",
            Files(source.with_suffix(".mnn"), narrow, onnx.want),
            onnx,
        )
        if model.name in MNN_INT8:
            yield mnn_int8(model, onnx)
    if network := PADDLE_NETWORKS.get(model.name):
        folder = source.parent / "paddle"
        own = Files(folder / "inference.json", folder / "in.npz", folder / "want.npz")
        if not own.want.exists():
            python("bench.export.paddle_files", network, folder)
        yield Job(network, network, "paddle", own, None if network == "encoder" else onnx)
        if network in PADDLE_INT8:
            yield paddle_int8(network, source.parent / "paddle-int8")


def paddle_int8(network: str, folder: Path) -> Job:
    own = Files(folder / "inference.pdmodel", folder / "in.npz", folder / "want.npz", PADDLE_INT8[network])
    if not own.want.exists():
        python("bench.export.paddle_quantised", network, folder)
    return Job(f"{network}-int8", f"{network}-int8", "paddle", own, None)


def check_skiff(binary: Path, files: Files) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "out.npz"
        output_of(binary, "run", files.model, "-i", files.inputs, "-o", path)
        try:
            return files.rule.error(store.load(path), store.load(files.want))
        except ValueError as error:
            raise EngineError(str(error)) from error


def time_skiff(binary: Path, files: Files, threads: int, runs: int) -> float:
    text = output_of(binary, "bench", files.model, "-i", files.inputs, "--threads", threads, "--runs", runs, "--json")
    return float(json.loads(text)["median_ms"])


def measure(binary: Path, job: Job, threads: int, rounds: int | None) -> Entry:
    print(f"running {job.name} for {TITLES[job.peer]} on {threads}", file=sys.stderr)
    own = job.own
    with closing(Worker(job.peer, threads)) as worker:
        engines: dict[str, tuple[Callable[[], float], Callable[[int], float]]] = {
            name: (partial(check_skiff, binary, files), partial(time_skiff, binary, files, threads))
            for name, files in (("skiff", own), (ONNX, job.onnx))
            if files
        }
        engines[job.peer] = (
            partial(worker.ask, "check", own.model, own.inputs, own.want, own.rule),
            partial(worker.ask, "time"),
        )
        # A peer's approximations are its own affair here: it is the oracle for its files.
        results = {name: Result(own.rule, excused=name == job.peer) for name in engines}
        entry = Entry(job.name, job.architecture, job.peer, threads, results)
        for name, (check, _) in engines.items():
            with recording_failure(results[name]):
                results[name].error = check()
        with recording_failure(results["skiff"]):
            entry.runs = max(1, round(TURN_MS / time_skiff(binary, own, threads, 3)))
        for turn in range((rounds or MAX_ROUNDS) if entry.runs else 0):
            for name in list(engines)[:: -1 if turn % 2 else 1]:
                if not results[name].failure:
                    with recording_failure(results[name]):
                        results[name].rounds_ms.append(engines[name][1](entry.runs))
    return entry


def row(entry: Entry) -> list[str]:
    cells = [
        report.cell(entry.results[name]) if name in entry.results else "-" for name in ("skiff", entry.group, ONNX)
    ]
    return [entry.name, str(entry.threads), *cells, *(report.times(entry.ratio(name)) for name in (entry.group, ONNX))]


def markdown(entries: list[Entry]) -> str:
    rules = {entry.name: entry.results["skiff"].rule for entry in entries}
    wider = "".join(f" For {name}, that is {rule}." for name, rule in rules.items() if rule != Rule())
    parts = [f"Median milliseconds. Outputs agree with the expected ones to {Rule()}, unless marked.{wider}"]
    counts, means = sorted({entry.threads for entry in entries}), []
    for peer in dict.fromkeys(entry.group for entry in entries):
        own, title = [entry for entry in entries if entry.group == peer], TITLES[peer]
        header = [f"{title}'s file", "threads", "Skiff", title, "Skiff, ONNX form", f"÷ {title}", "÷ ONNX form"]
        parts.append(report.table(header, map(row, own)))
        for rival, against in ((peer, title), (ONNX, "its own on the ONNX form")):
            ratios = (mean_ratio((entry for entry in own if entry.threads == n), rival) for n in counts)
            means.append([f"{title}'s files, against {against}", *map(report.times, ratios)])
    parts.append(report.table(["Skiff's time, geometric mean", *(f"{n} thread{'s' * (n > 1)}" for n in counts)], means))
    if lines := dict.fromkeys(report.problems(entries)):
        parts.append("\n".join(lines))
    return "\n\n".join(parts)
