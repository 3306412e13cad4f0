"""Seeded inputs for the suite's models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

GPT2_LAYERS = 6
GPT2_HEADS = 12
GPT2_HEAD_SIZE = 64


def noise(name: str, *shape: int) -> Arrays:
    return {name: np.random.default_rng(1).standard_normal(shape, dtype=np.float32)}


def word_ids(batch: int, length: int) -> NDArray[np.int64]:
    """Draw from a range that holds ordinary words in both BERT's and GPT-2's vocabulary."""
    return np.random.default_rng(1).integers(2000, 30000, (batch, length), dtype=np.int64)


def sentences(*lengths: int) -> Arrays:
    """Return a BERT batch, padded on the right to its longest row."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    return {
        "input_ids": word_ids(len(lengths), max(lengths)) * mask,
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }


def prompt(batch: int, length: int) -> Arrays:
    ids = word_ids(batch, length)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def cache_names(prefix: str) -> list[str]:
    return [f"{prefix}.{i}.{part}" for i in range(GPT2_LAYERS) for part in ("key", "value")]


def step(batch: int, past: int) -> Arrays:
    """Return one new token for each row, after a cache of past tokens."""
    rng = np.random.default_rng(1)
    shape = (batch, GPT2_HEADS, past, GPT2_HEAD_SIZE)
    arrays: Arrays = {
        "input_ids": word_ids(batch, 1),
        "attention_mask": np.ones((batch, past + 1), np.int64),
        "position_ids": np.full((batch, 1), past, np.int64),
    }
    for name in cache_names("past_key_values"):
        arrays[name] = rng.standard_normal(shape, dtype=np.float32)
    return arrays
