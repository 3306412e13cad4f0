"""Write MNN files with their inputs and expected outputs: oracle.py FOLDER operators|MODEL_FOLDER.

Each case is FOLDER/NAME/model.mnn, with in.npz, and mnn.npz or onnx.npz for what each engine gives.
"""

import multiprocessing
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import described
import operators

from bench import store

FORMS = {
    "float32": [],
    "float16": ["--fp16"],
    "8-bit": ["--weightQuantBits", "8"],
    "4-bit-blocks": ["--weightQuantBits", "4", "--weightQuantBlock", "32", "--saveExternalData"],
}


def network(model: Path, flags: list[str], folder: Path) -> None:
    cases = sorted(model.glob("*.in.npz"))
    case = next((case for case in cases if case.name.startswith("3x")), cases[0])  # a padded batch, if there is one
    operators.converted(model / "model.onnx", store.load(case), flags, folder)
    if not flags:
        store.save(folder / "onnx.npz", store.load(case.with_name(case.name.replace(".in.", ".want."))))


def main(root: Path, subject: str) -> Iterator[str]:
    """Yield the names of the cases that could not be made."""
    forms = ((form, partial(network, Path(subject), flags)) for form, flags in FORMS.items())
    for name, job in chain(operators.cases(), described.cases()) if subject == "operators" else forms:
        (root / name).mkdir()
        # MNN's converter keeps global state.
        process = multiprocessing.get_context("fork").Process(target=job, args=(root / name,))
        process.start()
        process.join()
        if process.exitcode != 0:
            yield name


if __name__ == "__main__":
    sys.exit(", ".join(main(Path(sys.argv[1]), sys.argv[2])) or 0)
