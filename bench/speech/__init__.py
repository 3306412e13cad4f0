"""The benchmark of speech to text."""
