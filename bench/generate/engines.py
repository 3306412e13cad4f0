"""One measure of each engine. Speeds are in tokens a second."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.generate.models import LLAMA_CPP, quietly

PROMPT, NEW, DEPTH, STREAMS, STREAM_PROMPT = 512, 128, 4000, 16, 16
OPENING = "The history of the lighthouse begins"


@dataclass(frozen=True)
class Start:
    """A fresh process, from its launch to its end after one token."""

    seconds: float
    peak_bytes: int


def start(*command: object) -> Start:
    begun = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen([str(word) for word in command], stdin=quiet, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return Start(time.perf_counter() - begun, usage.ru_maxrss * 1024)


@dataclass(frozen=True)
class Skiff:
    folder: Path  # of the programs
    model: Path
    threads: int
    precision: str = "normal"

    def ask(self, measure: str, *flags: object) -> Any:
        settings = ["-threads", self.threads, "-precision", self.precision, "-prompt", PROMPT, "-generate", NEW]
        return json.loads(quietly(self.folder / "speed", *settings, *flags, measure, self.model))

    def speed(self, work: str) -> float:
        if work == "depth":
            return float(self.ask("generation", "-depth", DEPTH))
        return float(self.ask(work, "-streams", STREAMS))

    def start(self) -> Start:
        settings = ["--threads", self.threads, "--precision", self.precision, "--max-tokens", 1]
        return start(self.folder / "skiff", "generate", "--model", self.model, *settings, "--raw", OPENING)


@dataclass(frozen=True)
class LlamaCpp:
    model: Path
    threads: int
    flash: str  # "on" or "off"

    def command(self, tool: str) -> list[object]:
        return [LLAMA_CPP / "bin" / tool, "-m", self.model, "-t", self.threads, "-fa", self.flash]

    def speed(self, work: str) -> float:
        if work == "streams":
            sizes = ["-c", 4096, "-npp", STREAM_PROMPT, "-ntg", NEW, "-npl", STREAMS]
            line = quietly(*self.command("llama-batched-bench"), *sizes, "--output-format", "jsonl").strip()
            return STREAMS * NEW / float(json.loads(line.splitlines()[-1])["t"])
        prompt, new, depth = {"prompt": (PROMPT, 0, 0), "generation": (0, NEW, 0), "depth": (0, NEW, DEPTH)}[work]
        sizes = ["-p", prompt, "-n", new, "-d", depth, "-r", 1]
        return float(json.loads(quietly(*self.command("llama-bench"), *sizes, "-o", "json"))[0]["avg_ts"])

    def start(self) -> Start:
        return start(*self.command("llama-completion"), "-c", 512, "-n", 1, "-no-cnv", "--no-warmup", "-p", OPENING)
