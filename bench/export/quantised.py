"""Narrower copies of float32 models, made by ONNX Runtime's tools."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from bench import store, suite
from bench.export import blocks, samples
from bench.inputs import Arrays

FORMATS = {"qdq": quantization.QuantFormat.QDQ, "qoperator": quantization.QuantFormat.QOperator}
BATCHES = 8


class Calibration:
    def __init__(self, batches: Iterable[Arrays]) -> None:
        self.batches = iter(batches)

    def get_next(self) -> Arrays | None:
        return next(self.batches, None)


def calibration(source: str) -> Iterable[Arrays]:
    """Give a network what it was made for: photographs if it was trained, and noise if it is seeded."""
    if source == "resnet50":
        corners = ((0, 0), (0, 400), (200, 0), (200, 400))
        return ({"input": samples.crop(name, 224, 224, *corner)} for name in samples.PHOTOS for corner in corners)
    noise = np.random.default_rng(2).standard_normal((BATCHES, 1, 3, 224, 224), dtype=np.float32)
    return ({"input": batch} for batch in noise)


def write_int8(model: suite.Model, source: Path, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / "prepared.onnx"
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            path,
            Calibration(calibration(model.needs)),
            quant_format=FORMATS[model.exporter],
            per_channel=True,
            weight_type=quantization.QuantType.QInt8,
            activation_type=quantization.QuantType.QUInt8,
        )


def write(model: suite.Model, path: Path) -> None:
    source = store.onnx_path(suite.named(model.needs))
    if model.exporter == "blocks":
        blocks.write(source, path)
    elif model.exporter == "fp16":
        halved = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True))
        halved.topological_sort()  # the converter puts its casts last
        path.write_bytes(halved.model.SerializeToString())
    elif model.exporter == "q4":
        quantiser = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
        quantiser.process()
        quantiser.model.save_model_to_file(str(path))
    else:
        write_int8(model, source, path)
