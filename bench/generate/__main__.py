"""Prints prompt and generation speeds, and fails if Skiff is slower than llama.cpp at either weight width."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from typing import Any

from huggingface_hub import snapshot_download

from bench.generate.convert import convert, weights

ROOT = Path(__file__).resolve().parents[2]
PHASES = ("prompt", "generation")
PROMPT, NEW = 512, 128


def output(*command: object) -> Any:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
    return json.loads(done.stdout)


@dataclass
class Entry:
    name: str
    bits: int
    size: int  # the bytes of weights that a token reads
    command: list[object]
    rates: dict[str, list[float]] = field(default_factory=lambda: {phase: [] for phase in PHASES})

    def measure(self) -> None:
        result = output(*self.command)
        if isinstance(result, list):  # llama-bench's
            result = {"prompt" if test["n_prompt"] else "generation": test["samples_ts"] for test in result}
        for phase in PHASES:
            self.rates[phase] += result[phase]

    def rate(self, phase: str) -> float:
        return median(self.rates[phase])


def peers(checkpoint: Path, folder: Path, threads: int) -> list[Entry]:
    """Both of llama.cpp's 16-bit types, and each with its flash attention off and on."""
    entries = []
    for kind, bits in (("F16", 16), ("BF16", 16), ("Q8_0", 8)):
        path = folder / f"{checkpoint.name}-{kind}.gguf"
        if not path.exists():
            convert(checkpoint, kind, path)
        for flash in (0, 1):
            command: list[object] = [Path(os.environ["SKIFF_LLAMA_CPP"]) / "bin/llama-bench", "-m", path, "-o", "json"]
            command += ["-t", threads, "-p", PROMPT, "-n", NEW, "-r", 1, "-fa", flash]
            entries.append(Entry(f"llama.cpp, {kind}" + ", flash" * flash, bits, path.stat().st_size, command))
    return entries


def report(ours: list[Entry], theirs: list[Entry], bandwidth: float) -> bool:
    print(f"| engine | bits | prompt of {PROMPT}, tokens/s | {NEW} new, tokens/s | of {bandwidth / 1e9:.1f} GB/s |")
    print("|" + " --- |" * 5)
    for e in sorted(ours + theirs, key=lambda e: -e.bits):
        share = e.size * e.rate("generation") / bandwidth
        print(f"| {e.name} | {e.bits} | {e.rate('prompt'):.0f} | {e.rate('generation'):.1f} | {share:.0%} |")
    print()
    ahead = True
    for e in ours:
        ratios = [e.rate(phase) / max(p.rate(phase) for p in theirs if p.bits == e.bits) for phase in PHASES]
        print(f"At {e.bits} bits, over llama.cpp's best: prompt {ratios[0]:.2f}x, generation {ratios[1]:.2f}x.")
        ahead = ahead and min(ratios) >= 1
    return ahead


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/generate/run", description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a 16-bit Llama on the hub")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3, help="how often each engine is timed")
    parser.add_argument("--only", choices=["speed", "perplexity"])
    parser.add_argument("--text", type=Path, help="for the perplexity; by default Python's language reference")
    parser.add_argument("--folder", type=Path, default=ROOT / ".cache/generate", help="where GGUF files are kept")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = Path(snapshot_download(options.model, allow_patterns=["*.json", "model*.safetensors"]))
    subprocess.run(["go", "build", "-o", folder / "speed", "./bench/generate/speed"], cwd=ROOT, check=True)
    speed: list[object] = [folder / "speed", "-threads", options.threads]
    ahead = True
    if options.only != "perplexity":
        count = sum(array.size for array in weights(checkpoint).values())
        sizes = ["-prompt", PROMPT, "-generate", NEW]
        ours = [
            Entry(f"Skiff, {level}", bits, count * bits // 8, [*speed, *sizes, "-precision", level, checkpoint])
            for level, bits in (("normal", 16), ("low", 8))
        ]
        theirs = peers(checkpoint, folder, options.threads)
        bandwidth = 0.0
        for _ in range(options.turns):  # in turns, so that a slow spell falls on all alike
            bandwidth = max(bandwidth, output(*speed, "-bandwidth"))
            for entry in sorted(ours + theirs, key=lambda e: e.bits):
                entry.measure()
        ahead = report(ours, theirs, bandwidth)
    if options.only != "speed":
        text = options.text or folder / "reference.txt"
        if not options.text:
            text.write_text("\n".join(topics.values()), encoding="utf-8")
        normal, low = (output(*speed, "-precision", p, "-perplexity", text, checkpoint) for p in ("normal", "low"))
        print(f"Perplexity: {normal:.3f} at normal precision, {low:.3f} at low ({low / normal - 1:+.2%}).")
    return int(not ahead)


if __name__ == "__main__":
    sys.exit(main())
