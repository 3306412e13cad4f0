"""Test Skiff on a GPU, and compare its speed there with PyTorch's. Start it with bench/gpu/run."""
