"""PyTorch, eager and in float32, from host memory to host memory."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import median

import torch

from bench.engine import EngineError
from bench.export.__main__ import build
from bench.inputs import Arrays
from bench.suite import Model

# These are the rules of skiff bench.
WARM_UP_SECONDS, TIMED_SECONDS, LEAST_RUNS = 0.3, 2.0, 3


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        raise EngineError(f"PyTorch: {error}") from error


@engine_errors()
def open_device(name: str) -> str:
    """Prepare a device for timing, and describe it."""
    # TF32 keeps 10 bits of each factor, and cuDNN uses it unless told not to.
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]
    torch.backends.cudnn.benchmark = True
    device = torch.zeros(1, device=name).device
    return f"{name}, {torch.cuda.get_device_name(device)}" if device.type == "cuda" else name


class PyTorch:
    @engine_errors()
    def __init__(self, model: Model, device: str) -> None:
        if model.exporter == "published":
            # The file has no module of its own, but the checkpoint that it was made from has its weights.
            model = replace(model, network=model.architecture, attention="sdpa")
        network = build(model)
        self.device = device
        self.module = network.module.eval().to(device)
        (self.output,) = network.outputs

    def forward(self, inputs: list[torch.Tensor]) -> torch.Tensor:
        result: torch.Tensor = self.module(*(tensor.to(self.device) for tensor in inputs))
        return result

    @engine_errors()
    @torch.inference_mode()
    def run(self, arrays: Arrays) -> Arrays:
        return {self.output: self.forward(list(map(torch.from_numpy, arrays.values()))).cpu().numpy()}

    @engine_errors()
    @torch.inference_mode()
    def median_ms(self, arrays: Arrays) -> float:
        inputs = list(map(torch.from_numpy, arrays.values()))
        output = self.forward(inputs).cpu()  # reused, as Skiff's is

        def repeat(seconds: float, least: int) -> list[float]:
            times: list[float] = []
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end or len(times) < least:
                output.copy_(self.forward(inputs))  # a copy to the host waits for the device
                times.append(time.perf_counter() - start)
            return times

        repeat(WARM_UP_SECONDS, 0)
        return median(repeat(TIMED_SECONDS, LEAST_RUNS)) * 1e3
