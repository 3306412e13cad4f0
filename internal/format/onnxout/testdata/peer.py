"""Judges exported models with ONNX's checker and ONNX Runtime.

Standard input lists folders that hold an exported model.onnx. The argument says
what else they hold: "nothing", "cases" of ONNX's test layout with the original.onnx,
or "arrays" as NAME.in.npz and NAME.want.npz, with the limit in rule.json.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options)


def read(folder: Path, prefix: str) -> list[Any]:
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{i}.pb")) for i in range(count)]


def run_case(path: Path) -> None:
    model, data = session(path), path.parent / "test_data_set_0"
    names = [port.name for port in model.get_inputs()]
    outputs = model.run(None, dict(zip(names, read(data, "input"), strict=True)))
    for got, want in zip(outputs, read(data, "output"), strict=True):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-7, strict=True)
        else:
            np.testing.assert_array_equal(got, want)


def judge_case(folder: Path) -> bool:
    """Holds ONNX Runtime to the export only if it passes the original."""
    try:
        run_case(folder / "original.onnx")
    except Exception:
        return False
    run_case(folder / "model.onnx")
    return True


def judge_arrays(folder: Path) -> bool:
    model, rule = session(folder / "model.onnx"), json.loads((folder / "rule.json").read_text())
    for inputs in folder.glob("*.in.npz"):
        wanted = np.load(str(inputs).replace(".in.npz", ".want.npz"))
        for name, got in zip(wanted, model.run(list(wanted), dict(np.load(inputs))), strict=True):
            want = wanted[name].astype(np.float64)
            if rule.get("cosine"):
                cosine = np.vdot(got, want) / np.linalg.norm(got) / np.linalg.norm(want)
                np.testing.assert_array_less(1 - cosine, rule["limit"])
            else:
                largest = np.abs(want[np.isfinite(want)]).max(initial=0)
                np.testing.assert_allclose(got.astype(np.float64), want, 0, rule["limit"] * largest, strict=True)
    return True


def main() -> int:
    judge = {"nothing": lambda _: False, "cases": judge_case, "arrays": judge_arrays}[sys.argv[1]]
    folders, ran, failed = sys.stdin.read().splitlines(), 0, 0
    for folder in map(Path, folders):
        try:
            onnx.checker.check_model(folder / "model.onnx", full_check=True)
            ran += judge(folder)
        except Exception as error:
            failed += 1
            print(f"{folder.name}: {' '.join(str(error).split())[:300]}")
    print(f"{len(folders)} checked, {ran} run by ONNX Runtime, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
