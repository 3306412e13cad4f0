"""Test Skiff on a GPU, and compare its speed there with PyTorch's. bench/gpu/pack makes a kit of this."""
