"""NumPy's and ONNX Runtime's side of bench/run --expressions. It answers as bench/expressions does."""

import json
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
RUNS, SAMPLES = 7, 100
MILLION, SIDE = 1 << 20, 1024


@dataclass
class Input:
    """Floats from -1 to 1, or integers below a limit."""

    dtype: str
    limit: int
    dims: tuple[int, ...]

    def draw(self, number: int) -> Array:
        bits = (np.arange(np.prod(self.dims), dtype=np.uint64) + np.uint64(number << 40)) * 0x9E3779B97F4A7C15
        bits = (bits ^ bits >> 32) * 0xBF58476D1CE4E5B9 >> 11
        values: Array = (bits >> 13) % self.limit if self.limit else bits / (1 << 52) - 1
        return values.astype(self.dtype).reshape(self.dims)


def f32(*dims: int) -> Input:
    return Input("float32", 0, dims)


def f64(*dims: int) -> Input:
    return Input("float64", 0, dims)


def i64(limit: int, *dims: int) -> Input:
    return Input("int64", limit, dims)


def i32(limit: int, *dims: int) -> Input:
    return Input("int32", limit, dims)


def u8(*dims: int) -> Input:
    return Input("uint8", 256, dims)


def truths(*dims: int) -> Input:
    return Input("bool", 2, dims)


@dataclass
class Job:
    inputs: list[Input]
    numpy: Callable[..., Any] | None
    nodes: str  # in ONNX's text syntax, from the inputs a, b, c and d to y; empty if it has no such operator
    repeats: int = 1


def ints(name: str, *values: int) -> str:
    return f"{name} = Constant<value_ints = {list(values)}>() "


def scalar(name: str, dtype: str, value: float) -> str:
    return f"{name} = Constant<value = {dtype} {{{value}}}>() "


def top_indices(x: Array, k: int) -> Array:
    """Find the indices too, as the others do."""
    return np.sort(np.take_along_axis(x, np.argpartition(x, -k)[..., -k:], -1))[..., ::-1]


def scatter_add(x: Array, at: Array, updates: Array) -> Array:
    y = x.copy()
    np.add.at(y.ravel(), at[:, 0] * x.shape[1] + at[:, 1], updates)
    return y


def one_hot(indices: Array) -> Array:
    y = np.zeros((len(indices), 256), np.float32)
    y[np.arange(len(indices)), indices] = 1
    return y


def real_fft(x: Array) -> Array:
    return np.fft.rfft(x).view(np.float32)


PRODUCT, SUM_OF_PRODUCTS = "y = MatMul(a, b)", "p = Mul(a, b) q = Mul(c, d) y = Add(p, q)"
SQUARE, WIDE_SQUARE = f32(SIDE, SIDE), f64(SIDE, SIDE)
JOBS = {
    "float32 product": Job([SQUARE] * 2, np.matmul, PRODUCT),
    "float64 product": Job([WIDE_SQUARE] * 2, np.matmul, PRODUCT),
    "float64 matrix by vector": Job([WIDE_SQUARE, f64(SIDE)], np.matmul, PRODUCT),
    "int32 product": Job([i32(99, 256, 256)] * 2, np.matmul, PRODUCT),
    "int64 product": Job([i64(99, 256, 256)] * 2, np.matmul, PRODUCT),
    "float32 tanh(ab + cd)": Job(
        [f32(MILLION)] * 4,
        lambda a, b, c, d: np.tanh(a * b + c * d),
        "p = Mul(a, b) q = Mul(c, d) s = Add(p, q) y = Tanh(s)",
    ),
    "float64 ab + cd": Job([f64(MILLION)] * 4, lambda a, b, c, d: a * b + c * d, SUM_OF_PRODUCTS),
    "int64 ab + cd": Job([i64(999, MILLION)] * 4, lambda a, b, c, d: a * b + c * d, SUM_OF_PRODUCTS),
    "float64 add of a row": Job([WIDE_SQUARE, f64(SIDE)], np.add, "y = Add(a, b)"),
    "int32 maximum": Job([i32(999, MILLION)] * 2, np.maximum, "y = Max(a, b)"),
    "uint8 add": Job([u8(4 * MILLION)] * 2, np.add, "y = Add(a, b)"),
    "bool and": Job([truths(4 * MILLION)] * 2, np.logical_and, "y = And(a, b)"),
    "float64 less": Job([f64(MILLION)] * 2, np.less, "y = Less(a, b)"),
    "int64 floor division": Job([i64(MILLION, MILLION)], lambda a: a // 7, ""),
    "int64 modulo": Job([i64(MILLION, MILLION)], lambda a: a % 7, scalar("n", "int64", 7) + "y = Mod(a, n)"),
    "int32 where": Job([truths(MILLION), *[i32(999, MILLION)] * 2], np.where, "y = Where(a, b, c)"),
    "float64 to float32": Job([f64(MILLION)], lambda a: a.astype(np.float32), "y = Cast<to = 1>(a)"),
    "uint8 to float32": Job([u8(MILLION)], lambda a: a.astype(np.float32), "y = Cast<to = 1>(a)"),
    "int64 to float32": Job([i64(999, MILLION)], lambda a: a.astype(np.float32), "y = Cast<to = 1>(a)"),
    "float32 to int32": Job([f32(MILLION)], lambda a: a.astype(np.int32), "y = Cast<to = 6>(a)"),
    "float32 cosine": Job([f32(MILLION)], np.cos, "y = Cos(a)"),
    "float32 arctangent": Job([f32(MILLION)], np.arctan, "y = Atan(a)"),
    "float64 sine": Job([f64(MILLION)], np.sin, "y = Sin(a)"),
    "float64 exp": Job([f64(MILLION)], np.exp, "y = Exp(a)"),
    "float32 power": Job([f32(MILLION)], lambda a: 1.5**a, scalar("n", "float", 1.5) + "y = Pow(n, a)"),
    "float64 sum": Job([f64(MILLION)], np.sum, "y = ReduceSum(a)"),
    "float64 sum of columns": Job([WIDE_SQUARE], lambda a: a.sum(0), ints("n", 0) + "y = ReduceSum(a, n)"),
    "int32 greatest": Job([i32(MILLION, 4 * MILLION)], np.max, "y = ReduceMax(a)"),
    "int64 least of rows": Job([i64(MILLION, SIDE, SIDE)], lambda a: a.min(1), "y = ReduceMin<axes = [1]>(a)"),
    "uint8 sum": Job([u8(4 * MILLION)], np.sum, "w = Cast<to = 7>(a) y = ReduceSum(w)"),
    "bool count": Job([truths(4 * MILLION)], np.count_nonzero, "w = Cast<to = 7>(a) y = ReduceSum(w)"),
    "float32 argmin of rows": Job([SQUARE], lambda a: a.argmin(1), "y = ArgMin<axis = 1>(a)"),
    "float64 argmax": Job([f64(MILLION)], np.argmax, "y = ArgMax(a)"),
    "float32 argmax of columns": Job([SQUARE], lambda a: a.argmax(0), "y = ArgMax(a)"),
    "float32 cumulative sum": Job([SQUARE], lambda a: a.cumsum(1), scalar("n", "int64", 1) + "y = CumSum(a, n)"),
    "float32 sort": Job([f32(MILLION)], np.sort, ""),
    "float64 sort of rows": Job([WIDE_SQUARE], np.sort, ""),
    "int64 sort": Job([i64(1 << 30, MILLION)], np.sort, ""),
    "float64 argsort": Job([f64(MILLION)], np.argsort, ""),
    "float32 top 10 of rows": Job([SQUARE], lambda a: top_indices(a, 10), ints("n", 10) + "y, at = TopK(a, n)"),
    "float32 top 100": Job([f32(MILLION)], lambda a: top_indices(a, 100), ints("n", 100) + "y, at = TopK(a, n)"),
    "float32 gather": Job([f32(MILLION), i64(MILLION, MILLION)], np.take, "y = Gather(a, b)"),
    "float64 gather of rows": Job(
        [f64(16 * SIDE, 64), i64(16 * SIDE, 16 * SIDE)], lambda a, b: a.take(b, 0), "y = Gather(a, b)"
    ),
    "float32 gather of elements": Job(
        [SQUARE, i64(SIDE, SIDE, SIDE)], lambda a, b: np.take_along_axis(a, b, 1), "y = GatherElements<axis = 1>(a, b)"
    ),
    "float32 scatter and add": Job(
        [SQUARE, i64(SIDE, MILLION // 4, 2), f32(MILLION // 4)],
        scatter_add,
        'y = ScatterND<reduction = "add">(a, b, c)',
    ),
    "one-hot": Job(
        [i64(256, 4 * SIDE)],
        one_hot,
        scalar("n", "int64", 256) + "v = Constant<value_floats = [0.0, 1.0]>() y = OneHot(a, n, v)",
    ),
    "non-zero": Job([truths(MILLION)], np.flatnonzero, "y = NonZero(a)"),
    "suppression of boxes": Job(
        [f32(1, 2000, 4), f32(1, 8, 2000)],
        None,
        scalar("most", "int64", 300)
        + scalar("overlap", "float", 0.45)
        + scalar("least", "float", 0.25)
        + "y = NonMaxSuppression(a, b, most, overlap, least)",
    ),
    "float32 transpose": Job([f32(2 * SIDE, 2 * SIDE)], lambda a: a.T.copy(), "y = Transpose(a)"),
    "float64 transpose": Job([WIDE_SQUARE], lambda a: a.T.copy(), "y = Transpose(a)"),
    "float32 tile": Job([SQUARE], lambda a: np.tile(a, (2, 2)), ints("n", 2, 2) + "y = Tile(a, n)"),
    "float32 real FFT": Job([f32(256, SIDE)], real_fft, ""),
    "add of 4 elements": Job([f32(4)] * 2, np.add, "y = Add(a, b)", repeats=10_000),
}


def model_of(job: Job) -> bytes:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> job () => () {{ {job.nodes} }}')
    for name, given in zip("abcd", job.inputs, strict=False):
        element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(given.dtype))
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, given.dims))
    model.graph.output.add().name = "y"
    return bytes(model.SerializeToString())


def runtime_job(job: Job, arrays: list[Array]) -> Callable[[], Any] | None:
    """Return None if ONNX Runtime has no kernel for the types."""
    feed = dict(zip("abcd", arrays, strict=False))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model_of(job), options, ["CPUExecutionProvider"])
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    return lambda: session.run(None, feed)[0]


def measure(work: Callable[[], Any], repeats: int) -> dict[str, Any]:
    result = np.asarray(work(), np.float64).ravel()
    return {
        "ms": median(timeit.repeat(work, number=repeats, repeat=2 * RUNS)[RUNS:]) * 1e3 / repeats,
        "samples": result[np.arange(SAMPLES) * (len(result) - 1) // (SAMPLES - 1)].tolist(),
    }


def time_job(job: Job) -> dict[str, Any]:
    arrays = [given.draw(number) for number, given in enumerate(job.inputs, 1)]
    formula = job.numpy
    peers = {
        "NumPy": formula and (lambda: formula(*arrays)),
        "ONNX Runtime": runtime_job(job, arrays) if job.nodes else None,
    }
    return {name: measure(work, job.repeats) for name, work in peers.items() if work}


if __name__ == "__main__":
    onnxruntime.disable_telemetry_events()
    for line in sys.stdin:
        print(json.dumps(time_job(JOBS[line.strip()])), flush=True)
