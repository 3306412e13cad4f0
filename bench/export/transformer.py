"""The transformers, with their published weights.

Examples have a batch of two, since the dynamo exporter fixes any dimension that it sees as one.
"""

from collections.abc import Iterable
from typing import Any

import transformers
from torch import Tensor, nn

from bench import inputs
from bench.export.network import Network

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

TOKENS = {0: "batch", 1: "length"}


class Encoder(nn.Module):
    """Takes tensors by position and returns the model's first output."""

    def __init__(self, model: nn.Module, names: Iterable[str]) -> None:
        super().__init__()
        self.model = model
        self.names = list(names)

    def forward(self, *tensors: Tensor) -> Any:
        return self.model(**dict(zip(self.names, tensors, strict=True)))[0]


class Decoder(nn.Module):
    """Takes ids and a mask, then any positions and cache, and returns logits and the grown cache."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        ids, mask, *rest = tensors
        cache = transformers.DynamicCache()
        for index, (keys, values) in enumerate(zip(rest[1::2], rest[2::2], strict=True)):
            cache.update(keys, values, index)
        positions = rest[0] if rest else None
        result = self.model(ids, attention_mask=mask, position_ids=positions, cache=cache)
        layers = result.past_key_values.layers
        return result.logits, *(part for layer in layers for part in (layer.keys, layer.values))


def minilm(attention: str) -> Network:
    model = transformers.AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", attn_implementation=attention, add_pooling_layer=False
    )
    example = inputs.sentences(9, 6)
    axes = dict.fromkeys([*example, "last_hidden_state"], TOKENS)
    return Network(Encoder(model, example), example, ["last_hidden_state"], axes)


def vit(attention: str) -> Network:
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224", attn_implementation=attention
    )
    example = inputs.noise("pixel_values", 2, 3, 224, 224)
    axes = {"pixel_values": {0: "batch"}, "logits": {0: "batch"}}
    return Network(Encoder(model, example), example, ["logits"], axes)


def distilgpt2(attention: str, example: inputs.Arrays, axes: dict[str, dict[int, str]]) -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation=attention)
    return Network(Decoder(model), example, ["logits", *inputs.cache_names("present")], axes)


def distilgpt2_prompt(attention: str) -> Network:
    example = inputs.prompt(2, 9)
    example["attention_mask"][1, 6:] = 0  # a mask of all ones may be traced away
    axes = dict.fromkeys([*example, "logits"], TOKENS)
    axes |= {name: {0: "batch", 2: "length"} for name in inputs.cache_names("present")}
    return distilgpt2(attention, example, axes)


def distilgpt2_step(attention: str) -> Network:
    example = inputs.step(2, 9)
    example["attention_mask"][1, :3] = 0
    axes = {name: {0: "batch"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    axes |= {name: {0: "batch", 2: "past"} for name in inputs.cache_names("past_key_values")}
    axes |= {name: {0: "batch", 2: "total"} for name in inputs.cache_names("present")}
    return distilgpt2(attention, example, axes)


BUILDERS = {"minilm": minilm, "vit": vit, "distilgpt2": distilgpt2_prompt, "distilgpt2-step": distilgpt2_step}
