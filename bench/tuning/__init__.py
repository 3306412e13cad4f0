"""The benchmark of fine-tuning."""
