"""Save one picture in many ways in the folder given, and beside each file its pages as Pillow reads them."""

import sys
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

FOLDER = Path(sys.argv[1])
RAMP = Image.linear_gradient("L").resize((67, 45))
PICTURE = Image.merge("RGB", [RAMP, RAMP.rotate(180), Image.radial_gradient("L").resize(RAMP.size)])


def save(name: str, image: Image.Image, **options: Any) -> None:
    path = FOLDER / name
    image.save(path, **options)
    with Image.open(path) as saved:
        pages = getattr(saved, "n_frames", 1) if saved.format == "TIFF" else 1
    for page in range(pages):
        with Image.open(path) as saved:
            saved.seek(page)
            ImageOps.exif_transpose(saved).convert("RGB").save(FOLDER / f"{name}.{page}.ppm")


for mode in ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK"]:
    for compression in ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]:
        save(f"{mode}-{compression}.tif", PICTURE.convert(mode), compression=compression)
for compression in ["tiff_ccitt", "group3", "group4"]:
    save(f"{compression}.tif", PICTURE.convert("1"), compression=compression, strip_size=64)
save("fill-bits.tif", PICTURE.convert("1"), compression="group3", strip_size=64, tiffinfo={292: 4, 266: 2})
for mode in ["L", "RGB", "YCbCr"]:
    save(f"{mode}-jpeg.tif", PICTURE.convert(mode), compression="jpeg")
save("big.tif", PICTURE, big_tiff=True, save_all=True, append_images=[RAMP.resize((9, 30))])

turned = Image.Exif()
turned[274] = 6
XMP = b'<rdf:Description tiff:Orientation="8"/>'
for suffix in ["jpg", "png", "webp", "tif"]:
    save(f"exif.{suffix}", PICTURE, exif=turned)
    save(f"xmp.{suffix}", PICTURE, xmp=XMP, tiffinfo={700: XMP})
for suffix in ["gif", "png", "webp", "tif"]:
    save(f"frames.{suffix}", PICTURE, save_all=True, append_images=[PICTURE.rotate(180)], exif=turned)
