"""Writes a Llama checkpoint as GGUF, with no vocabulary: llama-bench needs none."""

import json
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

TYPES = {
    "F16": gguf.GGMLQuantizationType.F16,
    "BF16": gguf.GGMLQuantizationType.BF16,
    "Q8_0": gguf.GGMLQuantizationType.Q8_0,
}


def weights(checkpoint: Path) -> dict[str, NDArray[np.float32]]:
    np.dtype(ml_dtypes.bfloat16)  # importing it is what lets NumPy read the type
    files = sorted(checkpoint.glob("*.safetensors"))
    return {name: array.astype(np.float32) for file in files for name, array in load_file(file).items()}


def interleave(matrix: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbours, where transformers pairs the two halves of a head."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def convert(checkpoint: Path, kind: str, path: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    if config["model_type"] != "llama":
        raise SystemExit(f"{checkpoint} is a {config['model_type']}, not a llama")
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    partial = path.with_suffix(".partial")
    out = gguf.GGUFWriter(partial, "llama")
    out.add_tokenizer_model("none")
    out.add_vocab_size(config["vocab_size"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(heads)
    out.add_head_count_kv(groups)
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, array in weights(checkpoint).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            array = interleave(array, heads if "q_proj" in name else groups)
        stored = TYPES[kind] if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        out.add_tensor(names.get_name(name, [".weight"]) or name, gguf.quantize(array, stored), raw_dtype=stored)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    partial.rename(path)
