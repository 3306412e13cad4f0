"""The two models, as checkpoints and as the GGUF files that llama.cpp's own tools make of them."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from huggingface_hub import snapshot_download

TRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_CPP = Path(os.environ.get("SKIFF_LLAMA_CPP", ""))


def quietly(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[-4000:]}")
    return done.stdout


def checkpoint(name: str, folder: Path) -> Path:
    trained = Path(snapshot_download(TRAINED, allow_patterns=["*.json", "model*.safetensors"]))
    if name == "135m":
        return trained
    if not (folder / name).exists():
        # In this process it would raise the peak memory that later children inherit.
        with ProcessPoolExecutor(1) as apart:
            apart.submit(write_seeded, trained, folder / name).result()
    return folder / name


def write_seeded(trained: Path, path: Path) -> None:
    """Write a Llama with the layers of Llama 3.2 1B, and the vocabulary of the trained model."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(
        trained, hidden_size=2048, intermediate_size=8192, num_hidden_layers=16, num_attention_heads=32, head_dim=64
    )
    config.num_key_value_heads = 8
    partial = path.with_suffix(".partial")
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(partial)
    for file in trained.glob("*token*.json"):
        shutil.copyfile(file, partial / file.name)
    partial.rename(path)


def gguf(name: str, kind: str, folder: Path) -> Path:
    path = folder / f"{name}-{kind}.gguf"
    if path.exists():
        return path
    print(f"writing {path.name}", file=sys.stderr)
    partial = path.with_suffix(".partial")
    if kind == "BF16":
        converter = LLAMA_CPP / "source/convert_hf_to_gguf.py"
        arguments = [checkpoint(name, folder), "--outtype", "bf16", "--outfile", partial]
        quietly("env", "-u", "PYTHONSAFEPATH", sys.executable, converter, *arguments)
    else:
        quietly(LLAMA_CPP / "bin/llama-quantize", gguf(name, "BF16", folder), partial, kind)
    return partial.rename(path)
