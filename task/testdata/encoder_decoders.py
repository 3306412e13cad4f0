"""Runs encoder-decoders in transformers, for TestEncoderDecodersMatchTransformers.

It reads a list of cases as JSON, and writes the tokens that each prompt gives with each of a case's settings.
"""

import copy
import json
import sys
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

Case = dict[str, Any]
END_TOKEN = 256


def seed(case: Case) -> None:
    """Saves a model whose weights are large enough for every token of its input to matter."""
    torch.manual_seed(1)
    kind = getattr(transformers, case["Class"])
    config = kind.config_class(**json.loads(case["Config"]))
    model = kind(config)
    if getattr(config, "scale_decoder_outputs", True) is False and hasattr(model, "lm_head"):
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())  # as in T5 version 1.1
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_scale = "norm" in name and name.endswith("weight")
            is_small = is_scale or name.endswith(".bias")  # or else every text would be one token, repeated
            weight.normal_(1.0 if is_scale else 0.0, 0.05 if is_small else 0.3)
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(0.0, 0.3)
            model.final_logits_bias[0, END_TOKEN] = 2.5  # so that beams end at many lengths
    model.to(getattr(torch, case["DType"])).save_pretrained(case["Model"])


def save_outputs(case: Case, model: Any) -> None:
    """Saves a padded batch, and what the model makes of it."""
    longest = max(map(len, case["Sources"]))
    ids = torch.tensor([row + [3] * (longest - len(row)) for row in case["Sources"]])
    mask = torch.tensor([[1] * len(row) + [0] * (longest - len(row)) for row in case["Sources"]])
    inputs = {"input_ids": ids, "attention_mask": mask}
    if model.can_generate() or case["Class"] == "T5Model":
        inputs["decoder_input_ids"] = ids[:, : longest * 3 // 4].clone()
    outputs = model(**inputs)
    names = [name for name in ("logits", "start_logits", "end_logits", "last_hidden_state") if name in outputs]
    save_file(inputs | {name: outputs[name].contiguous() for name in names}, case["Arrays"])


def generate(model: Any, source: list[int], settings: Case) -> list[int]:
    config = copy.deepcopy(model.generation_config)
    config.update(**settings)
    tokens: list[int] = model.generate(torch.tensor([source]), generation_config=config)[0, 1:].tolist()
    return tokens


def answer(case: Case) -> list[list[list[int]]]:
    if case["Config"]:
        seed(case)
    model = getattr(transformers, case["Class"]).from_pretrained(case["Model"].removeprefix("hf:"), dtype=torch.float32)
    save_outputs(case, model)
    settings = [json.loads(text) for text in case["Settings"] or []]
    return [[generate(model, source, each) for source in case["Sources"]] for each in settings]


if __name__ == "__main__":
    torch.set_num_threads(1)  # more only wait for each other, at these sizes
    with torch.no_grad():
        json.dump([answer(case) for case in json.load(sys.stdin.buffer)], sys.stdout)
