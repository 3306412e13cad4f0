"""Compare the time and the word error rate of Whisper in Skiff and in its peers, on synthesised speech."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import jiwer
import numpy as np
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

from bench import report
from bench.speech.engines import LIBRARIES, ROOT, Engines, Way
from bench.speech.recording import recording
from bench.speech.wav import RATE, read_wav, write_wav

WAYS: dict[str, Callable[[Engines, str], Iterator[Way]]] = {
    "skiff": Engines.skiff,
    "faster-whisper": Engines.faster_whisper,
    "whisper.cpp": Engines.whisper_cpp,
    "transformers": Engines.transformers,
}
# A child's peak starts from the size of its parent, so a small process starts it.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def compare(engines: Engines, options: argparse.Namespace, sound: Path, script: str) -> None:
    normalise = EnglishTextNormalizer(json.loads((engines.checkpoint / "normalizer.json").read_text()))
    rows = []
    for precision in options.precision:
        times: dict[str, list[float]] = {engine: [] for engine in WAYS}
        for engine in options.engines:
            is_timed = engine != "transformers"
            for way in WAYS[engine](engines, precision):
                results = [way.transcribe(sound) for _ in range(options.runs if is_timed else 1)]
                best = min(results, key=lambda result: result.seconds)
                times[engine].append(best.seconds)
                errors = jiwer.wer(normalise(script), normalise(best.text))
                rows.append([way.name, f"{best.seconds:.2f}" if is_timed else "-", f"{errors:.2%}"])
                print(*rows[-1], sep="\t", file=sys.stderr)
        peers = times["faster-whisper"] + times["whisper.cpp"]
        if times["skiff"] and peers:
            rows.append([f"Skiff over the fastest peer, {precision}", report.times(times["skiff"][0] / min(peers)), ""])
    print(report.table(["engine", "seconds", "word error rate"], rows), end="\n\n")


def measure_memory(engines: Engines, options: argparse.Namespace, sound: Path) -> None:
    rows = []
    repeated = engines.cache / "repeated.wav"
    for minutes in options.minutes:
        write_wav(repeated, [np.resize(read_wav(sound), minutes * 60 * RATE)])
        for precision in options.precision:
            command = [sys.executable, "-S", "-c", PEAK, *engines.skiff_command(precision, repeated)]
            peak = int(subprocess.check_output(command))
            unit = 2**20 if sys.platform == "darwin" else 2**10
            rows.append([f"{minutes} minutes, {precision}", f"{peak / unit:.0f}"])
    repeated.unlink()
    print(report.table(["Skiff on", "peak memory, MiB"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/speech/run", description=__doc__)
    parser.add_argument("--model", default="openai/whisper-base", help="a multilingual Whisper on the hub")
    parser.add_argument("--parts", nargs="+", choices=["time", "memory"], default=["time", "memory"])
    parser.add_argument("--engines", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--precision", nargs="+", choices=["normal", "low"], default=["normal", "low"])
    parser.add_argument(
        "--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES), help="MKL's int8 takes very long on AMD"
    )
    parser.add_argument("--seconds", type=int, default=600, help="of speech, at least")
    parser.add_argument("--minutes", type=int, nargs="+", default=[5, 60], help="of sound, for the memory")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=1, help="of each engine; the fastest counts")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache/speech", help="for the speech and the peers")
    options = parser.parse_args()
    engines = Engines(options.model, options.threads, options.cache.resolve(), options.libraries)
    sound, script = recording(engines.cache, options.seconds)
    length = len(read_wav(sound)) / RATE
    setting = report.setting(["faster-whisper", "ctranslate2", "transformers"])
    print(f"{options.model}, {length:.0f} s of speech, {options.threads} threads; {setting}\n")
    if "time" in options.parts:
        compare(engines, options, sound, script.read_text())
    if "memory" in options.parts:
        measure_memory(engines, options, sound)


if __name__ == "__main__":
    main()
