"""Compare how fast T5 generates in Skiff and in CTranslate2, with the same prompts and numbers of tokens."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from ctranslate2.converters import TransformersConverter
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from bench import report

ROOT = Path(__file__).resolve().parents[2]
SENTENCE = "translate English to German: The keeper of lighthouse {} climbed the stairs every night to light the lamp."
ARTICLE = "summarize: " + " ".join(
    f"In {1820 + 9 * i} the council voted to repair the tower, whose stairs a storm had cracked." for i in range(20)
)
# Each has its prompts, the tokens to write for each, and the beams.
JOBS = {
    "a sentence, 32 tokens": ([SENTENCE.format(1)], 32, 1),
    "an article, 64 tokens": ([ARTICLE], 64, 1),
    "a sentence, 32 tokens, 4 beams": ([SENTENCE.format(1)], 32, 4),
    "16 sentences, 32 tokens each": ([SENTENCE.format(i) for i in range(16)], 32, 1),
}
# CTranslate2's name for each of Skiff's precisions.
COMPUTE_TYPES = {"normal": "float32", "low": "int8"}
# Which of its libraries is the fastest depends on the processor, so each job takes the best of these.
PEER_SETTINGS = [
    {"CT2_USE_MKL": "0"},
    {"CT2_USE_MKL": "1"},
    {"CT2_USE_MKL": "1", "CT2_USE_EXPERIMENTAL_PACKED_GEMM": "1"},
]


def convert(model: str, cache: Path) -> Path:
    folder = cache / model.replace("/", "--")
    if not (folder / "model.bin").exists():
        TransformersConverter(model).convert(str(folder), force=True)
    return folder


def describe_jobs(model: str) -> str:
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    jobs = [
        {"prompts": prompts, "sources": [tokenizer.encode(p).tokens for p in prompts], "tokens": tokens, "beams": beams}
        for prompts, tokens, beams in JOBS.values()
    ]
    return json.dumps(jobs)


def least_seconds(command: list[str], jobs: str, settings: dict[str, str]) -> list[float]:
    done = subprocess.run(
        command, cwd=ROOT, input=jobs, env=os.environ | settings, text=True, stdout=subprocess.PIPE, check=True
    )
    return [min(times) for times in json.loads(done.stdout)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/seq2seq/run", description=__doc__)
    parser.add_argument("--model", default="google/flan-t5-small", help="a T5 on the hub")
    parser.add_argument("--precision", nargs="+", choices=COMPUTE_TYPES, default=list(COMPUTE_TYPES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=5, help="of each job; the fastest counts")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache/ctranslate2", help="for the converted models")
    parser.add_argument("--no-mkl", action="store_true", help="leave out MKL, whose int8 takes minutes on AMD")
    options = parser.parse_args()
    converted = convert(options.model, options.cache.resolve())
    jobs, threads, runs = describe_jobs(options.model), str(options.threads), str(options.runs)
    tried = [settings for settings in PEER_SETTINGS if not options.no_mkl or settings["CT2_USE_MKL"] == "0"]
    rows = []
    for precision in options.precision:
        flags = ["-threads", threads, "-runs", runs, "-precision", precision]
        ours = least_seconds(["go", "run", "./bench/seq2seq/speed", *flags, f"hf:{options.model}"], jobs, {})
        peer = [sys.executable, "-m", "bench.seq2seq.peer", str(converted), COMPUTE_TYPES[precision], threads, runs]
        theirs = [least_seconds(peer, jobs, settings) for settings in tried]
        for name, own, *others in zip(JOBS, ours, *theirs, strict=True):
            best = min(others)
            rows.append([name, COMPUTE_TYPES[precision], f"{1e3 * own:.0f}", f"{1e3 * best:.0f}", f"{own / best:.2f}×"])
    print(f"{options.model}, {threads} threads; {report.setting(['ctranslate2'])}\n")
    print(report.table(["job", "type", "Skiff, ms", "CTranslate2, ms", "ratio"], rows))


if __name__ == "__main__":
    main()
