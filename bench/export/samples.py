"""Lifelike inputs: photographs from scikit-learn's package, speech from the Piper voice, and text."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image

from bench import inputs, store, suite
from bench.export import blocks, published
from bench.inputs import Arrays

WHISPER, T5 = "openai/whisper-tiny", "google-t5/t5-small"
MPNET, MODERNBERT = "sentence-transformers/all-mpnet-base-v2", "answerdotai/ModernBERT-base"
PHOTOS = ("china.jpg", "flower.jpg")
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
VOICE_HERTZ, SPEECH_HERTZ = 22050, 16000

ENGLISH = "The small boat left the harbour at dawn, and came back with the evening tide."
PHONEMES = "ðə smˈɔːl bˈoʊt lˈɛft ðə hˈɑːɹbɚɹ æt dˈɔːn, ænd kˈeɪm bˈæk wɪð ðɪ ˈiːvnɪŋ tˈaɪd."
GERMAN = "Das kleine Boot verließ den Hafen im Morgengrauen und kam mit der Abendflut zurück."


def tokenizer(repository: str) -> Any:
    from transformers import AutoTokenizer  # slow to import, and few models need it

    return AutoTokenizer.from_pretrained(repository)


def output_of(name: str) -> NDArray[Any]:
    """Return ONNX Runtime's first output for the model's first case."""
    model = suite.named(name)
    return next(iter(store.load(store.want_path(model, model.cases[0])).values()))


def crop(name: str, height: int, width: int, top: int, left: int) -> NDArray[np.float32]:
    with files("sklearn").joinpath("datasets", "images", name).open("rb") as file:
        pixels = np.asarray(Image.open(file))[top : top + height, left : left + width]
    scaled = (pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], np.float32)


def photo(input_name: str, height: int, width: int) -> Arrays:
    """Return the middle of a photograph of 427×640 pixels."""
    return {input_name: crop(PHOTOS[0], height, width, (427 - height) // 2, (640 - width) // 2)}


def stretched_photo(height: int, width: int) -> Arrays:
    """Return all of that photograph at another size, as a detector takes it."""
    pixels = photo("pixel_values", 427, 640)["pixel_values"][0]
    planes = [Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR) for plane in pixels]
    return {"pixel_values": np.stack([np.asarray(plane) for plane in planes])[None]}


def block_inputs(name: str, *lengths: int) -> Arrays:
    return blocks.inputs(store.onnx_path(suite.named(name)), inputs.sentences(*lengths))


def phonemes(words: int | None = None) -> Arrays:
    config = Path(hf_hub_download(published.VOICES, f"{published.VOICE}.json"))
    table = json.loads(config.read_text(encoding="utf-8"))["phoneme_id_map"]
    # A voice is trained with a blank after the start and after each phoneme.
    symbols = "_".join(["^", *" ".join(PHONEMES.split()[:words]), "$"])
    ids = np.array([[table[symbol][0] for symbol in symbols]], np.int64)
    noise, pace, duration_noise = 0, 1, 0
    return {
        "input": ids,
        "input_lengths": np.array([ids.shape[1]], np.int64),
        "scales": np.array([noise, pace, duration_noise], np.float32),
    }


def speech() -> NDArray[np.float32]:
    """Return the voice's sentence, resampled by cutting its spectrum."""
    sound = output_of("piper").ravel()
    length = len(sound) * SPEECH_HERTZ // VOICE_HERTZ
    return np.fft.irfft(np.fft.rfft(sound), length).astype(np.float32) * np.float32(length / len(sound))


def waveform(seconds: int) -> Arrays:
    sound = np.resize(speech(), (1, seconds * SPEECH_HERTZ))
    return {"input_values": (sound - sound.mean()) / sound.std()}


def spectrogram() -> Arrays:
    from transformers import WhisperFeatureExtractor

    features = WhisperFeatureExtractor()(speech(), sampling_rate=SPEECH_HERTZ, return_tensors="np")
    return {"input_features": features["input_features"]}


def transcript(length: int) -> Arrays:
    text = f"<|startoftranscript|><|en|><|transcribe|><|notimestamps|> {ENGLISH}"
    ids = tokenizer(WHISPER).encode(text, add_special_tokens=False)[:length]
    return {"input_ids": np.array([ids], np.int64), "encoder_hidden_states": output_of("whisper-tiny-encoder")}


def translation_requests(rows: int) -> Arrays:
    """Each row is shorter than the last, and is padded."""
    texts = [f"translate English to German: {ENGLISH[: len(ENGLISH) // (row + 1)]}" for row in range(rows)]
    batch = tokenizer(T5)(texts, padding=True, return_tensors="np")
    return {name: batch[name].astype(np.int64) for name in ("input_ids", "attention_mask")}


def translation(length: int) -> Arrays:
    ids = tokenizer(T5).encode(f"<pad>{GERMAN}")[:length]
    states = output_of("t5-small-encoder")
    return {
        "input_ids": np.array([ids], np.int64),
        "encoder_hidden_states": states,
        "encoder_attention_mask": np.ones(states.shape[:2], np.int64),
    }


def vad_chunks(rows: int, hertz: int) -> Arrays:
    """Return 32 ms of speech for each row, after 4 ms of context, with the state that a recording starts from."""
    width = hertz * 36 // 1000
    sound = speech()[SPEECH_HERTZ // 2 :: SPEECH_HERTZ // hertz]
    return {
        "input": sound[: rows * width].reshape(rows, width),
        "state": np.zeros((2, rows, 128), np.float32),
        "sr": np.array(hertz, np.int64),
    }


def file_ends(*names: str) -> Arrays:
    """Return the first and last 1,024 bytes of some of the project's files."""
    contents = [(store.REPOSITORY / name).read_bytes().strip() for name in names]
    return {"bytes": np.array([list(data[:1024] + data[-1024:]) for data in contents], np.int32)}


def prose(model: str, *lengths: int) -> Arrays:
    """Return passages of the licence. On random tokens, ModernBERT magnifies float32's rounding past 1e-4."""
    words = (store.REPOSITORY / "LICENSE").read_text(encoding="utf-8").split()
    encode = tokenizer(MODERNBERT if model == "modernbert" else MPNET)
    rows = [encode(" ".join(words[100 * i :]), truncation=True, max_length=n) for i, n in enumerate(lengths)]
    padded = encode.pad(rows, return_tensors="np")
    return {name: padded[name].astype(np.int64) for name in ("input_ids", "attention_mask")}
