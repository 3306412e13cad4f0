"""Save tiny seeded encoders into a folder, each with inputs and transformers' outputs for them."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

BERT = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2, "intermediate_size": 48}
TEXT = {"vocab_size": 50, "max_position_embeddings": 20}
FAMILIES: dict[str, dict[str, Any]] = {
    "Bert": BERT | TEXT,
    "Roberta": BERT | TEXT | {"type_vocab_size": 1, "layer_norm_eps": 1e-2},
    "XLMRoberta": BERT | TEXT | {"type_vocab_size": 1, "hidden_act": "gelu_new"},
    "DistilBert": TEXT | {"dim": 32, "n_heads": 2, "n_layers": 2, "hidden_dim": 40},
    "ViT": BERT | {"image_size": [34, 24], "patch_size": 8},
    "ResNet": {"embedding_size": 8, "hidden_sizes": [8, 16, 32], "depths": [1, 2, 1]},
}
TEXT_HEADS = ["Model", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering", "ForMaskedLM"]
VARIANTS: dict[str, dict[str, Any]] = {
    "ViTModel": {"qkv_bias": False, "pooler_output_size": 5, "hidden_act": "relu"},
    "ResNetModel": {"layer_type": "basic", "hidden_act": "silu", "downsample_in_first_stage": True},
    "ResNetForImageClassification": {"downsample_in_bottleneck": True},
}


def inputs_for(config: Any) -> dict[str, torch.Tensor]:
    if hasattr(config, "num_channels"):
        return {"pixel_values": torch.randn(2, 3, 34, 24)}
    mask = torch.ones(3, 9, dtype=torch.int64)
    mask[1, 5:] = 0
    mask[2, :2] = 0
    inputs = {"input_ids": torch.randint(3, 50, (3, 9)).where(mask == 1, config.pad_token_id), "attention_mask": mask}
    if hasattr(config, "type_vocab_size"):
        inputs["token_type_ids"] = torch.randint(config.type_vocab_size, (3, 9))
    return inputs


def save(folder: Path, name: str, settings: dict[str, Any], dtype: torch.dtype) -> None:
    kind = getattr(transformers, name)
    model = kind(kind.config_class(num_labels=2 if name.endswith("Answering") else 3, **settings)).eval()
    # The usual start has zero biases and unit norms, which would hide mistakes.
    for key, weight in model.state_dict().items():
        if key.endswith("running_var"):
            weight.uniform_(0.5, 2)
        elif weight.is_floating_point():
            weight.normal_(0, 0.5 if weight.dim() == 1 else weight[0].numel() ** -0.5 * 2)
    model.to(dtype).save_pretrained(folder, max_shard_size="10KB" if dtype == torch.bfloat16 else "1GB")
    model = model.base_model.float() if name.endswith("ForMaskedLM") else model.float()
    inputs = inputs_for(model.config)
    for case, given in {"all": inputs, "first": dict([next(iter(inputs.items()))])}.items():
        with torch.no_grad():
            outputs = model(**given)
        np.savez(folder / f"{case}.in.npz", **{key: x.numpy() for key, x in given.items()})
        np.savez(folder / f"{case}.want.npz", **{key: y.numpy() for key, y in outputs.items()})


def main(root: Path) -> None:
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    for family, settings in FAMILIES.items():
        heads = TEXT_HEADS if "vocab_size" in settings else ["Model", "ForImageClassification"]
        for head in heads:
            save(root / (family + head), family + head, settings, torch.float32)
        for dtype in (torch.float16, torch.bfloat16):
            save(root / f"{family}-{dtype}", family + heads[1], settings, dtype)
    for name, changes in VARIANTS.items():
        settings = FAMILIES["ViT" if name.startswith("ViT") else "ResNet"]
        save(root / f"{name}-variant", name, settings | changes, torch.float32)


main(Path(sys.argv[1]))
