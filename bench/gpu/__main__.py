"""Test, make the models, check, time and report."""

import argparse
import json
import os
import platform
import re
import shutil
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from bench.gpu import cases, go_tests, jobs, table
from bench.gpu.comparison import LEAST_SPEED, LLAMA_LIMIT_SECONDS, MOST_TIME, Comparison
from bench.gpu.jobs import Deadline, JobError, Log, Worker
from bench.gpu.table import Row

KIT = Path(__file__).resolve().parents[2]
START = time.monotonic()
# Tests and checks share the machine for at most this much of the time. The timings then have it to themselves.
BUSY_SHARE = 0.55


def device_name(text: str) -> str:
    if not re.fullmatch(r"(cuda|opencl)(:[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"want cuda[:N] or opencl[:N], got {text!r}")
    return text.removesuffix(":0")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"want a whole number from 1 up, got {text!r}")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run",
        description="Run Skiff's GPU tests, compare its results and times with PyTorch's, and print one table.",
        epilog="Logs go to $OUT, or to a new temporary folder. PYTHON names the interpreter that has PyTorch.",
    )
    add, default = parser.add_argument, "(default: %(default)s)"
    add("device", nargs="?", type=device_name, default="cuda", help=f"cuda[:N] or opencl[:N] {default}")
    add("--small", action="store_true", help="use tiny models and a few tests, to check the kit itself")
    add("--only", choices=("tests", "models"), help="leave out the other half")
    add("--seconds", metavar="N", type=positive, default=460, help=f"the deadline for the whole {default}")
    cores = min(len(os.sched_getaffinity(0)), 12)
    add("--jobs", metavar="N", type=positive, default=cores, help=f"the tests to run at once {default}")
    return parser.parse_args()


def cuda_folders() -> list[str]:
    """List the folders that have NVRTC or cuBLAS: those of PyTorch's wheels, of conda, and of the toolkit."""
    folders = [lib for root in sys.path for part in ("nvidia/*/lib", "torch/lib") for lib in Path(root).glob(part)]
    folders += [Path(sys.prefix, "lib"), Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64")]
    return [str(f.resolve()) for f in folders if any(f.glob("libnvrtc.so*")) or any(f.glob("libcublas.so*"))]


def prepare_environment(device: str, scratch: Path) -> None:
    for name in [name for name in os.environ if name.startswith("SKIFF_TEST_")]:
        del os.environ[name]
    os.environ.pop("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", None)  # which NVIDIA's containers set
    folders = filter(None, [os.environ.get("SKIFF_CUDA_PATH"), *cuda_folders()])
    os.environ.update(
        SKIFF_TEST_GPU=device,
        SKIFF_CUDA_PATH=os.pathsep.join(folders),
        SKIFF_GPU_CACHE=str(scratch / "kernels"),
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        TORCH_COMPILE_DISABLE="1",  # some versions of ModernBERT would compile themselves
        POCL_WORK_GROUP_SPECIALIZATION="0",  # or it compiles each kernel again for the size of its groups
    )


def say(news: str) -> None:
    print(f"{time.monotonic() - START:3.0f} s: {news}", file=sys.stderr, flush=True)


class Visit:
    def __init__(self, options: argparse.Namespace, scratch: Path, out: Path) -> None:
        self.options, self.tree = options, scratch / "tree"
        self.whole, self.busy = Deadline(options.seconds), Deadline(BUSY_SHARE * options.seconds)
        self.log = Log(out / "skiff.log")
        self.heading = [f"Skiff {(KIT / 'version').read_text().strip()}, on {platform.platform()}."]
        self.setup: list[Row] = []

        kind, _, index = options.device.partition(":")
        self.patterns = {} if options.only == "models" else go_tests.patterns(kind, options.small)
        tests_log = Log(out / "tests.log")
        self.packages = [go_tests.Package(name, self.tree, tests_log) for name in self.patterns]

        sizes, models = cases.SMALL if options.small else cases.FULL, scratch / "models"
        models.mkdir()
        self.worker = Worker(Log(out / "pytorch.log"), sizes, models, int(index or 0) if kind == "cuda" else 0)
        profiles = Log(out / "profiles.log")
        self.comparison = Comparison(sizes, options.device, self.tree, models, self.worker, self.log, profiles)

    def open_device(self) -> None:
        """Describe the device. One that fails its self-check is still tested, since the driver's tests may say why."""
        device = self.options.device
        self.log.add(f"SKIFF_CUDA_PATH={os.environ['SKIFF_CUDA_PATH']}")
        with suppress(JobError):
            jobs.run(["nvidia-smi"], self.log, 10)
        try:
            output = jobs.run([self.tree / "skiff", "devices", "--json"], self.log, self.busy.allow(60))
            start = max(output.find("["), 0)  # a driver may print beside it
            found = {status["device"]: status for status in json.JSONDecoder().raw_decode(output, start)[0]}
            status = found.get(device, {"error": f"there are only {', '.join(found)}"})
            if "error" in status:
                raise JobError(status["error"])
            self.heading.insert(1, f"Its device is {device}, {status['description']}.")
            self.setup.append(Row(f"opening {device}", "ok"))
        except (JobError, ValueError) as error:
            self.setup.append(table.failed(f"opening {device}", error))

    def open_peer(self) -> bool:
        try:
            description, is_gpu = self.worker.call(self.busy.allow(LLAMA_LIMIT_SECONDS), "describe")
        except JobError as error:
            self.setup.append(table.failed("starting PyTorch", error))
            return False
        self.comparison.judges_speed = is_gpu and not self.options.small
        self.heading.append(f"The peer is {description}.")
        targets = f"The targets are at most {MOST_TIME}x its time, and at least {LEAST_SPEED}x its tokens a second."
        self.heading.append(targets if self.comparison.judges_speed else "Speed is shown, and not judged.")
        return True

    def run(self) -> None:
        shutil.unpack_archive(KIT / "programs.tar.gz", self.tree)
        count = self.options.jobs
        # The checks have a pool of their own, so that they do not wait behind the tests.
        with ThreadPoolExecutor(count) as testing, ThreadPoolExecutor(min(count, 3)) as checking:
            try:
                say("testing and checking")
                started = [checking.submit(self.open_device)]
                for package in self.packages:
                    shares = package.shares(self.patterns[package.name], self.busy)
                    shares.sort(key=lambda share: not share[1])  # the longest first
                    started += [testing.submit(package.run, *share, self.busy) for share in shares]
                compares = self.options.only != "tests" and self.open_peer()
                if compares:
                    self.comparison.make_and_check(checking, self.busy)
                wait(self.comparison.checks.values())
                for job in started:
                    job.result()
            except KeyboardInterrupt:
                self.busy.end = 0  # so that nothing more starts
                jobs.stop_all()
                raise
        if compares:
            say("timing")
            self.comparison.time_all(self.whole)

    def rows(self) -> list[Row]:
        of_tests = [row for package in self.packages for row in package.rows()]
        return [*self.setup, *of_tests, *(row for rows in self.comparison.rows.values() for row in rows)]


def main(options: argparse.Namespace, scratch: Path) -> bool:
    out = Path(os.environ.get("OUT") or tempfile.mkdtemp(prefix="skiff-gpu-logs-")).resolve()
    out.mkdir(parents=True, exist_ok=True)
    say(f"the logs and profiles go to {out}")
    prepare_environment(options.device, scratch)
    visit = Visit(options, scratch, out)
    try:
        visit.run()
    except KeyboardInterrupt:
        visit.setup.append(table.failed("the rest", "it was interrupted"))
    finally:
        visit.worker.stop()
        report = "\n".join([*visit.heading, "", table.markdown(visit.rows())])
        print(f"\n{report}\nIt took {time.monotonic() - START:.0f} s. The logs are in {out}.", flush=True)
        (out / "table.md").write_text(report + "\n", encoding="utf-8")
    return all(row.verdict in table.GOOD for row in visit.rows())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen = parse()
    try:
        with tempfile.TemporaryDirectory(prefix="skiff-gpu-") as temporary:
            sys.exit(0 if main(chosen, Path(temporary)) else 1)
    except OSError as error:
        sys.exit(f"run: {error}")
