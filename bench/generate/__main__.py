"""Compare Skiff's text generation with that of llama.cpp, built for this processor."""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median

from bench import report
from bench.generate import models
from bench.generate.engines import LlamaCpp, Skiff

ROOT = Path(__file__).resolve().parents[2]
SPEEDS = ["prompt", "generation", "depth", "streams"]
WORKS = [*SPEEDS, "start", "wait", "drafts", "perplexity"]
# Skiff's low precision reads a checkpoint, and is held against llama.cpp's Q8_0.
WEIGHTS = ["Q8_0", "Q4_0", "Q4_K_M", "low"]


@dataclass(frozen=True)
class Match:
    name: str
    ours: Skiff
    theirs: list[LlamaCpp]  # one for each setting

    @property
    def size(self) -> int:
        return self.theirs[0].model.stat().st_size


def match(model: str, weights: str, folder: Path, threads: int) -> Match:
    file = models.gguf(model, "Q8_0" if weights == "low" else weights, folder)
    ours = Skiff(folder, file, threads)
    if weights == "low":
        ours = Skiff(folder, models.checkpoint(model, folder), threads, "low")
    return Match(f"{model}, {weights}", ours, [LlamaCpp(file, threads, flash) for flash in ("on", "off")])


def speed_row(m: Match, work: str, turns: int, bandwidth: float) -> list[str]:
    engines: list[Skiff | LlamaCpp] = [m.ours, *m.theirs]
    speeds: dict[Skiff | LlamaCpp, list[float]] = {engine: [] for engine in engines}
    for turn in range(turns):  # in turns, so that a slow spell falls on all alike
        for engine in engines[:: -1 if turn % 2 else 1]:
            speeds[engine].append(engine.speed(work))
    ours, theirs = median(speeds[m.ours]), max(median(speeds[engine]) for engine in m.theirs)
    share = f"{m.size * ours / bandwidth:.0%}" if work == "generation" else ""
    return [m.name, work, f"{ours:.1f}", f"{theirs:.1f}", report.times(ours / theirs), share]


def start_row(m: Match, turns: int) -> list[str]:
    starts = [(m.ours.start(), m.theirs[0].start()) for _ in range(turns)]
    ours, theirs = (median(pair[side].seconds for pair in starts) for side in (0, 1))
    peak = max(pair[0].peak_bytes for pair in starts)
    return [m.name, f"{ours:.2f}", f"{theirs:.2f}", report.times(ours / theirs), report.times(peak / m.size)]


def note(row: list[str]) -> list[str]:
    print(*row, sep="  ", file=sys.stderr)
    return row


def print_tables(matches: list[Match], works: list[str], turns: int) -> None:
    if speeds := [work for work in works if work in SPEEDS]:
        bandwidth = max(float(matches[0].ours.ask("bandwidth")) for _ in range(2))
        rows = [note(speed_row(m, work, turns, bandwidth)) for m in matches for work in speeds]
        header = ["model", "tokens a second", "Skiff", "llama.cpp", "ratio", f"of {bandwidth / 1e9:.0f} GB/s"]
        print(report.table(header, rows), end="\n\n")
    if "start" in works:
        header = ["model", "Skiff's first token, s", "llama.cpp's", "ratio", "Skiff's peak memory over the file"]
        print(report.table(header, [note(start_row(m, turns)) for m in matches]), end="\n\n")
    for m in matches:
        if "wait" in works:
            print(f"{m.name}: a short request waits at most {m.ours.ask('wait'):.2f} s beside four long ones.")
        if "drafts" in works and m.name.startswith("135m"):
            gains = {text: report.times(gain) for text, gain in m.ours.ask("drafts").items()}
            print(f"{m.name}: drafts give {gains['repeating']} on a repeated passage, and {gains['other']} on others.")


def print_perplexity(folder: Path, threads: int) -> None:
    text = folder / "reference.txt"
    text.write_text("\n".join(topics.values()), encoding="utf-8")
    trained = models.checkpoint("135m", folder)
    normal, low = (Skiff(folder, trained, threads, p).ask("perplexity", "-text", text) for p in ("normal", "low"))
    print(f"The perplexity of Python's language reference is {normal:.3f}, and {low:.3f} at low precision.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/generate/run", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=["135m", "1b"], default=["135m", "1b"])
    parser.add_argument("--weights", nargs="+", choices=[*WEIGHTS, "BF16"], default=WEIGHTS)
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3, help="how often each engine is timed")
    parser.add_argument("--folder", type=Path, default=ROOT / ".cache/generate", help="where the models are kept")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["go", "build", "-o", folder, "./bench/generate/speed", "./cmd/skiff"], cwd=ROOT, check=True)
    matches = [
        match(model, weights, folder, options.threads) for model in options.models for weights in options.weights
    ]
    print_tables(matches, options.only, options.turns)
    if "perplexity" in options.only:
        print_perplexity(folder, options.threads)


if __name__ == "__main__":
    main()
