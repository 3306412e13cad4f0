"""Compare Skiff's results and times with PyTorch's."""

import re
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench.agreement import TOLERANCE, relative_error
from bench.gpu import jobs
from bench.gpu.cases import LLAMA_FILES, STEPS, Sizes
from bench.gpu.jobs import Deadline, JobError, Log, Worker
from bench.gpu.table import Row, failed
from bench.inputs import Arrays

LIMIT_SECONDS, LLAMA_LIMIT_SECONDS = 60, 90
MOST_TIME, LEAST_SPEED = 1.0, 2.0
# Where Skiff rounds to 16 bits, its error may be so many times that of PyTorch in the same type.
ROUNDING_MARGIN = 2
# Each of Skiff's precisions meets these modes of PyTorch.
MODES = {"normal": ("float32", "defaults"), "low": ("float16",)}


@dataclass(frozen=True)
class Agreement:
    error: float
    limit: float

    def row(self, part: str) -> Row:
        return Row(part, "ok" if self.error <= self.limit else "WRONG", error=f"{self.error:.0e} / {self.limit:.0e}")


@dataclass
class Comparison:
    sizes: Sizes
    device: str
    tree: Path  # of the programs
    folder: Path  # of the models
    worker: Worker
    log: Log
    profiles: Log
    judges_speed: bool = False

    def __post_init__(self) -> None:
        self.unmade: dict[str, str] = {}
        self.checks: dict[tuple[Any, ...], Future[Any]] = {}
        self.rows: dict[tuple[Any, ...], list[Row]] = {}
        self.llama_times: tuple[float, float] | None = None

    def arrays(self, name: str) -> Arrays:
        return dict(np.load(self.folder / name))

    def cases(self, name: str) -> list[tuple[str, int, str]]:
        model = self.sizes.networks[name]
        precisions = list(MODES) if model.timed else ["normal"]
        return [(name, batch, precision) for batch in model.batches for precision in precisions]

    def make_and_check(self, pool: Executor, deadline: Deadline) -> None:
        """Make each model, and leave Skiff's runs of it to the pool. Those also compile its kernels."""
        networks = self.sizes.networks
        timed = [name for name in networks if networks[name].timed]
        for name in [*timed, *LLAMA_FILES, *(name for name in networks if name not in timed)]:
            request = {"bfloat16": ["make_llama"], "Q4_0": ["make_gguf"]}.get(name, ["make_network", name])
            try:
                self.worker.call(deadline.allow(LLAMA_LIMIT_SECONDS), *request)
            except JobError as error:
                self.unmade[name] = f"the model was not made: {error}"
            if name in LLAMA_FILES:
                self.checks[name,] = pool.submit(self.check_llama, name, deadline)
                continue
            for case in self.cases(name):
                self.checks[case] = pool.submit(self.check_network, *case, deadline)

    def skiff(self, verb: str, name: str, batch: int, precision: str) -> list[object]:
        if name in self.unmade:
            raise JobError(self.unmade[name])
        flags = ["-i", self.folder / f"{name}-{batch}.in.npz", "--device", self.device, "--precision", precision]
        return [self.tree / "skiff", verb, self.folder / name, *flags]

    def decoder(self, verb: str, kind: str) -> list[object]:
        if kind in self.unmade:
            raise JobError(self.unmade[kind])
        return [self.tree / "decoder", verb, self.device, self.folder / LLAMA_FILES[kind], self.folder / "ids.npy"]

    def check_network(self, name: str, batch: int, precision: str, deadline: Deadline) -> Agreement:
        got = f"{name}-{batch}.{precision}.npz"
        line = [*self.skiff("run", name, batch, precision), "-o", self.folder / got]
        jobs.run(line, self.log, deadline.allow(LIMIT_SECONDS))
        want, limit = self.arrays(f"{name}-{batch}.float32.npz"), TOLERANCE
        if precision == "low":
            limit = rounding_limit(self.arrays(f"{name}-{batch}.float16.npz"), want)
        return Agreement(relative_error(self.arrays(got), want), limit)

    def check_llama(self, kind: str, deadline: Deadline) -> tuple[Agreement, Agreement]:
        """Check single steps, and then the rest of the prompt at once."""
        path = self.folder / f"{kind}.npy"
        line = [*self.decoder("logits", kind), *STEPS, self.sizes.llama.length, path]
        jobs.run(line, self.log, deadline.allow(LLAMA_LIMIT_SECONDS))
        logits, want = np.load(path), self.arrays(f"{kind}.float32.npz")
        of_steps = relative_error({"steps": logits[:-1]}, {"steps": want["steps"]})
        of_prompt = relative_error({"prompt": logits[-1:]}, {"prompt": want["prompt"]})
        return Agreement(of_steps, TOLERANCE), Agreement(of_prompt, TOLERANCE)

    def time_all(self, deadline: Deadline) -> None:
        """Time one thing at a time, and last those that matter least, in case the time runs out."""
        cases = [case for name in self.sizes.networks for case in self.cases(name)]
        steps: dict[tuple[Any, ...], Callable[[Deadline], list[Row]]] = {}
        for case in cases:
            steps[case] = partial(self.network_rows, *case)
        for kind in LLAMA_FILES:
            steps[kind,] = partial(self.llama_rows, kind)
        self.rows = {key: [] for key in steps}
        for key in sorted(steps, key=lambda key: "low" in key or "Q4_0" in key):
            self.rows[key] = steps[key](deadline)

    def network_rows(self, name: str, batch: int, precision: str, deadline: Deadline) -> list[Row]:
        model = self.sizes.networks[name]
        part = f"{model.title}, batch {batch}, {precision}"
        try:
            checked = self.checks[name, batch, precision].result().row(part)
        except Exception as error:
            return [failed(part, error)]
        if not model.timed:
            return [checked]

        runs = ["--runs", self.sizes.runs] if self.sizes.runs else []
        try:
            line = [*self.skiff("bench", name, batch, precision), "--profile", *runs]
            report = jobs.run(line, self.profiles, deadline.allow(LIMIT_SECONDS))
            ours = median_in(r"median ([\d.]+) ms", report)
        except JobError as error:
            return [checked, failed(f"{part}, timing", error)]
        rows = []
        for mode in MODES[precision]:
            row = replace(checked, part=f"{part} / {mode}", skiff=f"{ours:.2f} ms")
            try:
                theirs = self.worker.call(deadline.allow(LIMIT_SECONDS), "time_network", name, batch, mode)
                rows.append(self.judged(row, f"{theirs:.2f} ms", ours / theirs, ours <= MOST_TIME * theirs))
            except JobError as error:
                rows.append(without_peer(row, error))
        return rows

    def llama_rows(self, kind: str, deadline: Deadline) -> list[Row]:
        part = f"{self.sizes.llama.title}, {kind}"
        try:
            of_steps, of_prompt = self.checks[kind,].result()
        except Exception as error:
            return [failed(part, error)]
        steps, prompt = of_steps.row(f"{part}, generation"), of_prompt.row(f"{part}, first token")
        try:
            line = [*self.decoder("speed", kind), self.sizes.new_tokens, self.sizes.rounds]
            report = jobs.run(line, self.profiles, deadline.allow(LLAMA_LIMIT_SECONDS))
            first, rate = median_in(r"after ([\d.]+) ms", report), median_in(r"([\d.]+) tokens/s", report)
        except JobError as error:
            return [steps, prompt, failed(f"{part}, timing", error)]
        steps, prompt = replace(steps, skiff=f"{rate:.1f} tokens/s"), replace(prompt, skiff=f"{first:.1f} ms")
        try:
            self.llama_times = self.llama_times or self.worker.call(deadline.allow(LLAMA_LIMIT_SECONDS), "time_llama")
        except JobError as error:
            return [without_peer(steps, error), without_peer(prompt, error)]
        their_first, their_rate = self.llama_times
        return [
            self.judged(steps, f"{their_rate:.1f} tokens/s", rate / their_rate, rate >= LEAST_SPEED * their_rate),
            replace(prompt, pytorch=f"{their_first:.1f} ms", ratio=f"{first / their_first:.2f}x"),
        ]

    def judged(self, row: Row, theirs: str, ratio: float, is_met: bool) -> Row:
        row = replace(row, pytorch=theirs, ratio=f"{ratio:.2f}x")
        if row.verdict == "ok" and self.judges_speed:
            return replace(row, verdict="met" if is_met else "SLOW")
        return row


def without_peer(row: Row, error: JobError) -> Row:
    return replace(row, verdict="FAILED" if row.verdict == "ok" else row.verdict, note=failed("", error).note)


def rounding_limit(rounded: Arrays, want: Arrays) -> float:
    error = relative_error(rounded, want)
    if not np.isfinite(error):
        raise JobError("PyTorch overflows in 16 bits, so there is no limit to judge by")
    return ROUNDING_MARGIN * error


def median_in(pattern: str, report: str) -> float:
    figures = re.findall(pattern, report)
    if not figures:
        raise JobError(f"the report has nothing like {pattern}")
    return median(map(float, figures))
