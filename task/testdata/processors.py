"""Write what each folder's image processor makes of the images in the first folder given."""

import sys
from pathlib import Path

import numpy as np
import transformers
from PIL import Image

images = [Image.open(path) for path in sorted(Path(sys.argv[1]).iterdir())]
for folder in map(Path, sys.argv[2:]):
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    np.savez(folder / "want.npz", *[processor(image, return_tensors="np")["pixel_values"] for image in images])
