"""Write tensor files with NumPy and safetensors, or check Skiff's copies of them."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

BITS = {
    "bool": 8,
    "complex64": 64,
    "bfloat16": 16,
    "float8_e4m3fn": 8,
    "float8_e4m3fnuz": 8,
    "float8_e5m2": 8,
    "float8_e5m2fnuz": 8,
    "float8_e8m0fnu": 8,
    "float4_e2m1fn_x2": 8,
    **{f"float{bits}": bits for bits in (16, 32, 64)},
    **{f"{kind}{bits}": bits for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}
METADATA = {"format": "np", "note": 'é "猫"'}


def arrays() -> dict[str, Any]:
    """Return each type in each byte order and each storage order."""
    base = np.arange(24).reshape(2, 3, 4) * 5
    found: dict[str, Any] = {
        "/scalar.é猫:0": np.array(1.5),
        "empty": np.zeros((2, 0), np.float32),
        "text": np.array(["", "Ā猫🙂", "a\0b"]),
        "bytes": np.array([b"\xff\x00a", b""]),
    }
    for code in ["b1", "f2", "f4", "f8", "c8", "c16", "U3"] + [
        f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)
    ]:
        values = base * (1 + 2j) if code[0] == "c" else base
        for byte_order in "<>":
            typed = values.astype(byte_order + code)
            found[f"c/{byte_order}{code}"] = typed
            found[f"f/{byte_order}{code}"] = np.asfortranarray(typed)
    return found


def write(folder: Path) -> None:
    np.savez(folder / "peer-stored.npz", **arrays())
    np.savez_compressed(folder / "peer-compressed.npz", **arrays())
    matrix = np.asfortranarray(np.arange(6).reshape(2, 3).astype(">i4"))
    for major in (1, 2, 3):
        with (folder / f"peer-{major}.npy").open("wb") as file:
            np.lib.format.write_array(file, matrix, version=(major, 0))
    data = np.random.default_rng(0).integers(0, 2, 48, np.uint8)
    specs = {}
    for dtype, bits in BITS.items():
        name = dtype.replace("fnu", "") if "e8m0" in dtype else dtype
        name = name.replace("fn_x2", "").replace("_", "")
        specs[name] = safetensors.TensorSpec(
            dtype=dtype, shape=[1, 3], data_ptr=data.ctypes.data, data_len=3 * bits // 8
        )
    (folder / "peer-all.safetensors").write_bytes(safetensors.serialize(specs, METADATA))


def check(folder: Path) -> None:
    for kind in ("stored", "compressed"):
        copy = np.load(folder / f"skiff-peer-{kind}.npz")
        assert list(copy) == list(arrays())
        for name, want in arrays().items():
            got = copy[name]
            assert got.dtype == want.dtype.newbyteorder("<"), name
            assert np.array_equal(got, want), name
    np.save(folder / "plain.npy", np.arange(6, dtype="<i4").reshape(2, 3))
    for major in (1, 2, 3):
        got = (folder / f"skiff-peer-{major}.npy").read_bytes()
        assert got == (folder / "plain.npy").read_bytes()
    path = folder / "skiff-peer-all.safetensors"
    untyped: Any = safetensors
    original = untyped.deserialize((folder / "peer-all.safetensors").read_bytes())
    assert dict(untyped.deserialize(path.read_bytes())) == dict(original)
    assert untyped.safe_open(path, "np").metadata() == METADATA


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
