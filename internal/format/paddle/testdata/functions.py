"""Exports each call of functions.txt, in a folder with inputs and Paddle's outputs.

Usage: functions.py FOLDER pir|legacy

FOLDER/public.txt lists all the public functions, and FOLDER/calls.txt each folder with its call.
"""

import inspect
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.update(FLAGS_enable_pir_api=str(int(sys.argv[2] == "pir")))

import numpy as np
import paddle
from paddle import static

Arrays = dict[str, np.ndarray]

IS_PIR = sys.argv[2] == "pir"
MODULES = {"paddle": paddle, "F": paddle.nn.functional}
BATCHES = (2, 3)
FIXED = "  # fixed batch"
BROKEN_IN_PLACE = {"paddle.gcd_", "paddle.lcm_", "paddle.ldexp_", "paddle.less_"}  # Paddle fails to export these


def operands(batch: int, seed: int) -> Arrays:
    """Returns the tensors that calls may name. Those whose shapes follow the batch are exported with it open."""
    random = np.random.default_rng(seed)

    def normal(*shape: int) -> np.ndarray:
        return random.standard_normal(shape).astype("float32")

    def uniform(low: float, high: float, *shape: int) -> np.ndarray:
        return random.uniform(low, high, shape).astype("float32")

    def whole(low: int, high: int, *shape: int) -> np.ndarray:
        return random.integers(low, high, shape)

    usual = (batch, 4, 6)
    odd = normal(*usual)
    odd[:, 0, :5] = [np.nan, np.inf, -np.inf, 0.0, -0.0]
    return {
        "x": normal(*usual),
        "y": normal(*usual),
        "unit": uniform(0.05, 0.95, *usual),
        "positive": uniform(0.1, 9, *usual),
        "odd": odd,
        "gaps": np.where(uniform(0, 1, *usual) < 0.25, np.float32("nan"), normal(*usual)),
        "ties": whole(-2, 3, *usual).astype("float32"),
        "i": whole(-20, 20, *usual),
        "j": whole(1, 7, *usual),
        "mask": normal(*usual) > 0,
        "flags": normal(*usual) > 0,
        "rows": normal(batch, 6),
        "others": normal(batch, 6),
        "labels": whole(0, 6, batch),
        "places": whole(0, 6, batch, 4, 3),
        "beams": whole(0, 6, *usual),
        "line": normal(batch, 4, 9),
        "image": normal(batch, 4, 6, 8),
        "photo": normal(batch, 4, 3 * batch, 2 * batch + 3),
        "clip": normal(batch, 4, batch + 2, 3 * batch, 5),
        "volume": normal(batch, 4, 5, 6, 7),
        "grid": uniform(-1.6, 1.6, batch, 3, 5, 2),
        "grid3": uniform(-1.6, 1.6, batch, 2, 3, 4, 3),
        "vector": normal(6),
        "four": uniform(0.5, 2, 4),
        "matrix": normal(6, 5),
        "picks": np.array([3, 0, 3, 1]),
        "distinct": np.array([2, 0, 3]),
        "filter1": normal(4, 2, 3),
        "filter2": normal(4, 2, 3, 3),
        "filter3": normal(4, 2, 2, 3, 3),
    }


def public() -> list[str]:
    return [
        f"{prefix}.{name}"
        for prefix, module in MODULES.items()
        for name in sorted(set(module.__all__))
        if callable(getattr(module, name, None)) and not inspect.isclass(getattr(module, name))
    ]


def calls() -> Iterator[str]:
    """Yields the listed calls, and the form in place of each function's first."""
    waiting = set(public()) - BROKEN_IN_PLACE
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        yield line
        name, _, arguments = line.partition("(")
        if name + "_" in waiting:
            waiting.remove(name + "_")
            yield f"{name}_({arguments}"


def evaluate(call: str, tensors: dict[str, Any]) -> list[Any]:
    return paddle.utils.flatten(eval(call, MODULES | tensors))


def export(folder: Path, call: str, sets: list[Arrays]) -> None:
    """Saves a program as paddle.jit.save does, without the time that it takes to translate Python."""
    first, second = sets
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        feeds = {}
        for name, array in first.items():
            shape = [a if a == b else -1 for a, b in zip(array.shape, second[name].shape, strict=True)]
            feeds[name] = static.data(name, shape, array.dtype)
        results = evaluate(call, feeds)
        static.save_inference_model(str(folder / "model"), list(feeds.values()), results, static.Executor())


def run_eagerly(call: str, arrays: Arrays) -> list[np.ndarray]:
    paddle.disable_static()
    return [y.numpy() for y in evaluate(call, {name: paddle.to_tensor(x) for name, x in arrays.items()})]


def run_saved(folder: Path, arrays: Arrays) -> list[np.ndarray]:
    """Is for legacy programs, from which Paddle's functions now drop some of their arguments."""
    executor = static.Executor()
    program, _, results = static.load_inference_model(str(folder / "model"), executor)
    return executor.run(program, arrays, results)


def save(folder: Path, call: str) -> None:
    batches = BATCHES[:1] * 2 if call.endswith(FIXED) else BATCHES
    words = re.findall(r"(?<![.\w\"])\w+\b(?!=)", call)
    sets = [{k: x for k, x in operands(batch, seed).items() if k in words} for seed, batch in enumerate(batches)]
    export(folder, call, sets)
    for number, arrays in enumerate(sets):
        results = run_eagerly(call, arrays) if IS_PIR else run_saved(folder, arrays)
        np.savez(folder / f"in{number}.npz", *arrays.values())
        np.savez(folder / f"out{number}.npz", *results)


def main() -> None:
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    saved, failures = [], []
    for number, call in enumerate(calls()):
        if not IS_PIR and "nanmedian" in call:  # Paddle crashes on its own legacy program
            continue
        try:
            save(folder / str(number), call)
            saved.append(f"{number} {call}\n")
        except Exception as error:
            failures.append(f"{call}: {' '.join(str(error).split())[-200:]}")
    (folder / "public.txt").write_text("\n".join(public()))
    (folder / "calls.txt").write_text("".join(saved))
    if failures and IS_PIR:  # many functions have lost their legacy form
        sys.exit("\n".join(failures))


main()
