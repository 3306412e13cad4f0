"""Fill the folder of models. Run as a process of its own, so PyTorch is gone before any timing."""
