"""The object detectors that Skiff runs both as an export and as a checkpoint."""

from pathlib import Path
from typing import Any

import torch
import transformers

from bench.export import samples
from bench.export.network import Network
from bench.export.zoo import Detector

# The sizes of rtdetr_v2_r18vd. Its weights are seeded.
RT_DETR = {
    "backbone_config": {
        "model_type": "rt_detr_resnet",
        "layer_type": "basic",
        "hidden_sizes": [64, 128, 256, 512],
        "depths": [2, 2, 2, 2],
        "out_indices": [2, 3, 4],
    },
    "encoder_in_channels": [128, 256, 512],
    "hidden_expansion": 0.5,
    "decoder_layers": 3,
    "num_labels": 80,
}


def seeded_rt_detr() -> Any:
    """The usual start has every query sample the same points, and every cell score nearly alike."""
    model = transformers.AutoModelForObjectDetection.from_config(
        transformers.AutoConfig.for_model("rt_detr_v2", **RT_DETR)
    )
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.dim() > 1:
                weight.normal_(0, weight[0].numel() ** -0.5)
            elif name.endswith("weight"):
                weight.fill_(1)
    return model


def build(name: str, checkpoint: Path) -> Network:
    axes: dict[str, dict[int, str]]
    if name == "rt-detr-v2":
        model = seeded_rt_detr()
        example, axes = samples.stretched_photo(640, 640), {}
    else:
        model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
        example, axes = samples.stretched_photo(96, 128), {"pixel_values": {2: "height", 3: "width"}}
    model.save_pretrained(checkpoint)
    return Network(Detector(model), example, ["logits", "pred_boxes"], axes)
