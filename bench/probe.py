"""Print ONNX Runtime's load time and peak memory, less those of Python with NumPy."""

import json
import resource
import sys
import time
from pathlib import Path

from bench import store


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(model: Path, inputs: Path, threads: int, runs: int) -> None:
    interpreter = peak_bytes()
    from bench.peers.onnxruntime import OnnxRuntime  # its library counts, as Skiff's program does

    arrays = store.load(inputs)
    start = time.perf_counter()
    peer = OnnxRuntime(model, threads)
    load_ms = (time.perf_counter() - start) * 1e3
    for _ in range(runs):
        peer.run(arrays)
    print(json.dumps({"load_ms": load_ms, "peak_rss_bytes": peak_bytes() - interpreter}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
