"""Test, check, time and report."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bench import inputs, report, skiff, store, suite
from bench.__main__ import export
from bench.agreement import Rule
from bench.engine import EngineError
from bench.options import positive
from bench.results import Entry, Result, mean_ratio
from bench.timing import recording_failure

if TYPE_CHECKING:
    from bench.gpu.pytorch import PyTorch

TOKENS = 128
BATCHES: dict[str, Callable[[int], inputs.Arrays]] = {
    "resnet50": lambda size: inputs.noise("input", size, 3, 224, 224),
    "mobilenetv2": lambda size: inputs.noise("input", size, 3, 224, 224),
    "minilm": lambda size: inputs.sentences(*[TOKENS] * size),
}
TITLES = {"skiff": "Skiff", "torch": "PyTorch"}


def models_named(text: str) -> list[suite.Model]:
    names = dict.fromkeys(text.split(","))
    if unknown := [name for name in names if name not in BATCHES]:
        raise argparse.ArgumentTypeError(f"unknown model {unknown[0]!r}; there are {', '.join(BATCHES)}")
    return list(map(suite.named, names))


def sizes(text: str) -> list[int]:
    return sorted(set(map(positive, text.split(","))))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/gpu/run",
        description="Run the GPU tests, then check Skiff's outputs and time it against PyTorch.",
        epilog="With no GPU: bench/gpu/run opencl --torch-device cpu --no-tests --models minilm --batches 1",
    )
    add, default = parser.add_argument, "(default: %(default)s)"
    add("device", metavar="DEVICE", nargs="?", default="cuda", help=f"as skiff devices lists it {default}")
    add("--no-tests", action="store_true", help="go straight to the timing")
    add("--models", metavar="NAMES", type=models_named, default=",".join(BATCHES), help=default)
    add("--batches", metavar="SIZES", type=sizes, default="1,32", help=default)
    add("--rounds", metavar="N", type=positive, default=3, help=f"turns for each engine {default}")
    add("--torch-device", metavar="DEVICE", help="PyTorch's (default: Skiff's if that is cuda:N, or else cuda)")
    options = parser.parse_args()
    options.device = options.device.lower().removesuffix(":0")
    options.torch_device = options.torch_device or (options.device if options.device.startswith("cuda") else "cuda")
    return options


def describe(binary: Path, device: str) -> str:
    found = {status["device"]: status for status in json.loads(skiff.output_of(binary, "devices", "--json"))}
    status = found.get(device) or found.get(device.partition(":")[0])
    if status and not status["available"]:
        raise EngineError(f"device {device}: {status['error']}")
    if device not in found:
        usable = ", ".join(name for name in found if found[name]["available"])
        raise EngineError(f"there is no device {device}, only {usable}")
    return f"{device}, {found[device]['description']}"


def passes_tests(device: str) -> bool:
    environment = os.environ | {"SKIFF_TEST_GPU": device, "SKIFF_TEST_MODELS": str(store.MODELS)}
    shared = Path(environment.pop("SKIFF_TEST_SHARED", "") or store.REPOSITORY.parent / "shared")
    if shared.is_dir():
        environment["SKIFF_TEST_SHARED"] = str(shared.resolve())
    # Go's cache of results knows nothing of the device or its driver.
    line = [
        "go",
        "test",
        "-count=1",
        "-timeout=1h",
        "-tags=gpu",
        "./gpu/...",
        "./internal/backend/gpu/...",
        "./cmd/skiff",
    ]
    return subprocess.run(line, cwd=store.REPOSITORY, env=environment, stdout=sys.stderr, check=False).returncode == 0


def measure(binary: Path, peer: "PyTorch", model: suite.Model, batch: int, options: argparse.Namespace) -> Entry:
    results = {name: Result(model.rule) for name in TITLES}
    # These stay out of the folder of models, where the Go tests would take them for a case.
    given, got = binary.with_name("in.npz"), binary.with_name("out.npz")
    arrays = BATCHES[model.name](batch)
    store.save(given, arrays)

    def command(verb: str, *flags: object) -> str:
        return skiff.output_of(binary, verb, store.onnx_path(model), "-i", given, "--device", options.device, *flags)

    want: inputs.Arrays = {}
    with recording_failure(results["torch"]):
        want = peer.run(arrays)
    with recording_failure(results["skiff"]):
        command("run", "-o", got)
        try:
            results["skiff"].error = model.rule.error(store.load(got), want)
        except ValueError as error:
            raise EngineError(str(error)) from error

    turns: dict[str, Callable[[], float]] = {
        "skiff": lambda: json.loads(command("bench", "--json"))["median_ms"],
        "torch": partial(peer.median_ms, arrays),
    }
    for number in range(options.rounds):
        # Reversing the order cancels a steady drift in the device's speed.
        for name in list(turns)[:: -1 if number % 2 else 1]:
            if not results[name].failure:
                with recording_failure(results[name]):
                    results[name].rounds_ms.append(turns[name]())
    return Entry(f"{model.name}, batch {batch}", model.architecture, model.group, 0, results)


def row(entry: Entry) -> list[str]:
    compared = not any(result.failure for result in entry.results.values())
    error = f"{entry.results['skiff'].error:.0e}" if compared else "-"
    return [entry.name, *map(report.cell, entry.results.values()), report.times(entry.ratio("torch")), error]


def markdown(entries: list[Entry]) -> str:
    parts = [
        f"Median milliseconds in float32, from host memory to host memory. Outputs agree to {Rule()}, unless marked.",
        report.table(["entry", *TITLES.values(), "÷ PyTorch", "outputs differ by"], map(row, entries)),
    ]
    if all(entry.ratio("torch") for entry in entries):
        parts.append(f"Geometric mean: {report.times(mean_ratio(entries, 'torch'))}")
    for entry in entries:
        parts += [f"- {TITLES[n]} failed on {entry.name}: {r.failure}" for n, r in entry.results.items() if r.failure]
    return "\n\n".join(parts)


def main(options: argparse.Namespace, folder: Path) -> bool:
    # Both devices are opened first, so that a missing one does not cost the wait for the tests.
    binary = skiff.build(folder, tags="gpu")
    ours = describe(binary, options.device)
    from bench.gpu import pytorch  # slow to import

    try:
        theirs = pytorch.open_device(options.torch_device)
    except EngineError as error:
        raise EngineError(f"{error} (--torch-device chooses another device)") from error
    export(options.models if options.no_tests else list(map(suite.named, BATCHES)))  # the tests read all three
    passed = options.no_tests or passes_tests(options.device)

    entries = []
    for model in options.models:
        peer = pytorch.PyTorch(model, options.torch_device)
        for batch in options.batches:
            print(f"timing {model.name} at batch {batch}", file=sys.stderr)
            entries.append(measure(binary, peer, model, batch, options))
    verdict = "were not run" if options.no_tests else "passed" if passed else "FAILED"
    print(f"{report.setting(['torch'])}\n\nSkiff on {ours}. PyTorch on {theirs}. The GPU tests {verdict}.\n")
    print(markdown(entries))
    return passed and all(result.agrees for entry in entries for result in entry.results.values())


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(0 if main(parse(), Path(scratch)) else 1)
    except EngineError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
