"""Small models that between them use what MNN's converter and its expressions write."""

# ruff: noqa: E501

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import MNN
import numpy as np
import onnx
from onnx import numpy_helper, parser

from bench import store
from bench.inputs import Arrays
from bench.peers import mnn_convert, mnn_quantize
from bench.peers.mnn import Mnn, variable
from bench.peers.onnxruntime import OnnxRuntime

F = MNN.expr


def noise(*shape: int) -> Any:
    return np.random.default_rng(sum(shape)).standard_normal(shape, dtype=np.float32)


def weights(*shape: int) -> Any:
    return noise(*shape) * np.float32(0.3)


IMAGE = noise(2, 8, 6, 6)
CONSTANTS = {
    name: np.array(numbers, np.float32 if name.startswith("f") else np.int64)
    for name, numbers in {
        "zero": 0, "one": 1, "three": 3, "l0": [0], "l1": [1], "l2": [2], "last": [-1], "beyond": [-99], "pick": [-1, 0, 2],
        "rows": [0, 0, -1], "pads": [0, 0, 1, 2, 0, 0, 2, 1], "sizes": [2, 8, 9, 4], "parts": [3, 5], "tiles": [1, 2, 1, 2],
        "places": [[0, 1], [1, 3]], "fhalf": 0.5, "fscales": [1, 1, 2, 1.5], "fhot": [-1, 2],
        "fboxes": [[0, 0, 4, 4], [1, 2, 5, 4]], "images": [1, 0],
    }.items()
} | {
    "w": weights(6, 8, 3, 3), "wg": weights(8, 4, 3, 3), "wd": weights(8, 1, 3, 3), "wt": weights(8, 3, 3, 3),
    "w1": weights(4, 8, 3), "w3": weights(3, 1, 2, 3, 3), "b": weights(6), "c": weights(8), "m": weights(6, 5),
    "W": weights(1, 12, 36), "R": weights(1, 12, 4), "B": weights(1, 24),
    "grid": noise(2, 3, 5, 2), "slope": weights(8, 1, 1), "wide": weights(36, 64), "tall": weights(64, 32),
    "sparse": np.where(abs(noise(36, 64)) > 2, noise(36, 64), 0), "positive": abs(weights(8)),
    **{f"{p}{g}": weights(2, 4 * g, n) for g in (1, 3, 4) for p, n in (("W", 36), ("R", 4))},
    **{f"B{g}": weights(2, 8 * g) for g in (1, 3, 4)},
}  # fmt: skip

# Each line computes outputs, whose names start with y, from x, or from its rows r of [2, 8, 36].
BOTH = 'hidden_size=4, direction="bidirectional"'
ONNX = {
    "conv": """y0 = Conv<pads=[1,0,2,1], strides=[2,1]>(x, w, b)  y1 = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, w)
        y2 = Conv<group=2, dilations=[2,1]>(x, wg, c)  y3 = Conv<group=8>(x, wd, c)
        v = Unsqueeze(x, l1)  y5 = Conv<kernel_shape=[2,3,3], pads=[0,1,1,0,1,1]>(v, w3)""",
    "deconv": """y0 = ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,0]>(x, wt)
        y1 = ConvTranspose<strides=[2,2], group=8>(x, wd, c)  y2 = ConvTranspose<group=2>(x, wt, b)""",
    "pool": """y0 = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)  y1 = GlobalMaxPool(x)
        y2 = AveragePool<kernel_shape=[3,2], pads=[1,1,1,1]>(x)  y3 = MaxPool<kernel_shape=[3], pads=[1,1]>(r)
        y4 = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)
        y5 = RoiAlign<output_height=2, output_width=3, sampling_ratio=2>(x, fboxes, images)""",
    "resize": """y0 = Resize<mode="linear">(x, , fscales)  y1 = Resize<mode="cubic">(x, , , sizes)
        y2 = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , , sizes)
        y3 = Resize<mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , fscales)
        y5 = GridSample(x, grid)  y6 = GridSample<mode="nearest", padding_mode="border", align_corners=1>(x, grid)
        y4 = Resize<mode="nearest">(x, , fscales)""",
    "norm": """y0 = LayerNormalization(x, b, b)  y1 = InstanceNormalization(x, c, c)  y2 = LRN<size=3, alpha=0.5>(x)
        y3 = BatchNormalization(x, c, c, c, positive)  y4 = Softmax<axis=1>(x)  y5 = LogSoftmax<axis=3>(x)""",
    "activations": """y0 = Elu(x)  y1 = Selu(x)  y2 = LeakyRelu(x)  y3 = PRelu(x, slope)  y4 = HardSigmoid(x)  y5 = Erf(x)
        y6 = Softplus(x)  y7 = Softsign(x)  y8 = Clip(x, fhalf)  y9 = Round(x)  ya = Sign(x)  yb = Atan(x)  yc = Cosh(x)""",
    "logic": """p = Greater(x, fhalf)  n = Neg(x)  q = LessOrEqual(x, n)  u = Not(p)  a = And(u, q)  o = Or(p, q)
        y0 = Where(a, x, n)  y1 = Cast<to=1>(o)  i = Cast<to=7>(x)  k = Mod(i, three)  y2 = Cast<to=1>(k)
        y4 = Max(x, n)  z = NonZero(p)  y5 = Cast<to=1>(z)""",
    "layout": """y0 = Pad(x, pads, fhalf)  y1 = Pad<mode="reflect">(x, pads)  y2, y3 = Split<axis=1>(x, parts)
        y4 = Slice(x, last, beyond, l2, last)  y5 = Tile(x, tiles)  y6 = DepthToSpace<blocksize=2>(x)
        y7 = DepthToSpace<blocksize=2, mode="CRD">(x)  y8 = SpaceToDepth<blocksize=2>(x)  y9 = Flatten<axis=2>(x)""",
    "index": """y0 = Gather<axis=1>(x, pick)  y1 = GatherND(x, places)  n = Neg(y1)  y2 = ScatterND(x, places, n)
        y3, i = TopK<axis=1>(x, l2)  y4 = GatherElements<axis=1>(x, i)  y5 = ScatterElements<axis=1>(x, i, y3)
        a = ArgMax<axis=1>(x)  y6 = Cast<to=1>(a)  y7 = CumSum<reverse=1>(x, one)  y8 = Trilu(x)""",
    "reduce": """y0 = ReduceMean<axes=[1,3]>(x)  y1 = ReduceSum<keepdims=0>(x, l1)  y2 = ReduceL2<axes=[2], keepdims=1>(x)
        y3 = ReduceMax(x)  y4 = ReduceProd<axes=[0]>(x)  y5 = ReduceL1<axes=[1], keepdims=1>(x)""",
    "linear": """y0 = MatMul(x, m)  y1 = MatMul(x, x)  y2 = Einsum<equation="abc,adc->abd">(r, r)
        h = MatMul(r, wide)  s = Sigmoid(h)  g = Mul(s, h)  y3 = MatMul(g, tall)""",
    "lstm": f"y0, y1, y2 = LSTM<{BOTH}>(r, W4, R4, B4)",
    "gru": f"y0, y1 = GRU<{BOTH}, linear_before_reset=1>(r, W3, R3, B3)",
    "rnn": f"y0, y1 = RNN<{BOTH}>(r, W1, R1, B1)",
    "sequences": """s = SplitToSequence<axis=1>(x, parts)  y0 = SequenceAt(s, one)  n = Neg(y0)  t = SequenceInsert(s, n, zero)
        u = SequenceErase(t, one)  y1 = ConcatFromSequence<axis=1>(u)  e = SplitToSequence<axis=2, keepdims=0>(x)
        y2 = ConcatFromSequence<axis=3, new_axis=1>(e)  k = SequenceConstruct(x, y0)  y3 = ConcatFromSequence<axis=1>(k)
        f = SplitToSequence<axis=1>(x, three)  i = SequenceLength(k)  y4 = SequenceAt(f, i)""",
    "sequence-in-loop": """t = Less(zero, one)  e = SequenceEmpty()
        y0, s = Loop(three, t, x, e) <body = g (int64 i, bool go, float[?,?,?,?] h, seq(float[?,?,?,?]) p) => (bool on, float[?,?,?,?] k, seq(float[?,?,?,?]) q)
            { on = Identity(go)  k = Add(h, x)  q = SequenceInsert(p, k) }>
        y1 = ConcatFromSequence<axis=1>(s)  y2 = ConcatFromSequence<axis=2, new_axis=1>(s)  v = SequenceAt(s, one)  y3 = Conv(v, w, b)""",
    "control": """s = ReduceSum<keepdims=0>(x)  p = Greater(s, fhalf)  t = Less(zero, one)
        y0 = If(p) <then_branch = a () => (float[?,?,?,?] u) { u = Abs(x) }, else_branch = b () => (float[?,?,?,?] v) { v = Neg(x) }>
        y1, y2 = Loop(three, t, y0) <body = g (int64 i, bool go, float[?,?,?,?] h) => (bool on, float[?,?,?,?] k, float[?,?,?,?] e)
            { on = Identity(go)  k = Add(h, x)  e = Abs(k) }>""",
}
WEIGHTED = (
    "h = MatMul(r, wide)  y0 = MatMul(h, tall)  y1 = Conv(x, w, b)  y2 = MatMul(r, sparse)  y3 = ConvTranspose(x, wt)"
)
# MNN's converter changes the meaning of these, so MNN is their oracle.
EARLY_RESET = " y2, y3 = GRU<hidden_size=4>(r, W, R, B)"
LINE = " y4 = Conv<kernel_shape=[3], pads=[1,2]>(r, w1)"
STATIC = """u = Conv(x, w, b)  t = Transpose<perm=[0,3,1,2]>(u)  y0 = Relu(t)  p = Pad(x, pads)  y1 = Abs(p)
    k = Concat<axis=1>(x, x)  y2 = Neg(k)"""


def nearest(mapping: str, rounding: str) -> str:
    """Resize to sizes, and by scales, at which float32's errors choose the pixel."""
    resize = f'Resize<mode="nearest", coordinate_transformation_mode="{mapping}", nearest_mode="{rounding}">'
    lines = ["shape = Constant<value=int64[4] {1, 1, 3, 192}>()  image = Reshape(x, shape)"]
    for side in (2, 7, 14, 22, 26, 30, 62):
        lines.append(f"e{side} = Constant<value=int64[1] {{{side}}}>()  i{side} = Slice(image, l0, e{side}, last)")
        for size in (1, 11, 22, 23, 44, 46, 47, 60, 82, 83):
            name = f"{side}_to_{size}"
            lines.append(f"s{name} = Constant<value=int64[4] {{1, 1, 2, {size}}}>()")
            lines.append(f"y{name} = {resize}(i{side}, , , s{name})")
        for percent in (55, 85, 110, 170, 200, 300):
            name = f"{side}_by_{percent}"
            lines.append(f"s{name} = Constant<value=float[4] {{1, 1, 2, {percent / 100}}}>()")
            lines.append(f"y{name} = {resize}(i{side}, , s{name})")
    return "\n".join(lines)


def record(folder: Path) -> None:
    """Save what MNN gives, at its most exact."""
    engine = Mnn(folder / "model.mnn", 1)
    engine.tighten()
    store.save(folder / "mnn.npz", engine.run(store.load(folder / "in.npz")))


def convert(source: Path, inputs: Arrays, flags: list[str], folder: Path) -> None:
    store.save(folder / "in.npz", {k: x.astype(np.int32) if x.dtype.kind == "i" else x for k, x in inputs.items()})
    mnn_convert.convert(source, folder / "model.mnn", *flags)


def converted(source: Path, inputs: Arrays, flags: list[str], folder: Path) -> None:
    convert(source, inputs, flags, folder)
    record(folder)


def from_onnx(text: str, flags: list[str], folder: Path, exact: bool = True) -> None:
    header = '<ir_version: 8, opset_import: ["": 17]> g (float[2,8,6,6] x) => ()'
    model = parser.parse_model(f"{header} {{ r = Reshape(x, rows) {text} }}")
    graph, path = model.graph, folder / "model.onnx"
    used = {name for node in graph.node for name in node.input}
    graph.initializer.extend(numpy_helper.from_array(CONSTANTS[name], name) for name in sorted(used & set(CONSTANTS)))
    for name in (name for node in graph.node for name in node.output if name.startswith("y")):
        graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    onnx.save(model, path)
    (convert if exact else converted)(path, {"x": IMAGE}, flags, folder)
    if exact:
        store.save(folder / "onnx.npz", OnnxRuntime(path, 1).run({"x": IMAGE}))


CALIBRATED = """u = Conv<pads=[1,1,1,1]>(x, first, c)  a = Relu(u)  d = Conv<group=8, pads=[1,1,1,1]>(a, wd, c)
    s = Add(d, a)  t = {activation}(s)  p = {pool}<kernel_shape=[2,2], strides=[2,2]>(t)  g = GlobalAveragePool(p)
    e = {gate}(g)  k = Mul(p, e)  j = Concat<axis=1>(k, p)  y0 = Conv(j, second, b)
    f = Flatten(e)  y1 = MatMul(f, third)"""


def calibrated(text: str, method: str, folder: Path) -> None:
    """Have MNN's quantiser give ranges to a small network."""
    header = '<ir_version: 8, opset_import: ["": 17]> g (float[1,3,8,8] x) => (float[?,?,?,?] y0, float[?,?] y1)'
    model = parser.parse_model(f"{header} {{ {text} }}")
    layers = {"first": weights(8, 3, 3, 3), "second": weights(6, 16, 1, 1), "third": weights(8, 5)}
    layers |= {name: CONSTANTS[name] for name in ("c", "wd", "b")}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in layers.items())
    onnx.save(model, folder / "model.onnx")
    convert(folder / "model.onnx", {"x": noise(1, 3, 8, 8)}, [], folder)
    mnn_quantize.quantize(folder / "model.mnn", folder / "model.mnn", {"x": noise(32, 3, 8, 8)}, method)
    record(folder)


def ints(*numbers: Any) -> Any:
    array = np.array(numbers, np.int32)
    return F.const(array, list(array.shape), F.NHWC, F.int)


def channels_last(x: Any) -> list[Any]:
    """Use the operators of TensorFlow and TFLite as their converters do."""
    blocked = F.convert(x, F.NC4HW4)
    filters, bias = (F.const(a, list(a.shape), F.NCHW) for a in (weights(4, 6, 3, 3), weights(4)))
    images = [
        F.conv2d(blocked, filters, bias, [2, 2], [0, 0], [1, 1], 1, F.SAME),
        F.avg_pool(blocked, [3, 3], [2, 2], F.SAME),
        F.max_pool(blocked, [2, 3], [2, 2], F.VALID),
        F.resize(blocked, 2.0, 1.5),
        F.scale(blocked, 6, weights(6).tolist(), noise(6).tolist()),
        F.space_to_batch_nd(blocked, ints(2, 2), ints([1, 1], [0, 2])),
        F.batch_to_space_nd(blocked, ints(1, 2), ints([0, 1], [1, 0])),
    ]
    return [
        *(F.convert(image, F.NHWC) for image in images),
        F.strided_slice(x, ints(1, 0, 4, 1), ints(2, 5, 0, 3), ints(1, 2, -1, 1), 2, 4, 0, 0, 1),
        F.strided_slice(x, ints(0, 0, 1), ints(0, 0, 4), ints(1, 1, 2), 1, 1, 2, 0, 0),
        F.strided_slice(x, ints(0, 0, 1), ints(1, 0, 4), ints(1, 1, 2), 0, 0, 0, 2, 0),
        F.slice(x, ints(0, 1, 2, 0), ints(-1, 3, -1, 2)),
        F.pad(x, ints([0, 0], [1, 2], [2, 0], [0, 0]), F.SYMMETRIC),
        F.stack(F.unstack(x, 2), 1),
        F.space_to_depth(x, 2),
        F.matrix_band_part(x, F.const([1], [], F.NHWC, F.int), F.const([-1], [], F.NHWC, F.int)),
        F.atan2(x, F.cos(x)),
        F.floordiv(x, F.exp(x)),
        F.squared_difference(x, F.abs(x)),
        F.raster([x, x], [3, 1, 6, 1, 0, 12, 4, 1, 2, 3, 4, 50, 0, 0, 2, 24, 0, 0, 1, 1, 1, 6], [5, 6]),
    ]


def blocks() -> Arrays:
    """Give TensorFlow's definitions of two outputs, in which MNN 3.6.1 puts elements out of place."""
    padded = np.pad(IMAGE, [(0, 0), (1, 1), (0, 2), (0, 0)])
    return {
        "y5": padded.reshape(2, 5, 2, 4, 2, 6).transpose(2, 4, 0, 1, 3, 5).reshape(8, 5, 4, 6),
        "y6": IMAGE.transpose(1, 2, 0, 3).reshape(1, 8, 12, 6)[:, :7, 1:].copy(),
    }


def from_expressions(folder: Path) -> None:
    F.lazy_eval(True)
    x = F.placeholder(list(IMAGE.shape), F.NHWC, F.float)
    x.name = "x"
    x.write(IMAGE)
    outputs = channels_last(x)
    for i, y in enumerate(outputs):
        y.name = f"y{i}"
    F.save(outputs, str(folder / "model.mnn"))
    store.save(folder / "in.npz", {"x": IMAGE})
    store.save(folder / "mnn.npz", {y.name: y.read() for y in outputs} | blocks())


def message(number: int, payload: bytes) -> bytes:
    """Encode one field of a protobuf, whose payload is under 16 KiB."""
    return bytes([number << 3 & 127 | 130, number >> 4, len(payload) & 127 | 128, len(payload) >> 7]) + payload


CAFFE = {
    'conv Convolution x': ("convolution_param { num_output: 6 kernel_size: 3 pad: 1 }", weights(6, 8, 3, 3), weights(6)),
    'scale Scale conv': ("scale_param { bias_term: true }", weights(6), noise(6)),
    'prelu PReLU scale': ("", weights(6)),
    'sum Eltwise conv prelu': ("",),
    'y0 Pooling sum': ("pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",),
    'y1 LRN sum': ("lrn_param { local_size: 3 alpha: 0.5 beta: 0.75 }",),
    'y2 InnerProduct sum': ("inner_product_param { num_output: 5 }", weights(5, 216), weights(5)),
    'small Pooling sum': ("pooling_param { pool: MAX kernel_size: 3 stride: 2 }",),
    'y3 Crop sum small': ("crop_param { axis: 2 offset: 1 }",),
    'y4 Power sum': ("power_param { power: 2 scale: 0.5 shift: 1 }",),
}  # fmt: skip


def from_caffe(folder: Path) -> None:
    text, binary = 'input: "x" input_dim: 2 input_dim: 8 input_dim: 6 input_dim: 6\n', b""
    for line, (parameters, *blobs) in CAFFE.items():
        name, kind, *sources = line.split()
        bottoms = " ".join(f'bottom: "{source}"' for source in sources)
        text += f'layer {{ name: "{name}" type: "{kind}" {bottoms} top: "{name}" {parameters} }}\n'
        shapes = (b"".join(bytes([8, d & 127 | 128, d >> 7]) for d in blob.shape) for blob in blobs)
        stored = (message(7, message(7, s) + message(5, b.tobytes())) for s, b in zip(shapes, blobs, strict=True))
        binary += message(100, message(1, name.encode()) + b"".join(stored))
    (folder / "net.prototxt").write_text(text, encoding="utf-8")
    (folder / "net.caffemodel").write_bytes(binary)
    mnn_convert.run(
        "CAFFE", folder / "net.caffemodel", folder / "model.mnn", "--prototxt", str(folder / "net.prototxt")
    )
    store.save(folder / "in.npz", {"x": IMAGE})
    engine = Mnn(folder / "model.mnn", 1)
    engine.tighten()
    results = engine.module.forward([F.convert(variable(IMAGE), F.NC4HW4)])
    plain = [F.convert(y, F.NCHW) for y in results]
    store.save(folder / "mnn.npz", {name: y.read() for name, y in zip(engine.outputs, plain, strict=True)})


def cases() -> Iterator[tuple[str, Callable[[Path], None]]]:
    for name, text in ONNX.items():
        yield name, partial(from_onnx, text, [])
    for name in ("lstm", "gru"):
        yield f"{name}-whole", partial(from_onnx, ONNX[name] + EARLY_RESET * (name == "gru"), ["--useOriginRNNImpl"])
    yield "altered", partial(from_onnx, EARLY_RESET + LINE, [], exact=False)
    for mapping in ("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn"):
        for rounding in ("floor", "round_prefer_floor"):
            yield f"nearest-{mapping}-{rounding}", partial(from_onnx, nearest(mapping, rounding), [], exact=False)
    yield "external", partial(from_onnx, ONNX["norm"] + WEIGHTED.replace("y", "yy"), ["--saveExternalData"])
    yield "static", partial(from_onnx, STATIC, ["--saveStaticModel"])
    for bits in range(2, 9):
        for name, flags in {
            "rows": [],
            "blocks": ["--weightQuantBlock", "32"],
            "symmetric": ["--weightQuantAsymmetric=0"],
        }.items():
            yield (
                f"{bits}-bit-{name}",
                partial(from_onnx, WEIGHTED, ["--weightQuantBits", str(bits), *flags], exact=False),
            )
    yield (
        "symmetric-ranges",
        partial(calibrated, CALIBRATED.format(activation="Relu", pool="MaxPool", gate="Sigmoid"), "KL"),
    )
    # MNN stops the ReLU of a sum at the code 0, and on x86 its maximum is wrong where codes differ in sign.
    # This method also leaves a sigmoid in floats, where MNN approximates it.
    shifted = CALIBRATED.format(activation="Identity", pool="AveragePool", gate="Abs")
    yield "ranges-with-zero-points", partial(calibrated, shifted, "EMA")
    yield "channels-last", from_expressions
    yield "caffe", from_caffe
