"""Check an exported model, and print its accuracy under ONNX Runtime. Usage: DIR MODEL"""

import gzip
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def read(name: str, header: int) -> np.ndarray:
    path = Path(sys.argv[1]) / name
    data = path.read_bytes() if path.exists() else gzip.decompress(path.with_suffix(".gz").read_bytes())
    return np.frombuffer(data, np.uint8, offset=header)


onnx.checker.check_model(sys.argv[2], full_check=True)
session = onnxruntime.InferenceSession(sys.argv[2])
images = read("t10k-images-idx3-ubyte", 16).reshape(-1, 1, 28, 28).astype(np.float32) / 255
scores = np.concatenate([session.run(["scores"], {"images": part})[0] for part in np.array_split(images, 20)])
print(np.mean(scores.argmax(1) == read("t10k-labels-idx1-ubyte", 8)))
