"""The benchmark of encoder-decoders."""
