"""Write each case on standard input as a GGUF file, with transformers' float32 answer on the weights in that file."""

import functools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load, save_file
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

sys.path.append(str(Path(__file__).parents[2] / "tokenizer" / "testdata"))
from vocabulary import add_tokenizer, save  # noqa: E402

Case = dict[str, Any]

CLASSES = {"generate": AutoModelForCausalLM, "embed": AutoModel, "score": AutoModelForSequenceClassification}
ARCHITECTURES = {
    "xlm-roberta": "bert",
    "distilbert": "bert",
    "gemma3_text": "gemma3",
    "qwen3_5_text": "qwen35",
    "qwen3_moe": "qwen3moe",
    "modernbert": "modern-bert",
    "nomic_bert": "nomic-bert",
}
RERANK_FORM = "Does {document} answer {query}? Say:"


def is_centred(name: str, config: Any) -> bool:
    """Say whether a weight is that of a norm to which transformers adds 1."""
    is_gated = name.endswith(("ssm_norm.weight", "linear_attn.norm.weight"))
    return config.model_type in ("gemma3_text", "qwen3_5_text") and name.endswith("norm.weight") and not is_gated


def original(case: Case) -> Any:
    if not case["Config"]:
        return CLASSES[case["Task"]].from_pretrained(case["Repo"], dtype=torch.float32).eval()
    torch.manual_seed(0)
    model = CLASSES[case["Task"]].from_config(AutoConfig.for_model(**json.loads(case["Config"])))
    for name, parameter in model.named_parameters():  # biases and norms would start too plain to test anything
        scales = name.endswith("weight") and parameter.ndim == 1 and not is_centred(name, model.config)
        parameter.normal_(1 if scales else 0, 0.1)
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
    if not hasattr(config, "rope_parameters"):
        writer.add_layer_norm_eps(getattr(config, "layer_norm_eps", getattr(config, "layer_norm_epsilon", 1e-12)))
        return
    if config.model_type in ("modernbert", "nomic_bert"):
        writer.add_layer_norm_eps(config.norm_eps if config.model_type == "modernbert" else config.layer_norm_eps)
        return
    depth = head_depth(config)
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    writer.add_vocab_size(config.vocab_size)
    writer.add_layer_norm_rms_eps(config.norm_eps if config.model_type == "lfm2" else config.rms_norm_eps)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(depth)
    writer.add_rope_dimension_count(int(depth * rope.get("partial_rotary_factor", 1)))
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "longrope":
        for length in ("short", "long"):
            writer.add_tensor(f"rope_factors_{length}.weight", torch.tensor(rope[f"{length}_factor"]).float().numpy())


def head_depth(config: Any) -> int:
    return int(getattr(config, "head_dim", config.hidden_size // config.num_attention_heads))


def add_rope_divisors(writer: gguf.GGUFWriter, model: Any) -> None:
    """Say how much slower than usual each of transformers' own frequencies is."""
    slowed = model.base_model.rotary_emb.inv_freq
    usual = model.config.rope_parameters["rope_theta"] ** (-torch.arange(len(slowed)) / len(slowed))
    writer.add_tensor("rope_freqs.weight", (usual / slowed).numpy())


def file_order(name: str, weight: torch.Tensor, config: Any) -> torch.Tensor:
    """Return, in the shape and the order that the file has, where each number is in the weight."""
    places = torch.arange(weight.numel()).view(weight.shape)
    if config.model_type in ("llama", "smollm3", "granite") and ("attn_q" in name or "attn_k" in name):
        return places.unflatten(0, (-1, 2, head_depth(config) // 2)).transpose(1, 2).flatten(0, 2)
    if config.model_type == "qwen3_5_text":
        return tile_value_heads(name, places, config)
    if "shortconv.conv" in name:
        return places.squeeze(1)
    if name.endswith(("ffn_gate_exps.weight", "ffn_up_exps.weight")):
        return places.chunk(2, dim=1)["ffn_up" in name]
    if config.model_type == "gpt2" and name.startswith("blk.") and weight.ndim == 2:
        return places.T
    return places[skipped_positions(config) :] if name == "position_embd.weight" else places


def tile_value_heads(name: str, places: torch.Tensor, config: Any) -> torch.Tensor:
    """Take the value heads from their groups, and deal them out to the key heads in turn."""
    keys, values = config.linear_num_key_heads, config.linear_num_value_heads

    def tile(rows: torch.Tensor) -> torch.Tensor:
        return rows.reshape(keys, values // keys, -1).transpose(0, 1).reshape(rows.shape)

    match name.split(".")[2:3]:
        case ["attn_qkv" | "ssm_conv1d"]:
            first = 2 * keys * config.linear_key_head_dim
            return torch.cat([places[:first], tile(places[first:])]).squeeze(1)
        case ["attn_gate" | "ssm_alpha" | "ssm_beta" | "ssm_a" | "ssm_dt"]:
            return tile(places)
        case ["ssm_out"]:
            return tile(places.T).T
    return places


def file_names(name: str, model: Any, names: gguf.TensorNameMap) -> list[str]:
    bare = name.removeprefix(model.base_model_prefix + ".").replace("dt_bias", "dt_proj.bias")
    if bare.startswith("pooler."):
        return []
    if bare in ("classifier.weight", "classifier.bias", "score.weight"):
        return ["cls.output." + bare.split(".")[1]]
    if ".experts." in bare:
        parts = ("down",) if bare.endswith("down_proj") else ("gate", "up")
        return [f"blk.{bare.split('.')[1]}.ffn_{part}_exps.weight" for part in parts]
    spellings = (bare, f"{model.base_model_prefix}.{bare}")
    return [next(filter(None, (names.get_name(spelling, (".weight", ".bias")) for spelling in spellings)))]


def add_weight(writer: gguf.GGUFWriter, name: str, weight: torch.Tensor, config: Any, quant: str) -> None:
    """Also round the model's own weight as the file's is."""
    places = file_order(name, weight, config)
    values = weight.view(-1)[places].contiguous()
    if name.endswith("ssm_a"):
        writer.add_tensor(name, (-values.exp()).numpy())
    elif is_centred(name, config):
        writer.add_tensor(name, (values + 1).numpy())
    else:
        is_product = values.ndim > 1 and not name.endswith(("conv.weight", "conv1d.weight", "gate_inp.weight"))
        kind = gguf.GGMLQuantizationType[quant if is_product else "F32"]
        data = gguf.quantize(values.numpy(), kind)
        writer.add_tensor(name, data, raw_dtype=kind)
        weight.view(-1)[places] = torch.from_numpy(gguf.dequantize(data, kind))


def saved_weights(model: Any) -> Any:
    """Nomic's are saved under their published names, which the converter reads. These copies are not rounded back."""
    if model.config.model_type != "nomic_bert":
        return model.named_parameters()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        return load((Path(folder) / "model.safetensors").read_bytes()).items()


def add_weights(writer: gguf.GGUFWriter, model: Any, quant: str) -> None:
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(architecture, model.config.num_hidden_layers)
    for name, weight in saved_weights(model):
        for file_name in file_names(name, model, names):
            add_weight(writer, file_name, weight, model.config, quant)


def add_dense_modules(writer: gguf.GGUFWriter, model: Any) -> None:
    width = model.config.hidden_size
    model.dense = torch.nn.Sequential(torch.nn.Linear(width, 96, bias=False), torch.nn.Linear(96, width, bias=False))
    for name, layer in zip(("dense_2", "dense_3"), model.dense, strict=True):
        writer.add_tensor(name + ".weight", layer.weight.detach().numpy())
        writer.add_dense_features_dims(name, layer.in_features, layer.out_features)


def pools_last(config: Any) -> bool:
    return hasattr(config, "rope_parameters") and not getattr(config, "use_bidirectional_attention", False)


def write(case: Case, model: Any, tokenizer: Path) -> None:
    model_type = model.config.model_type
    architecture = ARCHITECTURES.get(model_type, model_type)
    if getattr(model.config, "use_bidirectional_attention", False):
        architecture = "gemma-embedding"
    writer = gguf.GGUFWriter(Path(case["Folder"]) / "model.gguf", architecture, split_max_tensors=case["PartTensors"])
    add_settings(writer, model.config)
    for key, value in (case["Keys"] or {}).items():
        writer.add_key_value(f"{architecture}.{key}", value, gguf.GGUFValueType.get_type(value))
    if case["Task"] == "score" and pools_last(model.config):
        writer.add_chat_template([{"name": "rerank", "template": RERANK_FORM}])
    if case["Task"] != "generate":  # transformers would take seconds to read a vocabulary
        add_tokenizer(writer, tokenizer, "gpt-2")
    if case["Task"] == "embed":
        writer.add_pooling_type(gguf.PoolingType.LAST if pools_last(model.config) else gguf.PoolingType.MEAN)
    if getattr(model.config, "rope_parameters", {}).get("rope_type") == "llama3":
        add_rope_divisors(writer, model)
    add_weights(writer, model, case["Quant"])
    if architecture == "gemma-embedding":
        add_dense_modules(writer, model)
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
    texts = case["Texts"]
    judges = case["Task"] == "score" and pools_last(model.config)
    if judges:
        texts = [RERANK_FORM.format(query=texts[0], document=texts[1])]
    ids = torch.tensor([tokenizer.encode(*texts).ids]) % model.config.vocab_size
    outputs = model(input_ids=ids)
    if case["Task"] == "embed":
        states = outputs.last_hidden_state[0]
        pooled = states[-1] if pools_last(model.config) else states.mean(0)
        pooled = model.dense(pooled) if hasattr(model, "dense") else pooled
        result = pooled / pooled.norm()
    elif judges:
        result = outputs.logits[:, :1] - outputs.logits[:, 1:]
    else:
        result = outputs.logits
    save_file({"input_ids": ids, "result": result.contiguous()}, Path(case["Folder"]) / "answer.safetensors")


if __name__ == "__main__":
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    gguf.get_tensor_name_map = functools.cache(gguf.get_tensor_name_map)  # transformers asks for one in each module
    with torch.no_grad():
        for each in json.load(sys.stdin.buffer):
            answer(each)
