"""The image models that Skiff runs as checkpoints, and the peers as exports."""

from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

from bench.export.network import Network
from bench.inputs import Arrays

TIMM = {
    "timm-resnet50": "timm/resnet50.a1_in1k",
    "timm-efficientnet": "timm/efficientnet_b0.ra_in1k",
    "timm-mobilenetv3": "timm/mobilenetv3_small_100.lamb_in1k",
    "timm-convnext": "timm/convnext_tiny.fb_in1k",
}
# The defaults of these are CLIP ViT-B/32 and SigLIP-base. Their weights are seeded.
TOWERS = {"clip": "clip_vision_model", "siglip": "siglip_vision_model"}
OUTPUTS = ["last_hidden_state", "pooler_output"]


class Tower(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(pixel_values=pixels)
        return tuple(outputs[name] for name in OUTPUTS)


def build(name: str, checkpoint: Path, example: Arrays) -> Network:
    if name in TIMM:
        for file in ("config.json", "model.safetensors"):
            hf_hub_download(TIMM[name], file, local_dir=checkpoint)
        return Network(timm.create_model(f"local-dir:{checkpoint}", pretrained=True), example, ["logits"])
    if name in TOWERS:
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(TOWERS[name]))
    else:
        model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    model.save_pretrained(checkpoint)
    return Network(Tower(model), example, OUTPUTS)
