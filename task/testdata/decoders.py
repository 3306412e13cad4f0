"""Write transformers' float32 answers for each case on standard input, having saved those that are seeded."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer


def save_seeded(case: dict[str, Any]) -> None:
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**json.loads(case["Config"])))
    for name, parameter in model.named_parameters():  # biases and norms would start too plain to test anything
        scales = name.endswith("weight") and parameter.ndim == 1
        parameter.normal_(1 if scales else 0, 0.2)
    model.to(getattr(torch, case["DType"])).save_pretrained(case["Model"], max_shard_size="100KB")


def answer(case: dict[str, Any]) -> dict[str, Any]:
    name = case["Model"].removeprefix("hf:")
    if case["Config"]:
        save_seeded(case)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    local = Path(name) / "tokenizer.json"
    tokenizer = Tokenizer.from_file(str(local)) if case["Config"] else Tokenizer.from_pretrained(name)
    ids = torch.tensor([tokenizer.encode(case["Prompt"]).ids])

    # One row is whole, one padded on the left and one on the right.
    batch = torch.cat([ids, ids.roll(1), ids.flip(1)])[:, :12].contiguous()
    mask = torch.ones_like(batch)
    mask[1, :3] = mask[2, -3:] = 0
    logits = model(input_ids=batch, attention_mask=mask).logits * mask[..., None]
    save_file({"input_ids": batch, "attention_mask": mask, "logits": logits}, case["Arrays"])

    def greedy(prompt: torch.Tensor, penalty: float = 1.0) -> Any:
        mask = torch.ones_like(prompt)
        text = model.generate(
            prompt, attention_mask=mask, max_new_tokens=32, do_sample=False, repetition_penalty=penalty
        )
        return text[0, prompt.shape[1] :].tolist()

    result = {"Greedy": greedy(ids)}
    if case["Config"]:
        result["Penalised"] = greedy(ids, 1.5)
    if case["Messages"]:
        prompt = AutoTokenizer.from_pretrained(name).apply_chat_template(
            case["Messages"], add_generation_prompt=True, tokenize=False
        )
        result |= {"Rendered": prompt, "Reply": greedy(torch.tensor([tokenizer.encode(prompt).ids]))}
    return result


if __name__ == "__main__":
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    with torch.no_grad():
        json.dump([answer(case) for case in json.load(sys.stdin.buffer)], sys.stdout)
