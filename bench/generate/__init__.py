"""Compares Skiff's text generation with llama.cpp's."""
