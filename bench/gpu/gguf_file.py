"""Write a Llama as a GGUF file of Q4_0, with no tokenizer. The machine may lack the package gguf."""

import struct
from pathlib import Path
from typing import Any

import torch

ALIGNMENT, BLOCK = 32, 32
FLOAT32, Q4_0 = 0, 2
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    "self_attn.o_proj": "attn_output",
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def quantise(matrix: torch.Tensor) -> torch.Tensor:
    """Round a matrix of float32 in place, and return the bytes of each of its rows."""
    blocks = matrix.view(-1, BLOCK)
    extreme = blocks.gather(1, blocks.abs().argmax(1, keepdim=True))
    scales = (extreme / -8).half()
    codes = (blocks / scales).nan_to_num().round().clamp(-8, 7)
    blocks.copy_(codes * scales)
    low, high = (codes + 8).to(torch.uint8).chunk(2, dim=1)
    return torch.cat([scales.view(torch.uint8), low | high << 4], dim=1).view(len(matrix), -1)


def interleave(rows: torch.Tensor, depth: int) -> torch.Tensor:
    """Put side by side the two rows of a head that rotate together, as llama.cpp wants them."""
    return rows.view(-1, 2, depth // 2, rows.shape[1]).transpose(1, 2).reshape(rows.shape)


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def entry(key: str, value: str | int | float) -> bytes:
    uint32, float32, string = 4, 6, 8
    if isinstance(value, str):
        return text(key) + struct.pack("<I", string) + text(value)
    if isinstance(value, int):
        return text(key) + struct.pack("<II", uint32, value)
    return text(key) + struct.pack("<If", float32, value)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % ALIGNMENT)


def metadata(config: Any) -> list[bytes]:
    sizes = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
    }
    return [entry("general.architecture", "llama"), *(entry(f"llama.{key}", size) for key, size in sizes.items())]


def write(llama: Any, path: Path) -> None:
    """Write a Llama of float32, and leave it with the rounded weights that the file has."""
    config = llama.config
    descriptions, contents = [], list[bytes]()
    for name, weights in llama.named_parameters():
        for ours, theirs in NAMES.items():
            name = name.replace(ours, theirs)
        is_matrix = weights.ndim == 2
        stored = quantise(weights.data) if is_matrix else weights.data
        if ".attn_q." in name or ".attn_k." in name:
            stored = interleave(stored, config.hidden_size // config.num_attention_heads)
        shape = struct.pack(f"<I{weights.ndim}Q", weights.ndim, *reversed(weights.shape))
        place = struct.pack("<IQ", Q4_0 if is_matrix else FLOAT32, sum(map(len, contents)))
        descriptions.append(text(name) + shape + place)
        contents.append(padded(stored.cpu().numpy().tobytes()))

    entries = metadata(config)
    version = 3
    start = b"GGUF" + struct.pack("<IQQ", version, len(descriptions), len(entries))
    with path.open("wb") as file:
        file.write(padded(b"".join([start, *entries, *descriptions])))
        file.writelines(contents)
