"""The two readers. Each takes an image's path, and gives its lines and the seconds from file to text."""

import importlib
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Lines = list[tuple[str, list[list[float]]]]


def refuse_network(event: str, _: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("RapidOCR must not download anything")


class Rapid:
    """RapidOCR on ONNX Runtime, with its defaults but for the models and the threads."""

    def __init__(self, models: list[str], threads: int, arena: bool) -> None:
        sys.addaudithook(refuse_network)
        importlib.import_module("onnxruntime").disable_telemetry_events()
        importlib.import_module("cv2").setNumThreads(threads)
        settings: dict[str, Any] = {
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.intra_op_num_threads": threads,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": arena,
        }
        settings |= {f"{part}.model_path": path for part, path in zip(["Det", "Cls", "Rec"], models, strict=True)}
        self.engine = importlib.import_module("rapidocr").RapidOCR(params=settings)

    def __call__(self, path: Path) -> tuple[Lines, float]:
        start = time.perf_counter()
        result = self.engine(str(path))
        seconds = time.perf_counter() - start
        return list(zip(result.txts, result.boxes.tolist(), strict=True)) if result.txts else [], seconds


class Skiff:
    def __init__(self, program: Path, models: list[str], threads: int) -> None:
        command = [str(program), str(threads), *models]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def __call__(self, path: Path) -> tuple[Lines, float]:
        assert self.process.stdin and self.process.stdout
        print(path, file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        return [(line["Text"], [[p["X"], p["Y"]] for p in line["Box"]]) for line in reply["lines"]], reply["seconds"]
