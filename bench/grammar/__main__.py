"""Compare the speed of Skiff's masks with llguidance's, on the same schemas, tokens and vocabulary."""

import argparse
import json
import os
import subprocess
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median, quantiles
from time import perf_counter_ns
from typing import Any

import numpy as np
from llguidance import LLMatcher, LLTokenizer

from bench import report
from bench.grammar.cases import CASES

ROOT = Path(__file__).resolve().parents[2]
LLAMA_CPP = Path(os.environ.get("SKIFF_LLAMA_CPP", ROOT / ".cache/llama.cpp"))
# How Qwen splits words. llguidance encodes the bytes that a schema forces.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@dataclass(frozen=True)
class Timing:
    """Nanoseconds to compile a schema, and to make each mask and accept its token."""

    ready: int
    tokens: list[int]


def time_skiff(tokenizer: Path) -> Any:
    cases = json.dumps([{"schema": case.schema, "answer": case.answer} for case in CASES])
    command = ["go", "run", "./bench/grammar/masks", str(tokenizer.resolve())]
    return json.loads(
        subprocess.run(command, cwd=ROOT, input=cases, text=True, stdout=subprocess.PIPE, check=True).stdout
    )


def peer_tokenizer(tokens: list[str | None]) -> LLTokenizer:
    ranks = {b64decode(token): rank for rank, token in enumerate(tokens) if token}
    end = len(tokens)
    tokenizer: LLTokenizer = LLTokenizer.from_tiktoken(  # type: ignore[attr-defined]
        encoder=ranks, special_tokens={"<|end|>": end}, pattern=WORDS, eos_token=end
    )
    return tokenizer


def time_peer(tokenizer: LLTokenizer, schema: str, ids: list[int]) -> Timing:
    mask = np.zeros((tokenizer.vocab_size + 31) // 32, np.uint32)
    address, size = mask.ctypes.data, mask.nbytes
    start = perf_counter_ns()
    matcher = LLMatcher(tokenizer, LLMatcher.grammar_from_json_schema(schema))
    timing = Timing(perf_counter_ns() - start, [])
    for token in ids:
        start = perf_counter_ns()
        matcher.unsafe_compute_mask_ptr(address, size)
        is_accepted = matcher.consume_token(token)
        timing.tokens.append(perf_counter_ns() - start)
        if not is_accepted:
            raise SystemExit(f"llguidance refuses a token: {matcher.get_error()}")
    return timing


def row(name: str, engines: list[list[Timing]]) -> list[str]:
    """Take the timings of Skiff's first use, of its second, and of the peer."""
    times = [[time / 1e3 for timing in timings for time in timing.tokens] for timings in engines]
    ready = [median(timing.ready for timing in timings) / 1e6 for timings in (engines[0], engines[2])]
    masks = [
        f"{median(each):.0f} / {mean(each):.0f} / {quantiles(each, n=100, method='inclusive')[-1]:.0f}"
        for each in times
    ]
    return [name, *masks, *map(report.milliseconds, ready)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/grammar/run", description=__doc__)
    default = LLAMA_CPP / "source/models/ggml-vocab-qwen2.gguf"
    parser.add_argument("--tokenizer", type=Path, default=default, help="a byte-level tokenizer.json or GGUF file")
    path = parser.parse_args().tokenizer
    if not path.exists():
        parser.error(f"{path} is missing: give --tokenizer, or let bench/generate/run fetch llama.cpp's source")

    ours = time_skiff(path)
    tokenizer = peer_tokenizer(ours["tokens"])
    first, second = ([Timing(**result[use]) for result in ours["cases"]] for use in ("first", "second"))
    peer = [time_peer(tokenizer, case.schema, result["ids"]) for case, result in zip(CASES, ours["cases"], strict=True)]
    rows = [row(case.name, [[first[i]], [second[i]], [peer[i]]]) for i, case in enumerate(CASES)]
    rows.append(row("all", [first, second, peer]))
    print(f"Skiff arranges the {len(ours['tokens']):,} tokens in {ours['vocabulary'] / 1e6:.0f} ms.")
    print(f"The median / mean / 99th percentile of {sum(len(timing.tokens) for timing in peer)} masks, in µs:\n")
    print(
        report.table(["schema", "Skiff, first use", "Skiff, second", "llguidance", "ready, ms", "llguidance's"], rows)
    )


if __name__ == "__main__":
    main()
