"""Export, check, time and report."""

import json
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import product
from pathlib import Path

from bench import (
    arrays,
    busy,
    chart,
    concurrency,
    embedding,
    footprint,
    formats,
    low,
    report,
    skiff,
    store,
    timing,
    training,
)
from bench.engine import Engine, EngineError
from bench.options import parse
from bench.peers import BASELINE, TITLES
from bench.results import Entry
from bench.suite import Case, Model
from bench.worker import Worker

Row = (
    Entry
    | footprint.Footprint
    | embedding.Comparison
    | concurrency.Scaling
    | arrays.Comparison
    | busy.Comparison
    | training.Comparison
)


def export(models: list[Model]) -> None:
    for model in models:
        store.save_rule(model)
    missing = [model.name for model in models if not store.is_complete(model)]
    line = ["nice", "-n", "19", sys.executable, "-m", "bench.export", *missing]
    if missing and subprocess.run(line, stdout=sys.stderr, check=False).returncode != 0:
        raise EngineError("not every model could be exported; --only leaves some out")


def write(path: Path, text: str) -> None:
    with store.atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def publish(options: Namespace, peers: list[str], text: str, rows: Sequence[Row]) -> None:
    setting = report.setting(peers)
    print(f"{setting}\n\n{text}")
    if options.json:
        write(options.json, json.dumps({"setting": setting, "entries": list(map(asdict, rows))}, indent=1) + "\n")


def compare_times(options: Namespace, binary: Path | None) -> bool:
    entries = []
    with ExitStack() as stack:
        engines: dict[int, dict[str, Engine]] = {}
        for threads in options.threads:
            engines[threads] = {"skiff": skiff.Skiff(binary, threads)} if binary else {}
            for name in options.peers:
                engines[threads][name] = stack.enter_context(closing(Worker(name, threads)))
        for model in options.models:
            for case, threads in product(model.cases, options.threads):
                # A case that isn't timed tests Skiff, so the slower peers are spared it.
                chosen = {n: e for n, e in engines[threads].items() if case.timed or n in ("skiff", BASELINE)}
                entry = timing.measure(model, case, threads, chosen, options.rounds)
                entries.append(entry)
                cells = ", ".join(f"{TITLES[name]} {report.cell(r)}" for name, r in entry.results.items())
                print(f"{entry.name} on {threads}: {cells}", file=sys.stderr)
    publish(options, options.peers, report.markdown(entries), entries)
    if options.chart:
        write(options.chart, chart.svg(entries))
    return all(r.counts for entry in entries for name, r in entry.results.items() if name in ("skiff", BASELINE))


def compare_footprints(options: Namespace, binary: Path | None) -> bool:
    rows = []
    for model in options.models:
        print(f"loading {model.name}", file=sys.stderr)
        # A model loads the same for every case, and its last timed one needs the most memory.
        case = next((case for case in reversed(model.cases) if case.timed), model.cases[0])
        rows += [footprint.measure(model, case, threads, binary, options.rounds) for threads in options.threads]
    publish(options, [BASELINE], footprint.markdown(rows), rows)
    return not any(row.failure for row in rows)


def timed_cases(options: Namespace) -> list[tuple[Model, Case]]:
    return [(model, case) for model in options.models for case in model.cases if case.timed]


def compare_precisions(options: Namespace, binary: Path) -> bool:
    entries = product(timed_cases(options), options.threads)
    rows = [low.measure(binary, model, case, threads, options.rounds) for (model, case), threads in entries]
    publish(options, ["openvino"], low.markdown(rows), rows)
    return all(row.results["skiff"].agrees for row in rows)


def compare_on_busy_cores(options: Namespace, binary: Path) -> bool:
    rows = [busy.measure(binary, model, case, options.rounds) for model, case in timed_cases(options)]
    publish(options, [], busy.markdown(rows), rows)
    return True


def compare_formats(options: Namespace, binary: Path, folder: Path) -> bool:
    jobs = [job for model in options.models for job in formats.jobs(model, folder)]
    rows = [formats.measure(binary, job, threads, options.rounds) for job, threads in product(jobs, options.threads)]
    publish(options, ["mnn", "paddlepaddle"], formats.markdown(rows), rows)
    return all(row.results["skiff"].agrees for row in rows)


def compare_embedding(options: Namespace, folder: Path) -> bool:
    program = skiff.build(folder, "./bench/embed")
    rows = [embedding.measure(program, folder, threads, options.rounds) for threads in options.threads]
    publish(options, [BASELINE], embedding.markdown(rows), rows)
    return all(row.agrees for row in rows)


def compare_concurrency(options: Namespace, folder: Path) -> bool:
    program = skiff.build(folder, "./bench/concurrent")
    export(options.models)
    rows = [concurrency.measure(program, model, case, options.rounds) for model, case in timed_cases(options)]
    publish(options, [BASELINE], concurrency.markdown(rows), rows)
    return True


def compare_expressions(options: Namespace, folder: Path) -> bool:
    program = skiff.build(folder, "./bench/expressions")
    rows = arrays.measure(program, ",".join(options.only).split(",") if options.only else [], options.rounds)
    publish(options, ["NumPy", "onnxruntime"], arrays.markdown(rows), rows)
    return all(row.agrees for row in rows)


def compare_training(options: Namespace, folder: Path) -> bool:
    program = skiff.build(folder, "./bench/training")
    jobs = product(training.STEPS, options.threads)
    rows = [training.measure(program, folder, network, threads, options.rounds) for network, threads in jobs]
    publish(options, ["torch"], training.markdown(rows), rows)
    return all(row.agrees for row in rows)


def main(options: Namespace) -> bool:
    if options.export_only:
        export(options.models)
        return True
    with tempfile.TemporaryDirectory() as folder:
        if options.training:
            return compare_training(options, Path(folder))
        if options.expressions:
            return compare_expressions(options, Path(folder))
        if options.embed or options.concurrent:
            return (compare_embedding if options.embed else compare_concurrency)(options, Path(folder))
        binary = None if options.no_skiff else (options.skiff or skiff.build(Path(folder))).resolve()
        export(options.models)
        if options.formats and binary:
            return compare_formats(options, binary, Path(folder))
        if options.low and binary:
            return compare_precisions(options, binary)
        if options.busy and binary:
            return compare_on_busy_cores(options, binary)
        return (compare_footprints if options.footprint else compare_times)(options, binary)


if __name__ == "__main__":
    try:
        sys.exit(0 if main(parse()) else 1)
    except EngineError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
