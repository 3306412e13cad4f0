"""Compare a step of fine-tuning in Skiff and in PyTorch, on the same batches, each in a fresh process."""

import argparse
import json
import random
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from bench import report
from bench.skiff import output_of
from bench.training import MIB, turn

MINILM, SMOLLM = "sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Job:
    title: str
    model: str
    batch: int
    # The median lengths of a text; of a query and its positive; or of a prompt and its answer.
    lengths: tuple[int, ...]
    steps: int


JOBS = {
    "classifier": Job("MiniLM as a classifier", MINILM, 32, (32,), 9),
    "embedder": Job("MiniLM as an embedder", MINILM, 32, (12, 56), 6),
    "chat": Job("SmolLM2-135M with LoRA", SMOLLM, 4, (56, 48), 5),
}


def make_rows(job: Job) -> list[list[list[int]]]:
    """Return ids at random, in texts whose lengths are log-normal, as those of real ones are."""
    draw = random.Random(1)

    def text(median: int) -> list[int]:
        length = min(max(round(median * draw.lognormvariate(0, 0.5)), 4), 256)
        return [draw.randrange(1000, 30000) for _ in range(length)]

    return [[text(median) for median in job.lengths] for _ in range(job.batch * job.steps)]


def compare(name: str, program: Path, threads: int) -> list[str]:
    job, file = JOBS[name], program.with_name("job.json")
    rows = make_rows(job)
    request: dict[str, Any] = {"job": name, "model": job.model, "batch": job.batch, "threads": threads, "rows": rows}
    file.write_text(json.dumps(request))
    ours = turn(program, file)
    file.write_text(json.dumps(request | {"batches": ours["batches"]}))
    theirs = turn(sys.executable, "-m", "bench.tuning.peer", file)
    # The first step compiles, or fills the optimizer's state.
    own, best = mean(ours["seconds"][1:]), min(mean(seconds[1:]) for seconds in theirs["seconds"])
    tokens = sum(len(text) for row in rows for text in row) / job.steps
    times = [f"{1e3 * own:.0f}", f"{1e3 * best:.0f}", report.times(own / best)]
    return [job.title, f"{tokens:.0f}", *times, str(ours["peak"] // MIB), str(theirs["least_peak"] // MIB)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/tuning/run", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "steps"
        output_of("go", "build", "-o", program, "./bench/tuning/steps")
        rows = [compare(name, program, options.threads) for name in options.jobs]
    print(f"{options.threads} threads; {report.setting(['torch', 'transformers', 'peft'])}\n")
    print(report.table(["job", "tokens", "Skiff, ms", "PyTorch, ms", "ratio", "Skiff, MiB", "PyTorch, MiB"], rows))


if __name__ == "__main__":
    main()
