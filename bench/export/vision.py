"""The convolutional networks."""

import torch
import torchvision
from torch import Tensor, nn

from bench.export.network import Network
from bench.inputs import Arrays

TORCHVISION_NAMES = {"mobilenetv2": "mobilenet_v2", "mobilenetv3-small": "mobilenet_v3_small"}


def double_convolution(source: int, target: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (source, target):
        layers += [nn.Conv2d(channels, target, 3, padding=1, bias=False), nn.BatchNorm2d(target), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """Four levels from 32 channels down to 512, with transposed convolutions on the way up."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256]
        self.down = nn.ModuleList(map(double_convolution, [3, *widths], widths))
        self.bottom = double_convolution(256, 512)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, stride=2) for w in reversed(widths))
        self.merge = nn.ModuleList(double_convolution(2 * w, w) for w in reversed(widths))
        self.head = nn.Conv2d(32, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        logits: Tensor = self.head(x)
        return logits


@torch.no_grad()
def make_lifelike(module: nn.Module, shape: tuple[int, ...]) -> None:
    """Give a fresh network the statistics of a trained one.

    Left as initialised, activations vanish or explode, and exporters drop or share the many
    constant biases and scales, so that a comparison of outputs would prove little.
    """
    module.eval()
    for name, parameter in module.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.1)
        elif name.endswith("layer_scale"):
            parameter.uniform_(0.1, 0.5)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.LayerNorm):
            layer.weight.uniform_(0.5, 1.0)
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    module(torch.randn(4, *shape[1:]))
    module.eval()


def build(name: str, example: Arrays) -> Network:
    module: nn.Module
    if name == "resnet50":
        import timm

        module = timm.create_model("resnet50.a1_in1k", pretrained=True)
    else:
        module = UNet() if name == "unet" else torchvision.models.get_model(TORCHVISION_NAMES.get(name, name))
        make_lifelike(module, example["input"].shape)
    return Network(module, example, ["output"], {"input": {0: "batch"}, "output": {0: "batch"}})
