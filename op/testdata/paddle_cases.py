"""Lists calls of Paddle's legacy operators. A capitalised keyword, or one for a list of tensors, is an input slot."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
rng = np.random.default_rng(0)


@dataclass
class Case:
    op: str
    inputs: dict[str, list[Array]]
    attrs: dict[str, Any]
    outputs: list[str]  # a slot for each variable


def case(op: str, outputs: str = "Out", /, **arguments: Any) -> Case:
    lists = {name: v if isinstance(v, list) else [v] for name, v in arguments.items()}
    inputs = {name: v for name, v in lists.items() if v and isinstance(v[0], np.ndarray)}
    return Case(op, inputs, {name: v for name, v in arguments.items() if name not in inputs}, outputs.split())


def f(*shape: int, low: float = -3, high: float = 3) -> Array:
    return np.asarray(rng.uniform(low, high, shape), np.float32)


def whole(*shape: int, low: int = -9, high: int = 10, dtype: str = "int64") -> Array:
    return np.asarray(rng.integers(low, high, shape), dtype)


def i32(*values: int) -> Array:
    return np.array(values, np.int32)


def f32(*values: float) -> Array:
    return np.array(values, np.float32)


def each(*values: int) -> list[Array]:
    return [i32(v) for v in values]


def rivals(op: str, fixed: dict[str, Any], outputs: str = "Out", **ways: Any) -> Iterator[Case]:
    """Gives one setting in every combination of its ways, which disagree."""
    for chosen in product([False, True], repeat=len(ways)):
        if any(chosen):
            yield case(op, outputs, **fixed, **{k: v for (k, v), on in zip(ways.items(), chosen, strict=True) if on})


def layout() -> Iterator[Case]:
    x = {"X": f(4, 1, 3)}
    yield from rivals("expand", x, ExpandTimes=i32(1, 2, 1), expand_times_tensor=each(2, 1, 2), expand_times=[1, 3, 3])
    yield from rivals("tile", x, RepeatTimes=i32(2, 1), repeat_times_tensor=each(2, 1, 2, 1), repeat_times=[3])
    yield from rivals("expand_v2", x, Shape=i32(-1, 2, 3), expand_shapes_tensor=each(2, 4, 5, -1), shape=[4, 6, -1])
    yield from rivals("reshape2", x, Shape=i32(0, 3), ShapeTensor=each(2, -1), shape=[0, -1, 1])
    yield from rivals("unsqueeze2", x, AxesTensor=i32(1, 0), AxesTensorList=each(2, -1), axes=[3, 1, 1])
    yield from rivals("fill_constant", {"value": 2.5}, ShapeTensor=i32(2, 3), ShapeTensorList=each(4, 1), shape=[5])
    yield from rivals("fill_constant", {"shape": [2]}, ValueTensor=f32(7), str_value="-inf", value=2.5)
    yield from rivals("concat", {"X": [f(4, 2), f(4, 2)]}, AxisTensor=i32(-1), axis=0)
    yield case("split", "Out Out", X=f(4, 6), num=2, axis=1, AxisTensor=i32(0))
    yield case("split", "Out Out", X=f(4, 6), axis=1, SectionsTensorList=each(-1, 2), sections=[1, 5])
    yield case("split", "Out Out Out", X=whole(4, 6), num=3, axis=1)
    yield case("split", "Out Out Out", X=f(7, 2), sections=[2, -1, 1])
    yield case("concat", X=[f(4, 2), f(3, 2), f(5, 2)])
    yield case("expand_as_v2", X=f(4, 1), target_shape=[2, 4, 3])
    yield case("expand_as_v2", X=f(4, 1), Y=f(4, 3), target_shape=[4, 3])
    yield case("expand_v2", X=f(), shape=[2, 2])
    yield case("tile", X=f(), repeat_times=[3])
    yield case("assign", X=f(4, 2))
    yield case("shape", Input=f(4, 0, 2))
    yield case("fill_constant", shape=[], dtype=3, str_value="1099511627777")
    yield case("fill_constant", shape=[2, 0], dtype=0, value=1.0)
    yield case("fill_any_like", X=f(4, 2), value=3.0)
    yield case("fill_any_like", X=f(4, 2), value=3.0, dtype=2)
    yield case("range", Start=i32(9), End=i32(-2), Step=i32(-3))
    yield case("range", Start=f32(0.5), End=f32(3), Step=f32(0.75))
    for axis in [0, 1, -1]:
        yield case("stack", "Y", X=[f(4, 2), f(4, 2), f(4, 2), f(4, 2)], axis=axis)
    for axes in [[2, 0, 1], [0, 2, 1]]:
        yield case("transpose2", X=f(4, 2, 4), axis=axes)
    for axes in [[], [1], [-1, 1], [0, 1]]:
        yield case("squeeze2", X=f(4, 1, 3, 1), axes=axes)
    for start, stop in [(1, 2), (0, -1), (1, -1), (2, 2)]:
        yield case("flatten_contiguous_range", X=f(4, 2, 3, 2), start_axis=start, stop_axis=stop)
    for mode, order in product(["constant", "reflect", "replicate", "circular"], ["NCDHW", "NDHWC"]):
        yield case("pad3d", X=f(3, 3, 4, 3, 3), paddings=[1, 2, 0, 1, 2, 0], mode=mode, value=1.5, data_format=order)
    yield case("pad3d", X=f(1, 2, 2, 2, 2), paddings=[1] * 6, Paddings=i32(0, 1, 2, 0, 0, 1))


def indexing() -> Iterator[Case]:
    x = f(4, 5, 6)
    for op, steps in [("slice", {}), ("strided_slice", {"strides": [1, 2]})]:
        fixed = {"Input": x, "axes": [1, 2], "infer_flags": [-1, -1], **steps}
        yield from rivals(
            op, fixed | {"ends": [9, -1]}, StartsTensor=i32(1, 0), StartsTensorList=each(2, -4), starts=[0, 3]
        )
        yield from rivals(
            op, fixed | {"starts": [0, 1]}, EndsTensor=i32(1, 99), EndsTensorList=each(2, -2), ends=[3, 3]
        )
        one = {"Input": x, "axes": [0], "infer_flags": [-1], **({"strides": [1]} if steps else {})}
        yield case(op, **one, starts=[1], ends=[2], decrease_axis=[0])
        yield case(op, **one, starts=[0], ends=[4])
    last = {"StartsTensorList": each(-1), "EndsTensorList": each(0)}
    yield case("slice", Input=x, axes=[0], infer_flags=[-1], decrease_axis=[0], **last)
    yield case("slice", Input=i32(3, 4), axes=[0], starts=[1], ends=[2], decrease_axis=[0])
    yield case("slice", Input=x, axes=[1], starts=[3], ends=[2])
    fixed = {"Input": x, "axes": [2], "infer_flags": [-1], "starts": [0], "ends": [6]}
    yield from rivals("strided_slice", fixed, StridesTensor=i32(2), StridesTensorList=each(3), strides=[4])
    for start, end, step in [(5, 0, -2), (-1, -7, -1), (9, 1, -3), (4, -1, -1), (-2, -99, -2)]:
        yield case("strided_slice", Input=x, axes=[2], starts=[start], ends=[end], strides=[step], infer_flags=[1])
    for index in [i32(3, 0, 3, 1), i32(1, 2).reshape(2, 1), i32(2).reshape(())]:
        yield case("gather", X=x, Index=index)
        yield case("gather", X=x, Index=index, axis=2, Axis=i32(1))
    yield case("gather_nd", X=x, Index=whole(4, 3, 2, low=0, high=4))
    for padding in [-1, 2]:
        yield case("lookup_table_v2", Ids=whole(4, 5, low=0, high=4), W=f(4, 3), padding_idx=padding)


def elementwise() -> Iterator[Case]:
    for name in ["add", "sub", "mul", "div", "mod", "floordiv", "pow", "max", "min"]:
        op, low = "elementwise_" + name, 0.5 if name == "pow" else -3
        yield case(op, X=f(4, 3, 2, low=low), Y=f(3, 1))
        yield case(op, X=f(4, 3, 2, 2, low=low), Y=f(3, 2), axis=1)
        yield case(op, X=f(4, low=low), Y=f(4, 3), axis=0)
        yield case(op, X=whole(4, 6), Y=np.array([1, 2, 3] * 2 if name == "pow" else [-3, -2, -1, 1, 2, 5]))
    for op in ["equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"]:
        yield case(op, X=whole(4, 6, low=0, high=3), Y=whole(6, low=0, high=3))
        yield case(op, X=f32(1, np.nan, 3, 2), Y=f32(1, 2, 2, 3))
    for op in ["logical_and", "logical_or", "logical_xor"]:
        yield case(op, X=f(4, 6) > 0, Y=f(6) > 0)
        yield case(op, X=i32(0, 2, 0, 1), Y=i32(0, 1, 4, 0))
    yield case("logical_not", X=f32(0, 2, -1, 0))
    yield case("where", Condition=f(4, 3) > 0, X=f(4, 3), Y=f(4, 3))
    yield case("sum", X=[f(4, 3), f(4, 3), f(4, 3)])
    for to in [0, 1, 2, 3, 4, 6, 20, 21]:
        yield case("cast", X=f(4, 3, low=0, high=99), in_dtype=5, out_dtype=to)
    for x, after in product([f(4, 3), whole(4, 3)], [True, False]):
        yield case("scale", X=x, scale=3.0, bias=2.0, bias_after_scale=after)
    yield case("scale", X=whole(4, 3), scale=2.5, bias=0.5)
    yield case("scale", X=f(4, 3), scale=3.0, ScaleTensor=f32(-2), bias=1.0)
    yield from rivals("pow", {"X": f(4, 3, low=0)}, FactorTensor=f32(2), factor=1.5)
    yield from rivals("clip", {"X": f(4, 9), "min": -1.0, "max": 2.0}, Min=f32(-2), Max=f32(0.5))
    yield case("clip", X=f(4, 9), min=-1.0, max=2.0)
    yield case("clip", X=whole(4, 9), min=-2.0, max=3.0)
    for how in ["downgrade_in_infer", "upscale_in_train"]:
        yield case("dropout", X=f(4, 3), is_test=True, dropout_prob=0.2, dropout_implementation=how)


def activations() -> Iterator[Case]:
    plain = "abs sign square floor ceil reciprocal exp erf sin cos atan sinh cosh tanh sigmoid softsign silu swish"
    with_defaults = "logsigmoid relu relu6 brelu leaky_relu elu selu stanh hard_sigmoid hard_swish gelu softplus mish"
    for op in (plain + " " + with_defaults).split():
        yield case(op, X=f(4, 9, low=-8, high=8))
    for op in ["sqrt", "rsqrt", "log", "log1p", "tan", "asin", "acos"]:
        yield case(op, X=f(4, 9, low=0.1, high=1))
    yield case("round", X=f32(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.6))
    yield case("brelu", X=f(4, 9), t_min=-1.0, t_max=2.0)
    yield case("leaky_relu", X=f(4, 9), alpha=0.3)
    yield case("elu", X=f(4, 9), alpha=0.3)
    yield case("selu", X=f(4, 9), alpha=0.3, scale=1.5)
    yield case("stanh", X=f(4, 9), scale_a=0.3, scale_b=2.0)
    yield case("hard_sigmoid", X=f(4, 9), slope=0.3, offset=0.4)
    yield case("gelu", X=f(4, 9), approximate=True)
    yield case("softplus", X=f(4, 9), beta=2.0, threshold=3.0)
    yield case("mish", X=f(4, 9), threshold=1.0)
    yield case("prelu", X=f(4, 3, 2, 2), Alpha=f(1))
    yield case("prelu", X=f(4, 3, 2, 2), Alpha=f(3), mode="channel")
    yield case("prelu", X=f(4, 3, 2, 2), Alpha=f(2), mode="channel", data_format="NHWC")
    yield case("prelu", X=f(4, 3, 2), Alpha=f(1, 3, 2), mode="element")


def products() -> Iterator[Case]:
    for left, right in product([False, True], repeat=2):
        for x, y in [(f(4, 1, 3, 3), f(2, 3, 3)), (f(4, 4), f(4, 4))]:
            yield case("matmul_v2", X=x, Y=y, trans_x=left, trans_y=right)
        yield case("matmul", X=f(4, 3, 3), Y=f(4, 3, 3), transpose_X=left, transpose_Y=right, alpha=0.5)
    for op, (x, y) in product(["matmul", "matmul_v2"], [(f(3), f(3)), (f(4, 3), f(3)), (f(3), f(2, 3, 4))]):
        yield case(op, X=x, Y=y)
    yield case("matmul_v2", X=f(3), Y=f(3), trans_x=True, trans_y=True)
    yield case("mul", X=f(4, 2, 3), Y=f(6, 5))
    yield case("mul", X=f(4, 2, 6), Y=f(2, 3, 5, 2), x_num_col_dims=2, y_num_col_dims=2)


def images(order: str, channels: int, height: int, width: int) -> Array:
    return f(2, channels, height, width) if order == "NCHW" else f(2, height, width, channels)


def windows(order: str) -> Iterator[Case]:
    x = images(order, 4, 7, 8)
    variants: list[dict[str, Any]] = [
        {},
        {"strides": [2, 3], "paddings": [1, 2]},
        {"paddings": [0, 1, 2, 0], "dilations": [2, 1]},
        {"strides": [2, 2], "padding_algorithm": "SAME"},
        {"strides": [3, 1], "padding_algorithm": "SAME"},
        {"paddings": [1, 1], "padding_algorithm": "VALID"},
    ]
    for v in variants:
        fixed = {"Input": x, "data_format": order, **v}
        yield case("conv2d", "Output", Filter=f(6, 2, 3, 2), groups=2, **fixed)
        yield case("depthwise_conv2d", "Output", Filter=f(8, 1, 3, 3), groups=4, **fixed)
        yield case("conv2d_transpose", "Output", Filter=f(4, 3, 3, 4), **fixed)
    fixed = {"Input": x, "Filter": f(4, 4, 3, 3), "data_format": order}
    yield case("conv2d", "Output", **fixed, padding_algorithm="SAME", dilations=[2, 2])
    yield case("conv2d_transpose", "Output", **fixed, strides=[2, 3], output_padding=[1, 2], paddings=[1, 1], groups=2)
    yield case("conv2d_transpose", "Output", **fixed, strides=[2, 3], output_size=[14, 23], paddings=[1, 1])
    yield case("depthwise_conv2d_transpose", "Output", Input=x, Filter=f(4, 1, 2, 2), groups=4, data_format=order)
    for kind, exclusive in [("max", True), ("avg", True), ("avg", False)]:
        fixed = {"X": x, "pooling_type": kind, "exclusive": exclusive, "data_format": order}
        for ceil, pads in product([False, True], [[0, 0], [1, 1], [0, 1, 1, 0]]):
            yield case("pool2d", **fixed, ksize=[3, 3], strides=[2, 2], paddings=pads, ceil_mode=ceil)
        for kernel, strides in [([3, 2], [2, 3]), ([4, 3], [1, 2]), ([1, 3], [4, 1]), ([2, 5], [2, 3])]:
            yield case("pool2d", **fixed, ksize=kernel, strides=strides, padding_algorithm="SAME")
        yield case("pool2d", **fixed, ksize=[3, 4], paddings=[1, 2, 2, 1])
        yield case("pool2d", **fixed, ksize=[2, 2], paddings=[1, 1], global_pooling=True)
        for size in [[1, 1], [7, 2], [3, 5], [9, 3]]:
            if kind == "avg" or order == "NCHW":  # Paddle has no other adaptive maximum
                yield case("pool2d", **fixed, ksize=size, adaptive=True)
    yield case(
        "pool2d",
        X=x,
        pooling_type="avg",
        exclusive=False,
        ksize=[2, 2],
        strides=[2, 2],
        paddings=[1, 1],
        ceil_mode=True,
        data_format=order,
    )


def interpolations(order: str) -> Iterator[Case]:
    for method in ["nearest", "bilinear"]:
        op, fixed = method + "_interp_v2", {"X": images(order, 3, 5, 7), "interp_method": method, "data_layout": order}
        for corners, mode in [(True, 1), (False, 0), (False, 1)]:
            aligned = fixed | {"align_corners": corners, "align_mode": mode}
            for height, width in [(8, 4), (1, 21), (5, 7)]:
                yield case(op, **aligned, out_h=height, out_w=width)
            for scale in [[2.0, 2.0], [1.5, 0.7], [0.3, 1.1], [1.1, 1.1]]:
                yield case(op, **aligned, scale=scale)
        if order == "NCHW":
            fixed |= {"align_corners": False, "out_h": 3, "out_w": 3}
            for size in [i32(1, 3), i32(5, 7)]:
                yield case(op, **fixed, align_mode=0, OutSize=size, scale=[1.5, 2.0])
            yield from rivals(op, fixed, SizeTensor=each(6, 9), OutSize=i32(4, 8), Scale=f32(2), scale=[3.0, 1.5])


def statistics() -> Iterator[Case]:
    x = f(4, 3, 5)
    for op, axis in product(["softmax", "log_softmax", "cumsum"], [-1, 0, 1]):
        yield case(op, X=x, axis=axis)
    yield case("softmax", X=f())
    for exclusive, reverse in product([False, True], repeat=2):
        yield case("cumsum", X=whole(4, 3), exclusive=exclusive, reverse=reverse, flatten=reverse)
    for name in ["sum", "mean", "prod", "max", "min", "all", "any"]:
        op, v = "reduce_" + name, x > 0 if name in ("all", "any") else x
        yield case(op, X=v)
        yield case(op, X=v, dim=[1])
        yield case(op, X=v, dim=[-1, 1], keep_dim=True)
        yield case(op, X=v, dim=[])
        yield case(op, X=v, reduce_all=True, keep_dim=True)
    for v in [x > 0, whole(4, 3, dtype="int32"), f()]:
        yield case("reduce_sum", X=v, dim=[-1])
    yield case("reduce_sum", X=x, in_dtype=5, out_dtype=6)
    for op, keep, flatten in product(["arg_max", "arg_min"], [False, True], [False, True]):
        yield case(op, X=whole(4, 3, 5, low=0, high=3), axis=1, keepdims=keep, flatten=flatten, dtype=2 if keep else 3)
    yield from rivals("top_k_v2", {"X": x}, "Out Indices", K=i32(2), k=3)
    yield case("top_k_v2", "Out Indices", X=x, k=2, axis=1, largest=False)
    modes: list[dict[str, bool]] = [{"is_test": True}, {"use_global_stats": True}, {}]
    for mode, (order, v) in product(modes, [("NCHW", f(4, 3, 2, 5)), ("NHWC", f(4, 2, 5, 3)), ("NCHW", f(4, 3))]):
        stored = {"Scale": f(3), "Bias": f(3), "Mean": f(3), "Variance": f(3, low=0.1)}
        yield case("batch_norm", "Y" if mode else "Y MeanOut VarianceOut", X=v, **stored, data_layout=order, **mode)
    yield from rivals("layer_norm", {"X": x}, "Y Mean Variance", Scale=f(15), Bias=f(15))
    yield case("layer_norm", "Y Mean Variance", X=x, begin_norm_axis=2, epsilon=1e-3)


def rearrangements() -> Iterator[Case]:
    x = f(4, 3, 5)
    yield case("unbind", "Out Out Out", X=x, axis=1)
    yield case("unstack", "Y Y Y", X=x, axis=-2, num=3)
    yield case("meshgrid", "Out Out", X=[f(3), f(2)])
    yield case("flip", X=x, axis=[1, -1])
    yield from rivals("roll", {"X": x, "axis": [1, 2]}, ShiftsTensor=i32(4, 0), shifts=[1, -2])
    yield case("roll", X=x, shifts=[7])
    yield case("pad", X=x, paddings=[0, 0, 1, 2, 3, 0], pad_value=1.5)
    for lower, diagonal in product([False, True], [-1, 0, 2]):
        yield case("tril_triu", X=x, lower=lower, diagonal=diagonal)
    for order in ["NCHW", "NHWC"]:
        yield case("pixel_shuffle", X=images(order, 8, 3, 5), upscale_factor=2, data_format=order)
        yield case("channel_shuffle", X=images(order, 6, 3, 5), groups=2, data_format=order)
        yield case("group_norm", "Y", X=images(order, 6, 3, 5), Scale=f(6), Bias=f(6), groups=2, data_layout=order)
    yield case("instance_norm", "Y", X=f(2, 3, 4, 5), Scale=f(3), Bias=f(3))
    yield case("fill_constant_batch_size_like", Input=x, shape=[2, -1], value=1.5, input_dim_idx=2, output_dim_idx=1)
    yield case("size", Input=x)
    yield case("bmm", X=x, Y=f(4, 5, 2))
    yield case("einsum", Operands=[x, f(5, 2)], equation="bij,jk->kbi")


def selections() -> Iterator[Case]:
    x = f(4, 3, 5)
    yield case("index_select", X=x, Index=i32(2, 0), dim=1)
    yield case("take_along_axis", "Result", Input=x, Index=whole(4, 2, 5, low=0, high=3), Axis=1)
    yield case("where_index", Condition=x > 0)
    yield case("masked_select", "Y", X=x, Mask=x > 0)
    yield from rivals("one_hot_v2", {"X": i32(0, 2, 1)}, depth_tensor=i32(4), depth=3)
    yield case("sequence_mask", "Y", X=i32(0, 2, 3), maxlen=-1, out_dtype=5)
    yield case("sequence_mask", "Y", X=i32(0, 2, 3), maxlen=5, out_dtype=3)
    for descending in [False, True]:
        yield case("argsort", "Out Indices", X=x, axis=1, descending=descending)
    for order in [0.0, 1.0, 2.0, 3.0]:
        yield case("p_norm", X=x, porder=order, axis=1, keepdim=order == 2)
    yield case("mean", X=x)
    yield case("increment", X=i32(3), step=2.0)
    for v, w in [(whole(4, 3), whole(4, 3)), (x > 0, x < 1)]:
        yield case("bitwise_not", X=v)
        for op in ["and", "or", "xor"]:
            yield case(f"bitwise_{op}", X=v, Y=w)


def detection() -> Iterator[Case]:
    for aware in [False, True]:
        head = {
            "X": f(2, 16 + 2 * aware, 4, 6),
            "ImgSize": i32(40, 60, 64, 48).reshape(2, 2),
            "anchors": [10, 13, 16, 30],
        }
        yield case(
            "yolo_box", "Boxes Scores", **head, class_num=3, conf_thresh=0.3, downsample_ratio=8, iou_aware=aware
        )
    corners = f(2, 30, 2, low=0, high=20)
    boxes = np.concatenate([corners, corners + f(2, 30, 2, low=8, high=20)], 2)
    for normalized, (before, after, least) in product([False, True], [(-1, -1, 0.2), (9, 7, 0.2), (9, 7, 2.0)]):
        limits = {"nms_top_k": before, "keep_top_k": after, "score_threshold": least, "normalized": normalized}
        yield case("multiclass_nms3", "Out Index NmsRoisNum", BBoxes=boxes, Scores=f(2, 3, 30, low=0, high=1), **limits)
    for aligned in [False, True]:
        bins = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.25, "aligned": aligned}
        yield case("roi_align", X=f(2, 3, 9, 8), ROIs=boxes[0, :5], RoisNum=i32(2, 3), **bins)


def recurrence() -> Iterator[Case]:
    for (mode, gates), lengths in product(
        {"LSTM": 4, "GRU": 3, "RNN_TANH": 1}.items(), [{}, {"SequenceLength": i32(5, 2)}]
    ):
        states = [f(2, 2, 4) for _ in range(2 if mode == "LSTM" else 1)]
        weights = [f(4 * gates, *rest, low=-1, high=1) for rest in [(3,), (4,), (3,), (4,), (), (), (), ()]]
        sizes = {"input_size": 3, "hidden_size": 4, "num_layers": 1, "is_bidirec": True, "is_test": True}
        outputs = "Out" + " State" * len(states)
        yield case("rnn", outputs, Input=f(5, 2, 3), PreState=states, WeightList=weights, mode=mode, **sizes, **lengths)


def cases() -> Iterator[Case]:
    for family in [
        layout,
        indexing,
        elementwise,
        activations,
        products,
        statistics,
        rearrangements,
        selections,
        detection,
        recurrence,
    ]:
        yield from family()
    for order in ["NCHW", "NHWC"]:
        yield from windows(order)
        yield from interpolations(order)
