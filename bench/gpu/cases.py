"""The models, their sizes, and what is run on each."""

from dataclasses import dataclass
from typing import Any

Settings = dict[str, Any]


@dataclass(frozen=True)
class Model:
    title: str
    kind: str  # the class in transformers
    settings: Settings  # those that differ from the class's defaults
    length: int  # the side of an image, or the tokens of a text
    batches: tuple[int, ...] = (1,)
    timed: bool = False


@dataclass(frozen=True)
class Sizes:
    networks: dict[str, Model]
    llama: Model
    new_tokens: int
    rounds: int  # of generation
    runs: int  # of a network, or 0 for as many as fit in two seconds


def layers(count: int, width: int, inner: int, heads: int, **more: Any) -> Settings:
    sizes = {"hidden_size": width, "intermediate_size": inner}
    return {"num_hidden_layers": count, "num_attention_heads": heads, **sizes, **more}


def halves(count: int, width: int, heads: int, **more: Any) -> Settings:
    sizes = {"layers": count, "attention_heads": heads, "ffn_dim": 4 * width}
    both = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    return {"d_model": width, **both, **more}


RESNET, WHISPER = "ResNetForImageClassification", "WhisperForConditionalGeneration"
# With no token that ends it, a text has all the tokens that are asked for.
LLAMA = {"tie_word_embeddings": True, "max_position_embeddings": 2048, "eos_token_id": None}

FULL = Sizes(
    networks={
        "resnet": Model("ResNet-50", RESNET, {"num_labels": 1000}, 224, (1, 32), timed=True),
        "minilm": Model("MiniLM", "BertModel", layers(6, 384, 1536, 12), 128, (1, 32), timed=True),
        "modernbert": Model("ModernBERT-base", "ModernBertModel", {}, 512, (2,)),
        "whisper": Model("Whisper tiny", WHISPER, halves(4, 384, 6), 16),
    },
    # These are the sizes of Llama 3.2 1B.
    llama=Model(
        "Llama 1B",
        "LlamaForCausalLM",
        layers(16, 2048, 8192, 32, num_key_value_heads=8, vocab_size=128256, **LLAMA),
        128,
    ),
    new_tokens=128,
    rounds=3,
    runs=0,
)

TINY_RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1], "num_labels": 10}
SMALL = Sizes(
    networks={
        "resnet": Model("tiny ResNet", RESNET, TINY_RESNET, 32, (2,), timed=True),
        "minilm": Model("tiny BERT", "BertModel", layers(1, 32, 64, 2), 20, (2,), timed=True),
        "modernbert": Model("tiny ModernBERT", "ModernBertModel", layers(2, 32, 64, 2, local_attention=8), 20, (2,)),
        "whisper": Model("tiny Whisper", WHISPER, halves(1, 32, 2, max_source_positions=40), 4),
    },
    llama=Model(
        "tiny Llama", "LlamaForCausalLM", layers(2, 64, 128, 4, num_key_value_heads=2, vocab_size=300, **LLAMA), 40
    ),
    new_tokens=16,
    rounds=1,
    runs=3,
)

# Logits are compared after so many tokens. Each is one more than the last, so Skiff soon replays a graph.
STEPS = range(4, 12)
LLAMA_FILES = {"bfloat16": "llama", "Q4_0": "llama.gguf"}
