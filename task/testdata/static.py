"""Save seeded static embedders into a folder, each with its own library's vectors for the texts on standard input."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, StaticEmbedding
from tokenizers import Tokenizer, models, pre_tokenizers

WIDTH = 13
rng = np.random.default_rng(0)


def table(rows: int, dtype: str = "float32") -> Any:
    return rng.normal(0, 20, (rows, WIDTH)).astype(dtype)


def unigram() -> Tokenizer:
    """Half of the tokens are short and half are long, so the median length lies between them."""
    short = list("▁aetos")
    tokenizer = Tokenizer(models.Unigram([(t, -1.0) for t in ["<unk>", *short, *(c * 6 for c in short[1:])]], 0, False))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


def main(root: Path, texts: list[str]) -> None:
    words = Tokenizer.from_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"))
    size = words.get_vocab_size()
    shared = {"token_mapping": rng.integers(50, size=size), "weights": rng.random(size)}
    cases = {
        "usual": StaticModel(table(size), words, normalize=True),
        "int8": StaticModel(table(size, "int8"), words, normalize=False, max_length=7),
        "shared-rows": StaticModel(table(50, "float64"), words, max_length=None, **shared),
        "float16": StaticModel(table(size, "float16"), words, normalize=True),
        "unigram": StaticModel(table(12), unigram(), max_length=5),
    }
    for name, model in cases.items():
        model.save_pretrained(root / name)
        loaded = StaticModel.from_pretrained(root / name)
        if name == "float16":  # or else the results would be rounded to that too
            loaded.embedding = loaded.embedding.astype(np.float32)
        (root / name / "want.json").write_text(json.dumps(loaded.encode(texts).tolist()))

    modules = [StaticEmbedding(words, table(size) / 20), Dense(WIDTH, 5), Normalize()]
    other = SentenceTransformer(modules=modules, device="cpu")
    other.save(str(root / "sentence-transformers"), create_model_card=False)
    (root / "sentence-transformers" / "want.json").write_text(json.dumps(other.encode(texts).tolist()))


main(Path(sys.argv[1]), json.load(sys.stdin.buffer))
