"""Save tiny seeded detectors into a folder, each with inputs and transformers' outputs for them."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

LAYERS = {"d_model": 24, "num_queries": 7, "encoder_ffn_dim": 20, "decoder_ffn_dim": 28, "decoder_layers": 2}
DETR = LAYERS | {"encoder_layers": 2, "encoder_attention_heads": 3, "decoder_attention_heads": 2}
STAGES = {"embedding_size": 10, "hidden_sizes": [12, 20, 28, 36], "depths": [1, 2, 1, 1]}
RESNET = STAGES | {"model_type": "resnet"}
RESNET_D = STAGES | {"model_type": "rt_detr_resnet", "out_indices": [2, 3, 4]}
RT_DETR = LAYERS | {
    "backbone_config": RESNET_D,
    "encoder_hidden_dim": 20,
    "encoder_in_channels": [20, 28, 36],
    "decoder_in_channels": [20, 20, 20],
    "encoder_attention_heads": 5,
    "decoder_attention_heads": 3,
    "decoder_n_points": 3,
}
UNUSUAL_RT_DETR = RT_DETR | {
    "backbone_config": RESNET_D | {"layer_type": "basic", "embedding_size": 12, "hidden_act": "silu"},
    "normalize_before": True,
    "hidden_expansion": 0.5,
    "encode_proj_layers": [1, 2],
    "encoder_layers": 2,
    "layer_norm_eps": 1e-2,
    "batch_norm_eps": 1e-1,
    "positional_encoding_temperature": 50,
    "decoder_offset_scale": 0.8,
    "num_feature_levels": 4,
    "decoder_n_levels": 4,
}
# A case is a class and its settings. Those whose names end in "renamed" are saved in transformers 5's own spelling.
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "detr": ("DetrForObjectDetection", DETR | {"backbone_config": RESNET}),
    "detr-renamed": ("DetrForObjectDetection", DETR | {"backbone_config": RESNET, "auxiliary_loss": True}),
    "detr-states": (
        "DetrModel",
        DETR
        | {"backbone_config": RESNET | {"layer_type": "basic", "out_features": ["stage1", "stage3"]}}
        | {"position_embedding_type": "learned", "activation_function": "gelu"},
    ),
    "detr-timm-renamed": ("DetrForObjectDetection", DETR | {"backbone": "resnet10t"}),
    "detr-timm-dilated": ("DetrForObjectDetection", DETR | {"backbone": "resnet26", "dilation": True}),
    "detr-timm-older": ("DetrForObjectDetection", DETR | {"backbone": "resnet18", "dilation": True}),
    "v2": ("RTDetrV2ForObjectDetection", RT_DETR),
    "v2-renamed": ("RTDetrV2ForObjectDetection", UNUSUAL_RT_DETR),
    "v2-discrete": (
        "RTDetrV2ForObjectDetection",
        RT_DETR | {"decoder_method": "discrete", "eval_size": 96, "anchor_image_size": [64, 96]},
    ),
    "v1": ("RTDetrForObjectDetection", RT_DETR | {"backbone_config": RESNET_D | {"downsample_in_bottleneck": True}}),
}


def seed(model: torch.nn.Module) -> None:
    """The usual start has zero biases and unit norms, which would hide mistakes."""
    for key, weight in model.state_dict().items():
        if key.endswith("n_points_scale") or not weight.is_floating_point():
            continue
        if weight.dim() > 1:
            weight.normal_(0, weight[0].numel() ** -0.5)
        elif key.endswith(("running_var", "weight")):
            weight.uniform_(0.7, 1.5)
        else:
            weight.normal_(0, 0.1)


def inputs_for(name: str) -> dict[str, dict[str, torch.Tensor]]:
    if not name.startswith("detr"):
        other = (64, 96) if name == "v2-discrete" else (448, 32)  # whose outer anchors are too near the edge
        batches = {"first": torch.randn(1, 3, *other), "all": torch.randn(2, 3, 64, 96)}
        return {case: {"pixel_values": pixels} for case, pixels in batches.items()}
    mask = torch.ones(2, 70, 101, dtype=torch.int64)
    mask[1, 40:] = 0
    mask[1, :, 60:] = 0
    padded = {"pixel_values": torch.randn(2, 3, 70, 101), "pixel_mask": mask}
    return {"first": {"pixel_values": torch.randn(1, 3, 97, 35)}, "all": padded}


def save(folder: Path, name: str, settings: dict[str, Any]) -> None:
    kind = getattr(transformers, name)
    model = kind(kind.config_class(num_labels=5, **settings)).eval()
    seed(model)
    model.save_pretrained(folder, save_original_format=not folder.name.endswith("renamed"))
    if folder.name.endswith("older"):
        config = json.loads((folder / "config.json").read_text())
        del config["backbone_config"]
        (folder / "config.json").write_text(json.dumps(config | settings))
    names = ["last_hidden_state", "encoder_last_hidden_state"] if name.endswith("Model") else ["logits", "pred_boxes"]
    for case, given in inputs_for(folder.name).items():
        outputs = model(**given)
        np.savez(folder / f"{case}.in.npz", **{key: x.numpy() for key, x in given.items()})
        np.savez(folder / f"{case}.want.npz", **{key: outputs[key].numpy() for key in names})


def main(root: Path) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    for case, (name, settings) in CASES.items():
        save(root / case, name, settings)


main(Path(sys.argv[1]))
