"""Write each case on standard input as a GGUF file, with transformers' float32 answer on the weights in that file."""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import gguf
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

sys.path.append(str(Path(__file__).parents[2] / "tokenizer" / "testdata"))
from vocabulary import add_tokenizer, save  # noqa: E402

Case = dict[str, Any]

CLASSES = {"generate": AutoModelForCausalLM, "embed": AutoModel, "score": AutoModelForSequenceClassification}
ARCHITECTURES = {"xlm-roberta": "bert", "distilbert": "bert"}


def original(case: Case) -> Any:
    if not case["Config"]:
        return CLASSES[case["Task"]].from_pretrained(case["Repo"], dtype=torch.float32).eval()
    torch.manual_seed(0)
    model = CLASSES[case["Task"]].from_config(AutoConfig.for_model(**json.loads(case["Config"])))
    for name, parameter in model.named_parameters():  # biases and norms would start too plain to test anything
        parameter.normal_(1 if name.endswith("weight") and parameter.ndim == 1 else 0, 0.1)
    return model.eval()


def skipped_positions(config: Any) -> int:
    return config.pad_token_id + 1 if config.model_type == "xlm-roberta" else 0


def add_settings(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings - skipped_positions(config))
    writer.add_embedding_length(config.hidden_size)
    inner = getattr(config, "intermediate_size", getattr(config, "hidden_dim", 4 * config.hidden_size))
    writer.add_feed_forward_length(inner)
    writer.add_head_count(config.num_attention_heads)
    if not hasattr(config, "rms_norm_eps"):
        writer.add_layer_norm_eps(getattr(config, "layer_norm_eps", getattr(config, "layer_norm_epsilon", 1e-12)))
        return
    depth = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    writer.add_vocab_size(config.vocab_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(depth)
    writer.add_rope_dimension_count(depth)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.rope_parameters["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope_parameters["factor"])


def add_rope_divisors(writer: gguf.GGUFWriter, model: Any) -> None:
    """Say how much slower than usual each of transformers' own frequencies is."""
    slowed = model.base_model.rotary_emb.inv_freq
    usual = model.config.rope_parameters["rope_theta"] ** (-torch.arange(len(slowed)) / len(slowed))
    writer.add_tensor("rope_freqs.weight", (usual / slowed).numpy())


def file_order(name: str, weight: torch.Tensor, config: Any) -> torch.Tensor:
    """Return, in the shape and the order that the file has, where each number is in the weight."""
    places = torch.arange(weight.numel()).view(weight.shape)
    if config.model_type == "llama" and ("attn_q" in name or "attn_k" in name):
        return places.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
    if config.model_type == "gpt2" and name.startswith("blk.") and weight.ndim == 2:
        return places.T
    return places[skipped_positions(config) :] if name == "position_embd.weight" else places


def add_weights(writer: gguf.GGUFWriter, model: Any, quant: str) -> None:
    """Also round the model's own weights as the file's are."""
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(architecture, model.config.num_hidden_layers)
    for name, weight in model.named_parameters():
        bare = name.removeprefix(model.base_model_prefix + ".")
        if bare.startswith("pooler."):
            continue
        if bare in ("classifier.weight", "classifier.bias"):
            bare = bare.replace(".", ".out_proj.")
        spellings = (bare, f"{model.base_model_prefix}.{bare}")
        name = next(filter(None, (names.get_name(spelling, (".weight", ".bias")) for spelling in spellings)))
        kind = gguf.GGMLQuantizationType[quant if weight.ndim == 2 else "F32"]
        places = file_order(name, weight, model.config)
        data = gguf.quantize(weight.view(-1)[places].contiguous().numpy(), kind)
        writer.add_tensor(name, data, raw_dtype=kind)
        weight.view(-1)[places] = torch.from_numpy(gguf.dequantize(data, kind))


def write(case: Case, model: Any, tokenizer: Path) -> None:
    model_type = model.config.model_type
    architecture = ARCHITECTURES.get(model_type, model_type)
    writer = gguf.GGUFWriter(Path(case["Folder"]) / "model.gguf", architecture, split_max_tensors=case["PartTensors"])
    add_settings(writer, model.config)
    if case["Task"] != "generate":  # transformers would take seconds to read a vocabulary
        add_tokenizer(writer, tokenizer, "gpt-2")
    if case["Task"] == "embed":
        writer.add_pooling_type(gguf.PoolingType.MEAN if architecture == "bert" else gguf.PoolingType.LAST)
    if getattr(model.config, "rope_parameters", {}).get("rope_type") == "llama3":
        add_rope_divisors(writer, model)
    add_weights(writer, model, case["Quant"])
    save(writer)


def answer(case: Case) -> None:
    model = original(case)
    path = Path(hf_hub_download(case["Repo"], "tokenizer.json"))
    write(case, model, path)
    if case["Task"] == "generate" and not case["Config"]:
        # Transformers reads these files itself. For the seeded models it would drop biases and scaled positions.
        model = AutoModelForCausalLM.from_pretrained(case["Folder"], gguf_file="model.gguf", dtype=torch.float32)

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    ids = torch.tensor([tokenizer.encode(*case["Texts"]).ids]) % model.config.vocab_size
    outputs = model(input_ids=ids)
    if case["Task"] == "embed":
        states = outputs.last_hidden_state[0]
        pooled = states[-1] if hasattr(model.config, "rms_norm_eps") else states.mean(0)
        result = pooled / pooled.norm()
    else:
        result = outputs.logits
    save_file({"input_ids": ids, "result": result.contiguous()}, Path(case["Folder"]) / "answer.safetensors")


if __name__ == "__main__":
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    gguf.get_tensor_name_map = functools.cache(gguf.get_tensor_name_map)  # transformers asks for one in each module
    with torch.no_grad():
        for each in json.load(sys.stdin.buffer):
            answer(each)
