"""Save image models into a folder, each with what its own library makes of some tensors, PNG files and texts.

The arguments after the folder are repositories, whose real weights are compared too.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from sklearn.datasets import load_sample_image
from tokenizers.pre_tokenizers import ByteLevel

LABELS = ["a temple", "a red flower", "The Dog's 2 naïve/<b>owls"]
SENTENCES = [f"This is a photo of {label}." for label in LABELS]
SIZES = {"hidden_size": 24, "num_attention_heads": 3, "num_hidden_layers": 2}
DINO = SIZES | {"image_size": 35, "patch_size": 7}
IMAGE_TOWER = SIZES | {"intermediate_size": 40, "image_size": 34, "patch_size": 8}
START, END = 514, 515
TEXT_TOWER = SIZES | {"intermediate_size": 36, "vocab_size": END + 1, "bos_token_id": START, "eos_token_id": END}
TOWERS = {"text_config": TEXT_TOWER, "vision_config": IMAGE_TOWER}
OLD_CLIP = {"text_config": TEXT_TOWER | {"eos_token_id": 2}, "vision_config": IMAGE_TOWER | {"hidden_act": "gelu"}}
SEEDED: list[tuple[str, dict[str, Any]]] = [
    ("Dinov2Model", DINO),
    ("Dinov2Model", DINO | {"use_swiglu_ffn": True, "qkv_bias": False, "image_size": 14}),
    ("Dinov2ForImageClassification", DINO | {"mlp_ratio": 2, "hidden_act": "relu"}),
    ("Dinov2WithRegistersModel", DINO | {"image_size": 77}),
    ("Dinov2WithRegistersForImageClassification", DINO | {"num_register_tokens": 2, "image_size": 21}),
    ("CLIPModel", TOWERS | {"projection_dim": 10}),
    ("CLIPModel", OLD_CLIP),
    ("CLIPForImageClassification", TOWERS),
    ("CLIPTextModel", TEXT_TOWER),
    ("CLIPTextModelWithProjection", TEXT_TOWER | {"projection_dim": 10}),
    ("CLIPVisionModel", IMAGE_TOWER),
    ("CLIPVisionModelWithProjection", IMAGE_TOWER | {"projection_dim": 10}),
    ("SiglipModel", TOWERS),
    ("SiglipForImageClassification", TOWERS),
    ("SiglipTextModel", TEXT_TOWER | {"projection_size": 10}),
    ("SiglipVisionModel", IMAGE_TOWER),
]
SEEDED_TIMM: dict[str, dict[str, Any]] = {
    "resnet10t": {"crop_mode": "squash", "input_size": (3, 50, 70), "interpolation": "bilinear"},
    "seresnext26d_32x4d": {},
    "tf_efficientnet_b1": {"mean": (0.5, 0.4, 0.3)},
    "efficientnet_lite0": {},
    "tf_efficientnetv2_b0": {},
    "mobilenetv3_large_075": {"crop_pct": 1.0},
    "tf_mobilenetv3_small_minimal_100": {},
    "convnext_atto": {},
    "convnextv2_atto": {},
}


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    tensors: dict[str, Any] = {key: x.numpy() for key, x in arrays.items() if isinstance(x, torch.Tensor)}
    np.savez(path, **tensors)


def seed_transformer(folder: Path, name: str, settings: dict[str, Any]) -> Any:
    kind = getattr(transformers, name)
    model = kind(kind.config_class(num_labels=3, **settings))
    # The usual start has zero biases and unit norms, which would hide mistakes.
    for weight in model.parameters():
        weight.normal_(0, 0.5 if weight.dim() < 2 else weight[0].numel() ** -0.5)
    model.save_pretrained(folder)
    if name.startswith("Siglip"):
        transformers.SiglipImageProcessor(size={"height": 34, "width": 34}).save_pretrained(folder)
    else:
        processor = transformers.CLIPImageProcessor if name.startswith("CLIP") else transformers.BitImageProcessor
        processor(size={"shortest_edge": 41}, crop_size=34).save_pretrained(folder)
    letters = sorted(ByteLevel.alphabet())
    tokens = [*letters, *(letter + "</w>" for letter in letters), "th", "is</w>", "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    transformers.CLIPTokenizer(vocabulary, [("t", "h"), ("i", "s</w>")]).save_pretrained(folder)
    return model


def record_transformer(folder: Path, model: Any, images: list[Image.Image]) -> None:
    name = type(model).__name__
    inputs: dict[str, Any] = {}
    is_pair = name in ("CLIPModel", "SiglipModel")
    if "Text" not in name:
        # The two back ends round differently, and a pair's logits magnify that a hundredfold. Skiff rounds as Pillow.
        processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil" if is_pair else "torchvision")
        inputs |= processor(images, return_tensors="pt")
    if is_pair or "Text" in name:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        if name.startswith("Siglip"):
            inputs["input_ids"] = torch.tensor(tokenizer(SENTENCES, padding="max_length", max_length=64).input_ids)
        else:
            inputs |= tokenizer(SENTENCES, padding=True, return_tensors="pt")
    outputs = model.eval()(**inputs)
    tasks = {"pixels": inputs.get("pixel_values"), "logits": outputs.get("logits")}
    for tower, key in {"image": "pixel_values", "text": "input_ids"}.items():
        if key in inputs:
            tasks[tower] = outputs.get(f"{tower}_embeds", outputs.get("pooler_output"))
    if is_pair:
        tasks["zero_shot"] = outputs.logits_per_image
    save_arrays(folder / "tasks.npz", tasks)
    if name.startswith("Dinov2"):  # which takes any size
        inputs["pixel_values"] = inputs["pixel_values"][..., :-9]
        outputs = model(**inputs)
    save_arrays(folder / "in.npz", inputs)
    save_arrays(folder / "want.npz", outputs)


def timm_pixels(model: Any, images: list[Image.Image]) -> torch.Tensor:
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return torch.stack([transform(image) for image in images])


def seed_timm(folder: Path, name: str, settings: dict[str, Any], images: list[Image.Image]) -> Any:
    model: Any = timm.create_model(name, num_classes=5)
    model.pretrained_cfg |= {"input_size": (3, 75, 75)} | settings
    for key, weight in model.named_parameters():
        if weight.dim() > 1:
            weight.normal_(0, weight[0].numel() ** -0.5)
        else:
            weight.normal_(0 if key.endswith("bias") else 0.7, 0.1)
    # With the statistics of real activations, a deep network neither fades nor explodes.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    pixels = timm_pixels(model, images)
    model.train()(torch.cat([pixels, pixels.flip(1, 2)]))
    timm.models._hub.save_for_hf(model, folder, {"label_names": list("abcde")}, safe_serialization=True)
    return model


def record_timm(folder: Path, model: Any, images: list[Image.Image]) -> None:
    pixels = timm_pixels(model, images)
    features = model.eval().forward_features(pixels)
    logits = model.forward_head(features)
    vectors = model.forward_head(features, pre_logits=True)
    save_arrays(folder / "in.npz", {"pixel_values": pixels})
    save_arrays(folder / "want.npz", {"logits": logits})
    save_arrays(folder / "tasks.npz", {"pixels": pixels, "logits": logits, "image": vectors})


def main(root: Path, repositories: list[str]) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    images = [
        Image.fromarray(load_sample_image("china.jpg")),
        Image.fromarray(load_sample_image("flower.jpg")[:, 150:497]),
    ]
    for i, image in enumerate(images):
        image.save(root / f"{i}.png")
    (root / "labels.json").write_text(json.dumps(LABELS))
    for i, (name, settings) in enumerate(SEEDED):
        folder = root / f"{name}-{i}"
        record_transformer(folder, seed_transformer(folder, name, settings), images)
    for name, settings in SEEDED_TIMM.items():
        record_timm(root / name, seed_timm(root / name, name, settings, images), images)
    for repository in repositories:
        folder = root / repository.replace("/", "--")
        folder.mkdir()
        for file in ["config.json", "model.safetensors", *companions(repository)]:
            (folder / file).symlink_to(hf_hub_download(repository, file))
        if repository.startswith("timm/"):
            record_timm(folder, timm.create_model(f"local-dir:{folder}", pretrained=True), images)
        else:
            record_transformer(folder, transformers.AutoModel.from_pretrained(folder), images)


def companions(repository: str) -> list[str]:
    if repository.startswith("timm/"):
        return []
    tokenizer = ["tokenizer.json", "tokenizer_config.json", "spiece.model"] if "siglip" in repository else []
    return ["preprocessor_config.json", *tokenizer]


main(Path(sys.argv[1]), sys.argv[2:])
