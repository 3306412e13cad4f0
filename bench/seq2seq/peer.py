"""Times CTranslate2 on the jobs that it reads as JSON. It is a process of its own, since settings are read once."""

import json
import sys
from time import perf_counter
from typing import Any

import ctranslate2


def time_job(translator: Any, job: dict[str, Any]) -> float:
    sources, tokens = job["sources"], job["tokens"]
    start = perf_counter()
    results = translator.translate_batch(
        sources,
        beam_size=job["beams"],
        min_decoding_length=tokens,
        max_decoding_length=tokens,
        max_batch_size=-(-len(sources) // translator.num_translators),
    )
    seconds = perf_counter() - start
    assert all(len(result.hypotheses[0]) == tokens for result in results)
    return seconds


def main(model: str, compute_type: str, threads: int, runs: int) -> None:
    jobs = json.load(sys.stdin)
    seconds: list[list[float]] = [[] for _ in jobs]
    # Several texts may go faster with a translator on each core than with all the cores on one batch.
    for translators in sorted({1, threads}):
        translator = ctranslate2.Translator(
            model, compute_type=compute_type, inter_threads=translators, intra_threads=threads // translators
        )
        for job, times in zip(jobs, seconds, strict=True):
            if len(job["sources"]) >= translators:
                times += [time_job(translator, job) for _ in range(runs)]
    json.dump(seconds, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
