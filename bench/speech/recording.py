"""Synthesises speech whose text is known: several voices, speeds and levels, with pauses and some noise."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy.signal import lfilter, resample_poly

from bench.speech.sentences import sentences
from bench.speech.wav import RATE, Samples, write_wav

# Each has its share of the paragraphs. The last is four times as slow to run.
VOICES = {
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx": 4,
    "en/en_US/john/medium/en_US-john-medium.onnx": 4,
    "en/en_GB/cori/high/en_GB-cori-high.onnx": 1,
}
# How far the noise is below the speech, in decibels.
NOISE_LEVELS = [60, 60, 30, 20, 12]


def load_voice(name: str) -> Any:
    model, config = (hf_hub_download("rhasspy/piper-voices", file) for file in (name, name + ".json"))
    return PiperVoice.load(model, config)


def speak(voice: Any, sentence: str, slowness: float) -> Samples:
    chunks = voice.synthesize(sentence, SynthesisConfig(length_scale=slowness))
    samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return np.asarray(resample_poly(samples, RATE, voice.config.sample_rate), np.float32)


def silence(seconds: float) -> Samples:
    return np.zeros(int(seconds * RATE), np.float32)


def paragraph(voice: Any, lines: list[str], generator: random.Random) -> Samples:
    slowness = generator.uniform(0.8, 1.2)
    parts = []
    for line in lines:
        parts += [speak(voice, line, slowness), silence(generator.uniform(0.05, 0.7))]
    parts.append(silence(generator.choice([0, 0.3, 0.8, 1.5, 4])))
    speech = np.concatenate(parts) * generator.uniform(0.15, 0.7)
    hiss = np.random.default_rng(generator.getrandbits(32)).standard_normal(len(speech))
    noise = lfilter([1], [1, -generator.choice([0, 0.9])], hiss)
    noise *= speech.std() / noise.std() / 10 ** (generator.choice(NOISE_LEVELS) / 20)
    return np.asarray(speech + noise, np.float32)


def recording(cache: Path, seconds: int) -> tuple[Path, Path]:
    """Returns a WAV file that is at least so long, and a file of its sentences."""
    sound, text = cache / f"speech-{seconds}.wav", cache / f"speech-{seconds}.txt"
    if sound.exists():
        return sound, text
    onnxruntime.set_seed(0)
    generator = random.Random(0)
    script = sentences(generator)
    voices = {name: load_voice(name) for name in VOICES}
    turns: list[str] = []
    spoken: list[str] = []
    parts: list[Samples] = []
    while sum(map(len, parts)) < seconds * RATE:
        turns = turns or generator.sample(list(VOICES), sum(VOICES.values()), counts=VOICES.values())
        lines = [next(script) for _ in range(generator.randint(2, 5))]
        parts.append(paragraph(voices[turns.pop()], lines, generator))
        spoken += lines
    cache.mkdir(parents=True, exist_ok=True)
    text.write_text("\n".join(spoken) + "\n")
    write_wav(sound, parts)
    return sound, text
