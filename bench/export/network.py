"""A PyTorch module with what an exporter must know about it."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

import torch

from bench.inputs import Arrays

TORCHSCRIPT_OPSET = 17


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module  # takes the example's tensors, in order
    example: Arrays
    outputs: list[str]
    axes: dict[str, dict[int, str]] = field(default_factory=dict)  # the dynamic ones, by tensor

    def export(self, path: Path, exporter: str) -> None:
        dynamo = exporter == "dynamo"
        shapes = tuple(self.axes.get(name, {}) for name in self.example)
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.module.eval(),
                tuple(torch.from_numpy(array) for array in self.example.values()),
                str(path),
                input_names=list(self.example),
                output_names=self.outputs,
                dynamo=dynamo,
                opset_version=None if dynamo else TORCHSCRIPT_OPSET,
                dynamic_axes=None if dynamo else self.axes,
                dynamic_shapes=(shapes,) if dynamo else None,  # nested, as forward takes *tensors
                external_data=False,
                verbose=False,
            )
