"""Times one peer on one file, without the loading of the model. Settings are read once, so it is a process."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

from bench.speech.wav import RATE, Samples, read_wav

Transcribe = Callable[[Samples], str]


def faster_whisper(model: str, threads: int, compute_type: str, pipeline: str) -> Transcribe:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    whisper = WhisperModel(model, device="cpu", compute_type=compute_type, cpu_threads=threads)
    if pipeline == "batched":
        whisper = BatchedInferencePipeline(whisper)

    def transcribe(samples: Samples) -> str:
        segments, _ = whisper.transcribe(
            samples, language="en", beam_size=1, best_of=1, condition_on_previous_text=False, without_timestamps=False
        )
        return "".join(segment.text for segment in segments)

    return transcribe


def transformers(model: str, threads: int) -> Transcribe:
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    torch.set_num_threads(threads)
    torch.manual_seed(0)
    processor = WhisperProcessor.from_pretrained(model)
    whisper = WhisperForConditionalGeneration.from_pretrained(model, dtype=torch.float32)

    def transcribe(samples: Samples) -> str:
        inputs = processor(
            samples,
            sampling_rate=RATE,
            return_tensors="pt",
            truncation=False,
            padding="longest",
            return_attention_mask=True,
        )
        # These are its defaults for a long recording: greedy, with no second attempts.
        ids = whisper.generate(**inputs, language="en", return_timestamps=True, num_beams=1)
        return str(processor.batch_decode(ids, skip_special_tokens=True)[0])

    return transcribe


def main(peer: str, sound: str, model: str, threads: str, *settings: str) -> None:
    load = faster_whisper if peer == "faster-whisper" else transformers
    transcribe = load(model, int(threads), *settings)
    start = perf_counter()
    text = transcribe(read_wav(Path(sound)))
    json.dump({"text": text, "seconds": perf_counter() - start}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
