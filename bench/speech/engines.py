"""Prepares each engine's model, and lists the ways in which it is run."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from huggingface_hub import snapshot_download

ROOT = Path(__file__).resolve().parents[2]
# Which of CTranslate2's libraries is the fastest depends on the processor.
LIBRARIES = {
    "no-mkl": {"CT2_USE_MKL": "0"},
    "mkl": {"CT2_USE_MKL": "1"},
    "mkl-packed": {"CT2_USE_MKL": "1", "CT2_USE_EXPERIMENTAL_PACKED_GEMM": "1"},
}


@dataclass
class Result:
    text: str
    seconds: float


@dataclass
class Way:
    name: str
    transcribe: Callable[[Path], Result]


def output(*command: object, settings: dict[str, str] | None = None) -> str:
    environment = os.environ | (settings or {})
    words = [str(word) for word in command]
    return subprocess.run(words, cwd=ROOT, env=environment, text=True, stdout=subprocess.PIPE, check=True).stdout


@dataclass
class Engines:
    model: str
    threads: int
    cache: Path
    libraries: list[str]

    def converted(self, kind: str) -> Path:
        return self.cache / f"{self.model.replace('/', '--')}-{kind}"

    @cached_property
    def checkpoint(self) -> Path:
        return Path(snapshot_download(self.model, allow_patterns=["*.json", "merges.txt", "model.safetensors"]))

    @cached_property
    def program(self) -> Path:
        output("go", "build", "-o", self.cache / "speed", "./bench/speech/speed")
        return self.cache / "speed"

    def skiff_command(self, precision: str, sound: Path) -> list[str]:
        flags = ["-threads", str(self.threads), "-precision", precision, "-model", f"hf:{self.model}"]
        return [str(self.program), *flags, str(sound)]

    def skiff(self, precision: str) -> Iterator[Way]:
        yield Way(
            f"Skiff, {precision}", lambda sound: Result(**json.loads(output(*self.skiff_command(precision, sound))))
        )

    def run_peer(self, peer: str, arguments: list[object], settings: dict[str, str], sound: Path) -> Result:
        printed = output(sys.executable, "-m", "bench.speech.peer", peer, sound, *arguments, settings=settings)
        return Result(**json.loads(printed))

    def transformers(self, precision: str) -> Iterator[Way]:
        if precision == "normal":
            yield Way("transformers", partial(self.run_peer, "transformers", [self.checkpoint, self.threads], {}))

    def faster_whisper(self, precision: str) -> Iterator[Way]:
        folder = self.converted("ctranslate2")
        if not (folder / "tokenizer.json").exists():
            from ctranslate2.converters import TransformersConverter

            copied = ["preprocessor_config.json", "tokenizer.json"]
            TransformersConverter(str(self.checkpoint), copy_files=copied).convert(str(folder), force=True)
        compute_type = {"normal": "float32", "low": "int8"}[precision]
        for library in self.libraries:
            for pipeline in ("plain", "batched"):
                arguments = [folder, self.threads, compute_type, pipeline]
                transcribe = partial(self.run_peer, "faster-whisper", arguments, LIBRARIES[library])
                yield Way(f"faster-whisper, {compute_type}, {pipeline}, {library}", transcribe)

    @cached_property
    def ggml_tools(self) -> Path:
        folder = self.cache / "whisper.cpp"
        if not (folder / "bin/whisper-cli").exists():
            output(ROOT / "bench/speech/build-whisper.sh", sys.executable, folder)
        return folder

    @cached_property
    def ggml_models(self) -> dict[str, Path]:
        folder = self.converted("ggml")
        models = {"f16": folder / "ggml-model.bin", "q8_0": folder / "ggml-model-q8_0.bin"}
        if models["q8_0"].exists():
            return models
        from transformers import WhisperFeatureExtractor

        folder.mkdir(exist_ok=True)
        filters = WhisperFeatureExtractor.from_pretrained(self.checkpoint).mel_filters.T.astype(np.float32)
        with TemporaryDirectory() as clone:  # of OpenAI's repository, from which the script reads only the filters
            assets = Path(clone, "whisper/assets")
            assets.mkdir(parents=True)
            np.savez(assets / "mel_filters.npz", **{f"mel_{len(filters)}": filters})
            script = self.ggml_tools / "source/models/convert-h5-to-ggml.py"
            output(sys.executable, script, self.checkpoint, clone, folder)
        output(self.ggml_tools / "bin/whisper-quantize", models["f16"], models["q8_0"], "q8_0")
        return models

    def run_whisper_cpp(self, model: Path, attention: str, sound: Path) -> Result:
        greedy = ["--beam-size", "1", "--best-of", "1", "--max-context", "0", "--language", "en"]
        command = [self.ggml_tools / "bin/whisper-cli", "-t", self.threads, "-m", model, attention, *greedy, sound]
        done = subprocess.run([str(word) for word in command], text=True, capture_output=True, check=True)
        times = {name: float(ms) / 1000 for name, ms in re.findall(r"(\w+) time = +([\d.]+) ms", done.stderr)}
        return Result(re.sub(r"(?m)^\[.*?\]", "", done.stdout), times["total"] - times["load"])

    def whisper_cpp(self, precision: str) -> Iterator[Way]:
        kind = {"normal": "f16", "low": "q8_0"}[precision]
        for attention in ("--flash-attn", "--no-flash-attn"):
            transcribe = partial(self.run_whisper_cpp, self.ggml_models[kind], attention)
            yield Way(f"whisper.cpp, {kind}, {attention.removeprefix('--')}", transcribe)
