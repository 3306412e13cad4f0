"""Give an MNN file int8 activations, and save what MNN computes with it: mnn_quantize SOURCE TARGET IN.npz OUT.npz.

A process of its own, since MNN's quantiser keeps global state.
"""

import json
import sys
from contextlib import chdir
from pathlib import Path

# The mnnquant command wraps this extension, and also uploads usage logs.
import _tools
import numpy as np
from PIL import Image

from bench import store
from bench.inputs import Arrays
from bench.peers.mnn import Mnn


def quantize(source: Path, target: Path, inputs: Arrays, method: str = "KL") -> None:
    """Calibrate on one batch of colour images, which the tool reads from files of bytes."""
    (images,) = inputs.values()
    lowest, step = float(images.min()), float(np.ptp(images)) / 255
    pixels = np.rint((images - lowest) / step).astype(np.uint8).transpose(0, 2, 3, 1)
    source = source.resolve()
    with store.atomic(target.resolve()) as partial, chdir(partial.parent):  # the tool leaves files where it runs
        Path("images").mkdir()
        for i, image in enumerate(pixels):
            Image.fromarray(image).save(f"images/{i}.png")
        settings = {
            "path": "images",
            "format": "RGB",
            "height": images.shape[2],
            "width": images.shape[3],
            "mean": [-lowest / step] * 3,
            "normal": [step] * 3,
            "feature_quantize_method": method,
            "winogradOpt": False,
        }
        Path("settings.json").write_text(json.dumps(settings), encoding="utf-8")
        _tools.mnnquant(["mnnquant", str(source), str(partial), "settings.json"])


if __name__ == "__main__":
    float_file, int8_file, inputs_file, outputs_file = map(Path, sys.argv[1:])
    quantize(float_file, int8_file, store.load(inputs_file))
    engine = Mnn(int8_file, 1)
    store.save(outputs_file, engine.run(store.load(inputs_file)))
