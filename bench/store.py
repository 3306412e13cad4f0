"""The folder of models: MODEL/model.onnx, with rule.json, CASE.in.npz and CASE.want.npz beside it."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bench.inputs import Arrays
from bench.suite import Case, Model

REPOSITORY = Path(__file__).resolve().parent.parent
MODELS = Path(os.environ.get("SKIFF_MODELS") or REPOSITORY / ".cache" / "models").resolve()


def onnx_path(model: Model) -> Path:
    return MODELS / model.folder / "model.onnx"


def checkpoint_path(model: Model) -> Path:
    return MODELS / model.folder / "checkpoint"


def inputs_path(model: Model, case: Case) -> Path:
    return MODELS / model.folder / f"{case.name}.in.npz"


def want_path(model: Model, case: Case) -> Path:
    return MODELS / model.folder / f"{case.name}.want.npz"


def is_complete(model: Model) -> bool:
    return onnx_path(model).exists() and all(
        inputs_path(model, case).exists() and want_path(model, case).exists() for case in model.cases
    )


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes path if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder) / "partial"
        yield partial
        partial.replace(path)


def save_rule(model: Model) -> None:
    """Leave the rule of agreement where the Go tests find it."""
    with atomic(MODELS / model.folder / "rule.json") as partial:
        partial.write_text(json.dumps(asdict(model.rule)) + "\n", encoding="utf-8")


def save(path: Path, arrays: Arrays) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)
