"""Compare Skiff's speed with ONNX Runtime, OpenVINO and MNN. Start it with bench/run."""

import os

# The peers read these on import, so they are set before any module of the package runs.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["DO_NOT_TRACK"] = "1"
# NumPy's BLAS would otherwise start threads that spin beside the engine being timed.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
