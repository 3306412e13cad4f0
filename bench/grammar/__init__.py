"""Compares the speed of constrained decoding with llguidance."""
