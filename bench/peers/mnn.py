"""MNN's CPU back end, through its Module interface."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import MNN
import numpy as np

from bench.inputs import Arrays

CPU_BACKEND = 0
WINOGRAD_MEMORY_LEVEL = 3  # the hint's number; level 0 keeps to the smallest and most exact tiles


class Mnn:
    def __init__(self, path: Path, threads: int) -> None:
        self.path = path.with_suffix(".mnn")
        self.threads = threads
        self.small_tiles = False
        if not self.path.exists():
            line = [sys.executable, "-m", "bench.peers.mnn_convert", str(path), str(self.path)]
            done = subprocess.run(line, capture_output=True, text=True, errors="replace", check=False)
            if done.returncode != 0:
                raise RuntimeError(f"could not convert: {(done.stdout + done.stderr)[-200:]}")
        self.load()

    def load(self) -> None:
        config = {"backend": CPU_BACKEND, "numThread": self.threads, "precision": "high"}
        self.runtime = MNN.nn.create_runtime_manager((config,))
        if self.small_tiles:
            self.runtime.set_hint(WINOGRAD_MEMORY_LEVEL, 0)
        self.module = MNN.nn.load_module_from_file(str(self.path), [], [], runtime_manager=self.runtime)
        info = self.module.get_info()
        self.inputs, self.outputs = info["inputNames"], info["outputNames"]

    def tighten(self) -> bool:
        if self.small_tiles:
            return False
        self.small_tiles = True
        self.load()
        return True

    def run(self, inputs: Arrays) -> Arrays:
        results = self.module.forward([variable(inputs[name]) for name in self.inputs])
        if len(results) != len(self.outputs):
            raise RuntimeError("the run gave no outputs")
        # The arrays are views of these, which must outlive them.
        self.results = [MNN.expr.convert(result, MNN.expr.NCHW) for result in results]
        return {name: result.read() for name, result in zip(self.outputs, self.results, strict=True)}


def variable(array: np.typing.NDArray[Any]) -> Any:
    if array.dtype.kind == "i":
        return MNN.expr.const(array.astype(np.int32), list(array.shape), MNN.expr.NCHW, MNN.expr.int)
    return MNN.expr.const(array, list(array.shape), MNN.expr.NCHW, MNN.expr.float)
