"""Runs Whispers in transformers, for TestWhispersMatchTransformers.

It reads a list of cases as JSON, saves the arrays of each, and writes what each of a case's requests gives.
"""

import json
import sys
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

from bench.export.samples import SPEECH_HERTZ, speech

Case = dict[str, Any]


def seed(case: Case) -> None:
    torch.manual_seed(1)
    model = WhisperForConditionalGeneration(WhisperConfig(**json.loads(case["Config"])))
    for name, weight in model.named_parameters():
        is_scale = "norm" in name and name.endswith("weight")
        weight.normal_(1.0 if is_scale else 0.0, 0.05 if is_scale else 0.2)
    model.to(getattr(torch, case["DType"])).save_pretrained(case["Model"])


def transcribe(model: Any, name: str, features: torch.Tensor, request: Case) -> list[Case]:
    prompt = request["Prompt"]
    result = model.generate(
        features,
        language=request["Language"] or None,
        task="translate" if request["Translate"] else "transcribe",
        prompt_ids=AutoTokenizer.from_pretrained(name).get_prompt_ids(prompt, return_tensors="pt") if prompt else None,
        return_timestamps=True,
        return_segments=True,
    )
    end = model.generation_config.eos_token_id
    return [
        {"Start": float(s["start"]), "End": float(s["end"]), "Tokens": [t for t in s["tokens"].tolist() if t < end]}
        for s in result["segments"][0]
    ]


def answer(case: Case) -> list[list[Case]]:
    if case["Config"]:
        seed(case)
    name = case["Model"].removeprefix("hf:")
    model = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    extractor = WhisperFeatureExtractor.from_pretrained(name)
    samples = np.pad(speech(), SPEECH_HERTZ // 2)[: extractor.n_samples]
    features = extractor(samples, sampling_rate=SPEECH_HERTZ, return_tensors="pt")["input_features"]
    ids = torch.arange(70).reshape(1, -1) * 3
    logits = model(features, decoder_input_ids=ids).logits
    arrays = {"samples": torch.tensor(samples), "input_features": features, "decoder_input_ids": ids, "logits": logits}
    save_file({key: array.contiguous() for key, array in arrays.items()}, case["Arrays"])
    return [transcribe(model, name, features, request) for request in case["Requests"] or []]


if __name__ == "__main__":
    torch.set_num_threads(1)
    with torch.no_grad():
        json.dump([answer(case) for case in json.load(sys.stdin.buffer)], sys.stdout)
