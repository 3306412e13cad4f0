"""Compare task.Embedder with ONNX Runtime on texts of unequal length."""

import json
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import peers, report
from bench.agreement import TOLERANCE, relative_error
from bench.inputs import Arrays
from bench.skiff import output_of

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LENGTHS = range(8, 257, 8)  # in tokens, with [CLS] and [SEP]
BATCH_SIZES = (1, 2, 4, 8, 16)
ROUNDS = 3
SETTLE_SECONDS = 0.2  # for ONNX Runtime's threads to stop spinning before Skiff's turn


@dataclass
class Comparison:
    threads: int
    error: float = 0
    skiff_ms: list[float] = field(default_factory=list)
    onnxruntime_ms: dict[int, list[float]] = field(default_factory=dict)  # by batch size

    @property
    def agrees(self) -> bool:
        return self.error <= TOLERANCE


def download(file: str) -> Path:
    from huggingface_hub import hf_hub_download  # slow to import, and only this mode needs it

    return Path(hf_hub_download(REPOSITORY, file))


def make_texts() -> tuple[list[str], list[list[int]]]:
    """Return texts in a shuffled order, and their ids. Each word is one token."""
    vocabulary = json.loads(download("tokenizer.json").read_text(encoding="utf-8"))["model"]["vocab"]
    words = sorted(word for word in vocabulary if word.isascii() and word.isalpha() and word.islower())
    rng = np.random.default_rng(1)
    texts = [[words[i] for i in rng.integers(len(words), size=n - 2)] for n in rng.permutation(np.array(LENGTHS))]
    return list(map(" ".join, texts)), [[vocabulary[token] for token in ("[CLS]", *text, "[SEP]")] for text in texts]


def padded(rows: list[list[int]]) -> Arrays:
    longest = max(map(len, rows))
    ids = np.array([row + [0] * (longest - len(row)) for row in rows], np.int64)
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def unit_means(peer: peers.Peer, batch: Arrays) -> NDArray[Any]:
    sums = (peer.run(batch)["last_hidden_state"] * batch["attention_mask"][..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def time_ms(peer: peers.Peer, batches: list[Arrays]) -> float:
    start = time.perf_counter()
    for batch in batches:
        peer.run(batch)
    return (time.perf_counter() - start) * 1e3


def measure(program: Path, folder: Path, threads: int, rounds: int | None) -> Comparison:
    print(f"embedding on {threads}", file=sys.stderr)
    texts, ids = make_texts()
    texts_path = folder / "texts.json"
    texts_path.write_text(json.dumps(texts), encoding="utf-8")
    peer = peers.find(peers.BASELINE)(download("onnx/model.onnx"), threads)
    want = unit_means(peer, padded(ids))

    ids.sort(key=len, reverse=True)
    plans = {n: [padded(ids[i : i + n]) for i in range(0, len(ids), n)] for n in (*BATCH_SIZES, len(ids))}
    for batches in plans.values():
        time_ms(peer, batches)  # ONNX Runtime plans its memory for each new shape
    result = Comparison(threads, onnxruntime_ms={size: [] for size in plans})
    for _ in range(rounds or ROUNDS):
        time.sleep(SETTLE_SECONDS)
        ours = json.loads(output_of(program, texts_path, threads, 1))
        result.skiff_ms += ours["ms"]
        result.error = max(result.error, relative_error({"vectors": np.array(ours["vectors"])}, {"vectors": want}))
        for size, batches in plans.items():
            result.onnxruntime_ms[size].append(time_ms(peer, batches))
    return result


def row(comparison: Comparison) -> list[str]:
    ours = median(comparison.skiff_ms)
    theirs = {size: median(times) for size, times in comparison.onnxruntime_ms.items()}
    best = min(BATCH_SIZES, key=theirs.__getitem__)
    cells = [str(comparison.threads), report.milliseconds(ours)]
    if not comparison.agrees:
        cells[-1] += f" (off by {comparison.error:.1e})"
    for ms in theirs[len(LENGTHS)], theirs[best]:
        cells += [report.milliseconds(ms), report.times(ours / ms if comparison.agrees else None)]
    return [*cells, str(best)]


def markdown(comparisons: list[Comparison]) -> str:
    header = ["threads", "Skiff", "ONNX Runtime, padded", "ratio", "ONNX Runtime, sorted", "ratio", "its batch size"]
    title = f"Median milliseconds to embed {len(LENGTHS)} texts of {LENGTHS[0]} to {LENGTHS[-1]} tokens with MiniLM."
    return f"{title}\n\n{report.table(header, map(row, comparisons))}"
