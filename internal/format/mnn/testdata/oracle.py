"""Write MNN files with their inputs and expected outputs: oracle.py FOLDER operators|MODEL_FOLDER [int8].

Each case is FOLDER/NAME/model.mnn, with in.npz, and mnn.npz or onnx.npz for what each engine gives.
"""

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import described
import operators

from bench import store
from bench.peers import mnn_quantize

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


def int8_network(model: Path, folder: Path) -> None:
    inputs = store.load(min(model.glob("*.in.npz")))
    operators.convert(model / "model.onnx", inputs, [], folder)
    mnn_quantize.quantize(folder / "model.mnn", folder / "model.mnn", inputs)
    operators.record(folder)


def cases(subject: str, kind: str = "floats") -> Iterable[tuple[str, Callable[[Path], None]]]:
    if subject == "operators":
        return chain(operators.cases(), described.cases())
    if kind == "int8":
        return [("int8", partial(int8_network, Path(subject)))]
    return ((form, partial(network, Path(subject), flags)) for form, flags in FORMS.items())


def main(root: Path, *subject: str) -> Iterator[str]:
    """Yield the names of the cases that could not be made."""
    for name, job in cases(*subject):
        (root / name).mkdir()
        # MNN's converter keeps global state.
        process = multiprocessing.get_context("fork").Process(target=job, args=(root / name,))
        process.start()
        process.join()
        if process.exitcode != 0:
            yield name


if __name__ == "__main__":
    sys.exit(", ".join(main(Path(sys.argv[1]), *sys.argv[2:])) or 0)
