"""Save tiny seeded encoders into a folder, each with inputs and transformers' outputs for them."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file

BERT = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2, "intermediate_size": 48}
TEXT = {"vocab_size": 50, "max_position_embeddings": 20}
# These take texts that are longer than their windows, and than the distances that they tell apart.
LONG = {"vocab_size": 50, "max_position_embeddings": 160}
MODERN_TOKENS = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0)
DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 16,
    "max_relative_positions": 70,
    "pos_att_type": "p2c|c2p",
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}
FAMILIES: dict[str, dict[str, Any]] = {
    "Bert": BERT | TEXT,
    "Roberta": BERT | TEXT | {"type_vocab_size": 1, "layer_norm_eps": 1e-2},
    "XLMRoberta": BERT | TEXT | {"type_vocab_size": 1, "hidden_act": "gelu_new"},
    "DistilBert": TEXT | {"dim": 32, "n_heads": 2, "n_layers": 2, "hidden_dim": 40},
    "Camembert": BERT | TEXT,
    "Electra": BERT | TEXT | {"embedding_size": 12, "hidden_act": "relu"},
    "MPNet": BERT | LONG | {"pad_token_id": 1, "layer_norm_eps": 1e-3},
    "ModernBert": BERT | LONG | MODERN_TOKENS | {"num_hidden_layers": 4, "local_attention": 10},
    "NomicBert": BERT | LONG,
    "DebertaV2": BERT | LONG | DEBERTA_V3,
    "ViT": BERT | {"image_size": [34, 24], "patch_size": 8},
    "ResNet": {"embedding_size": 8, "hidden_sizes": [8, 16, 32], "depths": [1, 2, 1]},
}
TEXT_HEADS = ["Model", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering", "ForMaskedLM"]
MODERN_BIASES = {"norm_bias": True, "attention_bias": True, "mlp_bias": True, "classifier_bias": True}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 40}
DYNAMIC = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 300.0}
VARIANTS: list[tuple[str, str, dict[str, Any]]] = [
    ("ViT", "Model", {"qkv_bias": False, "pooler_output_size": 5, "hidden_act": "relu"}),
    ("ResNet", "Model", {"layer_type": "basic", "hidden_act": "silu", "downsample_in_first_stage": True}),
    ("ResNet", "ForImageClassification", {"downsample_in_bottleneck": True}),
    ("Bert", "ForMaskedLM", {"tie_word_embeddings": False, "hidden_act": "relu"}),
    ("Electra", "ForMaskedLM", {"embedding_size": 32, "tie_word_embeddings": False}),
    ("MPNet", "Model", {"hidden_size": 21, "num_attention_heads": 3, "relative_attention_num_buckets": 40}),
    ("MPNet", "ForMaskedLM", {"pad_token_id": 0, "hidden_act": "silu"}),
    ("ModernBert", "ForSequenceClassification", MODERN_BIASES | {"classifier_pooling": "mean", "norm_eps": 1e-2}),
    ("ModernBert", "ForMaskedLM", {"decoder_bias": False, "classifier_activation": "silu", "local_attention": 135}),
    ("ModernBert", "Model", {"hidden_size": 18, "num_attention_heads": 3, "local_attention": 1}),
    ("ModernBert", "Model", {"layer_types": ["sliding_attention", "full_attention"] * 2, "hidden_activation": "silu"}),
    ("ModernBert", "Model", {"rope_parameters": {"full_attention": YARN, "sliding_attention": {"rope_theta": 50.0}}}),
    ("NomicBert", "Model", {"head_dim": 6, "hidden_act": "gelu", "type_vocab_size": 3, "layer_norm_eps": 1e-2}),
    ("NomicBert", "Model", {"max_position_embeddings": 64, "rope_parameters": DYNAMIC}),
    ("DebertaV2", "ForMaskedLM", {"legacy": False}),
    ("DebertaV2", "ForMaskedLM", {"embedding_size": 12, "type_vocab_size": 2, "position_biased_input": True}),
    (
        "DebertaV2",
        "Model",
        {"conv_kernel_size": 3, "conv_act": "gelu", "position_buckets": 256}
        | {"max_relative_positions": -1, "max_position_embeddings": 512},
    ),
    ("DebertaV2", "Model", {"conv_kernel_size": 5, "conv_groups": 4, "position_buckets": -1, "norm_rel_ebd": "none"}),
    ("DebertaV2", "Model", {"share_att_key": False, "position_buckets": 31, "max_relative_positions": 20}),
    ("DebertaV2", "Model", {"share_att_key": False, "pos_att_type": ["c2p"]}),
    ("DebertaV2", "Model", {"pos_att_type": ["p2c"], "hidden_size": 21, "num_attention_heads": 3}),
    ("DebertaV2", "Model", {"relative_attention": False, "position_biased_input": True}),
    ("DebertaV2", "ForSequenceClassification", {"pos_att_type": None, "pooler_hidden_act": "tanh"}),
]


def inputs_for(config: Any) -> dict[str, torch.Tensor]:
    if hasattr(config, "num_channels"):
        return {"pixel_values": torch.randn(2, 3, 34, 24)}
    length = {20: 9, 512: 530}.get(config.max_position_embeddings, 150)
    mask = torch.ones(3, length, dtype=torch.int64)
    mask[1, 5:] = 0
    mask[2, :2] = 0
    inputs = {
        "input_ids": torch.randint_like(mask, 3, 50).where(mask == 1, config.pad_token_id),
        "attention_mask": mask,
    }
    if hasattr(config, "type_vocab_size"):
        inputs["token_type_ids"] = torch.randint_like(mask, max(config.type_vocab_size, 1))
    return inputs


def save(folder: Path, name: str, settings: dict[str, Any], dtype: torch.dtype = torch.float32) -> Any:
    kind = getattr(transformers, name)
    model = kind(kind.config_class(num_labels=2 if name.endswith("Answering") else 3, **settings)).eval()
    # The usual start has zero biases and unit norms, which would hide mistakes.
    for key, weight in model.state_dict().items():
        if key.endswith("running_var"):
            weight.uniform_(0.5, 2)
        elif weight.is_floating_point():
            weight.normal_(0, 0.5 if weight.dim() == 1 else weight[0].numel() ** -0.5 * 2)
    model.to(dtype).save_pretrained(folder, max_shard_size="10KB" if dtype == torch.bfloat16 else "1GB")
    if dtype != torch.float32:  # narrowing has also rounded the rope's frequencies, which are not saved
        model = kind.from_pretrained(folder, dtype=torch.float32)
    whole = model
    inputs = inputs_for(model.config)
    if name.endswith("ForMaskedLM"):
        np.savez(folder / "masked.want.npz", logits=whole(**inputs).logits.numpy())
        model = whole.base_model
    # The second is short, since blocks and buckets depend on the length.
    first = {key: x[:, :7] if key == "input_ids" else x for key, x in list(inputs.items())[:1]}
    for case, given in {"first": first, "all": inputs}.items():
        outputs = model(**given)
        np.savez(folder / f"{case}.in.npz", **{key: x.numpy() for key, x in given.items()})
        np.savez(folder / f"{case}.want.npz", **{key: y.numpy() for key, y in outputs.items()})
    return whole


def respell(folder: Path, dropped: list[str], added: dict[str, Any]) -> None:
    path = folder / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps({key: value for key, value in config.items() if key not in dropped} | added))


def save_older_modernbert(folder: Path) -> None:
    """Spell the layers and the rope as transformers 4 did."""
    older = {"global_attn_every_n_layers": 2, "global_rope_theta": 500.0, "local_rope_theta": 30.0}
    save(folder, "ModernBertModel", FAMILIES["ModernBert"] | older)
    respell(folder, ["layer_types", "rope_parameters"], older)


def save_published_nomic(folder: Path) -> None:
    """Spell the settings and the prefix as the code that was published with the model does."""
    settings = FAMILIES["NomicBert"] | {"max_position_embeddings": 64, "rope_parameters": DYNAMIC}
    config = save(folder, "NomicBertForSequenceClassification", settings).config
    published = {
        "auto_map": {"AutoModel": "nomic-ai/nomic-bert-2048--modeling_hf_nomic_bert.NomicBertModel"},
        "n_embd": config.hidden_size,
        "n_head": config.num_attention_heads,
        "n_layer": config.num_hidden_layers,
        "n_inner": config.intermediate_size,
        "n_positions": 8192,
        "layer_norm_epsilon": config.layer_norm_eps,
        "activation_function": "swiglu",
        "rotary_emb_base": DYNAMIC["rope_theta"],
        "rotary_emb_fraction": 1.0,
        "rotary_emb_scale_base": None,
        "rotary_scaling_factor": DYNAMIC["factor"],
        "max_trained_positions": config.max_position_embeddings,
    } | dict.fromkeys(["qkv_proj_bias", "mlp_fc1_bias", "mlp_fc2_bias", "prenorm", "causal"], False)
    respell(folder, [*BERT, "max_position_embeddings", "rope_parameters", "hidden_act", "head_dim"], published)
    weights = load_file(folder / "model.safetensors")
    assert "nomic_bert.emb_ln.weight" in weights
    save_file({key.removeprefix("nomic_"): x.clone() for key, x in weights.items()}, folder / "model.safetensors")


def main(root: Path) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    for family, settings in FAMILIES.items():
        heads = TEXT_HEADS if "vocab_size" in settings else ["Model", "ForImageClassification"]
        for head in heads:
            if family + head != "NomicBertForQuestionAnswering":  # there is no such class
                save(root / (family + head), family + head, settings)
        for dtype in (torch.float16, torch.bfloat16):
            save(root / f"{family}-{dtype}", family + heads[1], settings, dtype)
    for i, (family, head, changes) in enumerate(VARIANTS):
        save(root / f"{family}{head}-variant{i}", family + head, FAMILIES[family] | changes)
    save_older_modernbert(root / "ModernBert-older")
    save_published_nomic(root / "NomicBert-published")
    renamed = root / "NomicBert-renamed"
    save(renamed, "NomicBertModel", FAMILIES["NomicBert"]).save_pretrained(renamed, save_original_format=False)


main(Path(sys.argv[1]))
