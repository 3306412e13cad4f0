"""Save tiny seeded embedders, dense and sparse, into a folder, and print sentence-transformers' vectors of texts."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from sentence_transformers import SentenceTransformer, SparseEncoder
from sentence_transformers.base.modules import Dense, Normalize, Router, Transformer
from sentence_transformers.sentence_transformer.modules import Pooling
from sentence_transformers.sparse_encoder.modules import SparseStaticEmbedding, SpladePooling

TEXTS = ["Oak trees", "", "the old oak stands by the long road to the mill, and the road goes on and on past the elm"]
PROMPTS = {"query": "find the road: ", "document": "old ", "passage": "mill ", "long": "on and " * 20}
WORDS = sorted({*TEXTS[-1].replace(",", "").split(), "find", "trees", ":", ","})
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
WIDTH, DIMENSIONS = 16, 5


def save_checkpoint(folder: Path) -> str:
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 1, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(VOCABULARY), max_position_embeddings=20, **sizes)
    config.initializer_range = 0.4
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(VOCABULARY)}).save_pretrained(folder)
    return str(folder)


def dense_models(checkpoint: str) -> dict[str, list[Any]]:
    plain, nn = Transformer(checkpoint), torch.nn
    every_mode = list(Pooling.POOLING_MODES)
    return {
        "prompts": [plain, Pooling(WIDTH), Normalize()],
        "prompt not pooled": [plain, Pooling(WIDTH, every_mode, include_prompt=False)],
        "own lengths": [Transformer(checkpoint, query_length=8, document_length=11), Pooling(WIDTH)],
        "subfolder": [plain, Pooling(WIDTH), Dense(WIDTH, 8), Normalize()],
        "dense chain": [
            plain,
            Pooling(WIDTH, ["cls", "mean"]),
            Dense(2 * WIDTH, 40, bias=False, activation_function=None),
            Normalize(),
            Dense(40, 40, activation_function=nn.GELU(), use_residual=True),
            Dense(40, 9, activation_function=nn.ReLU(), use_residual=True),
            Dense(9, 9, activation_function=nn.SiLU()),
            Dense(9, 7, activation_function=nn.Sigmoid()),
        ],
    }


def sparse_models(checkpoint: str) -> dict[str, list[Any]]:
    network = Transformer(checkpoint, transformer_task="fill-mask")
    table = SparseStaticEmbedding(network.tokenizer, torch.rand(len(VOCABULARY)))
    return {
        "splade": [network, SpladePooling()],
        "summed": [network, SpladePooling("sum", "log1p_relu")],
        "most active": [network, SpladePooling()],
        "table for queries": [Router.for_query_document([table], [network, SpladePooling()])],
    }


def move_transformer(folder: Path) -> None:
    """Lay a model out as the first versions of the library did."""
    inner = folder / "0_Transformer"
    inner.mkdir()
    for path in list(folder.iterdir()):
        if path.is_file() and path.name not in ("modules.json", "config_sentence_transformers.json"):
            shutil.move(path, inner)
    modules = json.loads((folder / "modules.json").read_text())
    modules[0]["path"] = inner.name
    (folder / "modules.json").write_text(json.dumps(modules))


def encode(model: Any) -> dict[str, Any]:
    """Return the vectors for each way of asking."""
    whole: dict[str, Any] = {"convert_to_tensor": True}
    short: dict[str, Any] = {"max_active_dims": DIMENSIONS}
    if isinstance(model, SentenceTransformer):
        short = {"truncate_dim": DIMENSIONS, "normalize_embeddings": isinstance(model[-1], Normalize)}
    answers = {
        "default": model.encode(TEXTS, **whole),
        "query": model.encode_query(TEXTS, **whole),
        "document": model.encode_document(TEXTS, **whole),
        "short": model.encode(TEXTS, **whole, **short),
    }
    if "long" in model.prompts:
        answers["long"] = model.encode(TEXTS, prompt_name="long", **whole)
    return {way: vectors.to_dense().tolist() for way, vectors in answers.items()}


def main(root: Path) -> None:
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    checkpoint = save_checkpoint(root / "checkpoint")
    answers: dict[str, Any] = {"Dense": {}, "Sparse": {"checkpoint": encode(SparseEncoder(checkpoint, device="cpu"))}}
    kinds = [("Dense", SentenceTransformer, dense_models), ("Sparse", SparseEncoder, sparse_models)]
    for kind, library, make in kinds:
        for name, modules in make(checkpoint).items():
            folder = root / name
            settings: dict[str, Any] = {"max_active_dims": 9} if name == "most active" else {}
            model = library(modules=modules, prompts=PROMPTS, default_prompt_name="passage", device="cpu", **settings)
            model.save_pretrained(str(folder), create_model_card=False)
            if name == "subfolder":
                move_transformer(folder)
            answers[kind][name] = encode(library(str(folder), device="cpu"))
    json.dump({"Texts": TEXTS, "Dimensions": DIMENSIONS, **answers}, sys.stdout)


main(Path(sys.argv[1]))
