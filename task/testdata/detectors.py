"""Write a photograph and seeded detectors into a folder, and print what independent code finds with each."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from torchvision.ops import batched_nms, box_convert

Case = dict[str, Any]
NAMES = ["men's", 'a "b"', "caf\xe9\xa0'\"\\"]  # which Python quotes and escapes in different ways


def case(model: str, threshold: float, labels: list[str], scores: torch.Tensor, boxes: torch.Tensor) -> Case:
    edges = [dict(zip(["Left", "Top", "Right", "Bottom"], box, strict=True)) for box in boxes.tolist()]
    rows = zip(labels, scores.tolist(), edges, strict=True)
    objects = [{"Label": label, "Score": score, "Box": box} for label, score, box in rows]
    return {"Model": model, "Threshold": threshold, "Objects": sorted(objects, key=lambda o: -o["Score"])}


def detect(name: str, model: Any, processor: Any, photo: Image.Image, threshold: float) -> Case:
    inputs = processor(photo, return_tensors="pt")
    outputs = model(**inputs)
    arrays = {"pixel_values": inputs.pixel_values, "logits": outputs.logits, "pred_boxes": outputs.pred_boxes}
    np.savez(Path(sys.argv[1], model.config.model_type), **{key: x.numpy() for key, x in arrays.items()})
    found = processor.post_process_object_detection(outputs, threshold, [photo.size[::-1]])[0]
    labels = [model.config.id2label[label] for label in found["labels"].tolist()]
    return case(name, threshold, labels, found["scores"], found["boxes"])


def published_detr(photo: Image.Image) -> Case:
    repository = "facebook/detr-resnet-50"
    model = transformers.AutoModelForObjectDetection.from_pretrained(repository)
    return detect("", model, transformers.AutoImageProcessor.from_pretrained(repository), photo, 0.5)


def seeded_rt_detr(folder: Path, photo: Image.Image) -> Case:
    backbone = {"model_type": "rt_detr_resnet", "embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1] * 4}
    config = transformers.RTDetrV2Config(
        backbone_config=backbone | {"out_indices": [2, 3, 4]},
        encoder_hidden_dim=16,
        encoder_in_channels=[16, 24, 32],
        decoder_in_channels=[16] * 3,
        d_model=16,
        num_queries=4,
        decoder_layers=2,
    )
    model = transformers.RTDetrV2ForObjectDetection(config).eval()
    for name, weight in model.named_parameters():
        if weight.dim() > 1:
            weight.normal_(0, weight[0].numel() ** -0.5)
        else:
            weight.fill_(name.endswith("weight"))
    processor = transformers.RTDetrImageProcessor(size={"height": 96, "width": 160})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return detect(str(folder), model, processor, photo, 0.1)


def constant_yolo(path: Path, side: int, table: torch.Tensor) -> None:
    image = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, side, side])
    output = helper.make_tensor_value_info("output0", TensorProto.FLOAT, list(table.shape))
    node = helper.make_node("Constant", [], ["output0"], value=numpy_helper.from_array(np.array(table.numpy())))
    graph = helper.make_graph([node], "yolo", [image], [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {"names": repr(dict(enumerate(NAMES)))})
    onnx.save(model, path)


def seeded_yolo(path: Path, anchored: bool, photo: Image.Image) -> Case:
    """Its output is a table of random boxes, from which torchvision chooses."""
    side, count = 128, 336 * (3 if anchored else 1)
    boxes = torch.cat([torch.rand(count, 2) * side, 30 + torch.rand(count, 2) * 40], 1)
    chances, classes = torch.rand(count, 1), torch.rand(count, len(NAMES))
    table = torch.cat([boxes, chances, classes], 1) if anchored else torch.cat([boxes, classes], 1).T
    constant_yolo(path, side, table[None])
    scores, labels = (classes * chances if anchored else classes).max(1)
    corners = box_convert(boxes, "cxcywh", "xyxy")
    kept = batched_nms(corners, scores, labels, 0.45 if anchored else 0.7)
    kept = kept[scores[kept] > 0.25][:300]
    gain = side / photo.width
    bar = (side - photo.height * gain) / 2
    inside = (corners[kept] - torch.tensor([0, bar, 0, bar])) / gain
    inside = inside.clamp(torch.tensor(0), torch.tensor(photo.size * 2))
    return case(str(path), 0.25, [NAMES[label] for label in labels[kept]], scores[kept], inside)


def main(root: Path) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    torch.set_grad_enabled(False)
    with files("sklearn").joinpath("datasets", "images", "china.jpg").open("rb") as file:
        photo = Image.open(file).crop((0, 107, 640, 427))
    photo.save(root / "photo.png")
    cases = [published_detr(photo), seeded_rt_detr(root / "rt-detr", photo)]
    cases += [seeded_yolo(root / "v5.onnx", True, photo), seeded_yolo(root / "v8.onnx", False, photo)]
    json.dump(cases, sys.stdout)


main(Path(sys.argv[1]))
