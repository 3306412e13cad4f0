"""Models that no tool at hand writes, described in the JSON that MNN's converter reads."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from operators import noise, weights

from bench import store
from bench.inputs import Arrays
from bench.peers import mnn_convert
from bench.peers.mnn import Mnn

Fields = dict[str, Any]


class Net:
    """A list of operators, whose tensors go by names. Those that start with y are the outputs."""

    def __init__(self, inputs: Arrays) -> None:
        self.inputs = inputs
        self.names: list[str] = []
        self.ops: list[Fields] = []
        self.ranges: dict[str, Fields] = {}
        for name, x in inputs.items():
            dtype = "DT_INT32" if x.dtype.kind == "i" else "DT_FLOAT"
            self.add(f"{name} = Input", "Input", dims=x.shape, dtype=dtype, dformat="NCHW")

    def add(self, line: str, table: str = "NONE", **fields: object) -> None:
        """Add an operator, given as "OUTPUTS = KIND INPUTS"."""
        outputs, call = (side.split() for side in line.split("="))
        self.names += outputs
        op = {"name": outputs[0], "type": call[0], "defaultDimentionFormat": "NCHW"}
        indices = {"inputIndexes": self.indices(call[1:]), "outputIndexes": self.indices(outputs)}
        self.ops.append(op | indices | ({"main_type": table, "main": fields} if table != "NONE" else {}))

    def indices(self, names: list[str]) -> list[int]:
        return [self.names.index(name) for name in names]

    def blocked(self, output: str, source: str) -> None:
        self.add(f"{output} = ConvertTensor {source}", "TensorConvertInfo", source="NCHW", dest="NC4HW4")

    def write(self, folder: Path) -> None:
        outputs = [name for name in self.names if name.startswith("y")]
        ranges = [{"index": self.names.index(name), "quantInfo": info} for name, info in self.ranges.items()]
        net = {"oplists": self.ops, "tensorName": self.names, "outputName": outputs, "extraTensorDescribe": ranges}
        text = json.dumps(net)
        (folder / "model.json").write_text(text, encoding="utf-8")
        mnn_convert.run("JSON", folder / "model.json", folder / "model.mnn")
        store.save(folder / "in.npz", self.inputs)


def codes(*shape: int) -> list[int]:
    return [int(code) for code in np.random.default_rng(sum(shape)).integers(-127, 128, shape).flat]


def scales(count: int, about: float) -> list[float]:
    return [about * (1 + channel / 7.3) for channel in range(count)]


def int8_operators() -> Net:
    """Use the older spelling, with a scale for each channel. MNN itself no longer runs EltwiseInt8."""
    net = Net({"x": noise(2, 8, 6, 6)})
    net.blocked("blocked", "x")
    net.add("q = FloatToInt8 blocked", "QuantizedFloatParam", tensorScale=scales(8, 30), clampMin=-127)
    window = {"kernelX": 3, "kernelY": 3, "padX": 1, "padY": 1, "outputCount": 8, "inputCount": 8}
    dense = {"weight": codes(8, 8, 3, 3), "bias": [50 * code for code in codes(8)], "scale": scales(8, 1e-3)}
    net.add("conv = ConvInt8 q", "Convolution2D", common=window | {"relu": True}, symmetricQuan=dense)
    shifted = dense | {"zeroPoint": -9, "outputZeroPoint": -20}
    net.add("shifted = ConvInt8 q", "Convolution2D", common=window | {"relu": True}, symmetricQuan=shifted)
    each = dense | {"weight": codes(8, 3, 3), "scale": scales(8, 3e-3)}
    net.add("depthwise = DepthwiseConvInt8 q", "Convolution2D", common=window | {"group": 8}, symmetricQuan=each)
    square = {"kernelX": 2, "kernelY": 2, "strideX": 2, "strideY": 2}
    # On x86, MNN takes negative codes for greater than positive ones, so this follows a ReLU.
    net.add("maximum = Pooling conv", "Pool", type="MAXPOOL", **square)
    net.add("mean = Pooling q", "Pool", type="AVEPOOL", **square)
    for name in ("q", "conv", "shifted", "depthwise", "maximum", "mean"):
        net.add(f"y_{name} = Int8ToFloat {name}", "QuantizedFloatParam", tensorScale=scales(8, 0.1), zeroPoint=3)
    return net


def int8_layer() -> Net:
    """Use a ConvInt8 with a bias of floats, whose tensors' ranges overrule its own scales."""
    net = Net({"x": noise(2, 8, 6, 6)})
    net.blocked("blocked", "x")
    stored = {"buffer": codes(8, 8, 3, 3), "alpha": scales(8, 2e-3), "type": 4, "quantScale": 1}
    layer = {
        "common": {"kernelX": 3, "kernelY": 3, "padX": 1, "padY": 1, "outputCount": 8, "inputCount": 8, "relu": True},
        "bias": weights(8).tolist(),
        "quanParameter": stored | {"scaleIn": 0.03, "scaleOut": 0.05},
        "symmetricQuan": {"zeroPoint": 7, "outputZeroPoint": -30},
    }
    net.add("y = ConvInt8 blocked", "Convolution2D", **layer)
    net.ranges = {"blocked": {"scale": 0.021, "zero": -4}, "y": {"scale": 0.033, "zero": -90}}
    return net


def tensorflow_arrays() -> Net:
    integers = {"size": [4], "order": [2, 0, 3, 1], "at": [1], "picks": [3, 1, 1]}
    net = Net({"x": noise(4, 2, 3), "row": noise(2, 3)} | {k: np.array(x, np.int32) for k, x in integers.items()})
    item: Fields = {"element_shape": [2, 3], "identical_element_shapes": True}
    net.add("handle empty = TensorArray size", "TensorArray", **item)
    net.add("full = TensorArrayScatter handle order x empty", "TensorArray", **item)
    net.add("changed = TensorArrayWrite handle at row full", "TensorArray", **item)
    net.add("y_read = TensorArrayRead handle at full", "TensorArray", **item)
    net.add("y_blank = TensorArrayRead handle at empty", "TensorArray", **item)
    net.add("y_gathered = TensorArrayGather handle picks changed", "TensorArray", **item)
    net.add("y_size = TensorArraySize handle changed", "TensorArray", **item)
    return net


def caffe_ssd(*, refined: bool) -> Net:
    priors, classes = 5 * 7 * (6 + 4), 4
    inputs = {"map": noise(1, 4, 5, 7), "image": noise(1, 3, 50, 60), "offsets": noise(1, 4 * priors)}
    inputs |= {"scores": abs(weights(1, classes * priors))}
    if refined:
        inputs |= {"objects": abs(weights(1, 2 * priors)), "moves": noise(4 * priors).reshape(1, -1)}
    net = Net(inputs)
    for name in inputs:
        net.blocked(f"{name}4", name)
    common: Fields = {"variances": [0.1, 0.1, 0.2, 0.2], "offset": 0.5, "aspectRatios": [2, 3, 2]}
    net.add("y_wide = PriorBox map4 image4", "PriorBox", minSizes=[12], maxSizes=[20], flip=True, **common)
    stated: Fields = {"imageWidth": 64, "imageHeight": 48, "stepWidth": 9, "stepHeight": 10, "aspectRatios": [0.7]}
    net.add("y_clipped = PriorBox map4 image4", "PriorBox", minSizes=[9, 30], clip=True, **common | stated)
    net.add("priors = Concat y_wide y_clipped", "Axis", axis=2)
    limits: Fields = {"nmsThresholdold": 0.3, "confidenceThreshold": 0.2, "objectnessScore": 0.2}
    limits["keepTopK"] = 500 if refined else 40  # more and fewer than there are detections
    line = "y = DetectionOutput offsets4 scores4 priors" + " objects4 moves4" * refined
    net.add(line, "DetectionOutput", classCount=classes, shareLocation=1, codeType=2, **limits)
    return net


def tensorflow_ssd() -> Net:
    anchors = np.random.default_rng(0).uniform(0.2, 0.6, (200, 4)).astype(np.float32)
    net = Net({"offsets": noise(1, 200, 4), "scores": noise(1, 200, 6), "anchors": anchors})
    limits: Fields = {"maxDetections": 12, "maxClassesPerDetection": 1, "nmsScoreThreshold": 0.5, "iouThreshold": 0.4}
    line = "y_boxes y_classes y_scores y_count = DetectionPostProcess offsets scores anchors"
    net.add(line, "DetectionPostProcessParam", numClasses=5, centerSizeEncoding=[10, 9, 5, 4], **limits)
    return net


def record(describe: Callable[[], Net], folder: Path) -> None:
    net = describe()
    net.write(folder)
    engine = Mnn(folder / "model.mnn", 1)
    store.save(folder / "mnn.npz", engine.run(net.inputs))


def cases() -> Iterator[tuple[str, Callable[[Path], None]]]:
    yield "int8-operators", partial(record, int8_operators)
    yield "int8-layer", partial(record, int8_layer)
    yield "tensorflow-arrays", partial(record, tensorflow_arrays)
    yield "caffe-ssd", partial(record, partial(caffe_ssd, refined=False))
    yield "caffe-refinedet", partial(record, partial(caffe_ssd, refined=True))
    yield "tensorflow-ssd", partial(record, tensorflow_ssd)
