"""Answer the request on standard input with transformers' pipelines and image processors."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image


def prepare(folder: Path, images: list[Image.Image]) -> None:
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    np.savez(folder / "want.npz", *[processor(image, return_tensors="np")["pixel_values"] for image in images])


def rerank(name: str, query: str, texts: list[str]) -> list[float]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    with torch.no_grad():
        logits = model(
            **tokenizer([query] * len(texts), texts, padding=True, truncation=True, return_tensors="pt")
        ).logits
    return [float(logit) for logit in logits[:, 0]]


def answer(request: dict[str, Any]) -> dict[str, Any]:
    images = [Image.open(path).convert("RGB") for path in request["Images"]]
    for folder in request["Processors"]:
        prepare(Path(folder), images)
    of_texts = transformers.pipeline("text-classification", request["TextModel"], device="cpu")
    of_images = transformers.pipeline("image-classification", request["ImageModel"], device="cpu")
    return {
        "Logits": rerank(request["Reranker"], request["Query"], request["Texts"]),
        "Texts": of_texts(request["Texts"], top_k=None, truncation=True),
        "Images": of_images(images, top_k=5),
    }


json.dump(answer(json.load(sys.stdin.buffer)), sys.stdout)
