"""The server against ONNX Runtime behind FastAPI."""
