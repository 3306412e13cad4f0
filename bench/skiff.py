"""Skiff, driven through its command line."""

import json
import subprocess
import tempfile
from pathlib import Path

from bench import store
from bench.engine import EngineError, Timing
from bench.inputs import Arrays
from bench.suite import Case, Model

# Linux starts a program's peak memory at that of the process that ran it, so a small one must.
THROUGH_SHELL = ["sh", "-c", '"$@"; exit', "sh"]


def build(folder: Path, package: str = "./cmd/skiff", tags: str = "") -> Path:
    binary = folder.resolve() / Path(package).name
    flags = ["-tags", tags] if tags else []
    try:
        subprocess.run(["go", "build", *flags, "-o", binary], cwd=store.REPOSITORY / package, check=True)
    except FileNotFoundError as error:
        raise EngineError("go is not on the PATH") from error
    except subprocess.CalledProcessError as error:
        raise EngineError(f"could not build {package}") from error
    return binary


def output_of(*line: object) -> str:
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise EngineError(done.stderr.strip() or f"exit status {done.returncode}")
    return done.stdout


class Skiff:
    def __init__(self, binary: Path, threads: int, precision: str = "normal") -> None:
        self.binary = binary
        self.threads = threads
        self.precision = precision

    def run(self, model: Model, case: Case) -> Arrays:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "out.npz"
            self.command("run", model, case, "-o", str(path))
            return store.load(path)

    def check(self, model: Model, case: Case) -> float:
        try:
            return model.rule.error(self.run(model, case), store.load(store.want_path(model, case)))
        except (OSError, ValueError) as error:
            raise EngineError(str(error)) from error

    def time(self, model: Model, case: Case, runs: int) -> Timing:
        report = self.bench(model, case, runs)
        if not report.get("flops") or not report.get("peak_gflops"):
            return Timing(report["median_ms"])
        return Timing(report["median_ms"], report["flops"] / (report["peak_gflops"] * self.threads * 1e6))

    def bench(self, model: Model, case: Case, runs: int) -> dict[str, float]:
        report: dict[str, float] = json.loads(self.command("bench", model, case, "--runs", str(runs), "--json"))
        return report

    def command(self, verb: str, model: Model, case: Case, *flags: str) -> str:
        path = store.checkpoint_path(model) if model.checkpoint_of else store.onnx_path(model)
        files = [str(path), "-i", str(store.inputs_path(model, case))]
        settings = ["--threads", self.threads, "--precision", self.precision]
        return output_of(*THROUGH_SHELL, self.binary, verb, *files, *settings, *flags)
