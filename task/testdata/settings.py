"""Save tiny seeded models with unusual settings into a folder, and print what their own libraries make of texts."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

Files = dict[str, Any]

TEXTS = [
    "Oak Trees",
    " café  中文 ``menu'', 12\n\n34 e\u0301 ",
    "[Q] oak[SEP]elm <s>Oak </s> <mask> [MASK] <|endoftext|> <new> <NEW> [PAD]",
    "the old oak stands by the long road to the mill, and the road goes on and on past the old elm",
]
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CONFIG, MODULE, SAVED = "tokenizer_config.json", "sentence_bert_config.json", "config_sentence_transformers.json"

CLASSES = {
    "WordPiece": ["Bert", "DistilBert", "MPNet", "Electra", "PreTrained"],
    "ByteLevel": ["GPT2", "Roberta", "Deberta", "Qwen2", "Llama", "PreTrained"],
    "BPE": ["Llama"],
    "Unigram": ["XLMRoberta", "Camembert", "DebertaV2"],
    "AlbertUnigram": ["Albert"],
}
MODEL_TYPES = {
    "WordPiece": ["bert", "distilbert", "mpnet"],
    "ByteLevel": ["gpt2", "roberta", "llama", "qwen2", "qwen3", "modernbert"],
    "Unigram": ["xlm-roberta"],
    "AlbertUnigram": ["albert"],
}
TOKENIZER_VARIANTS: dict[str, Files] = {
    "plain": {},
    "on": {CONFIG: dict.fromkeys(["do_lower_case", "add_prefix_space", "legacy", "split_by_punct"], True)},
    "off": {CONFIG: dict.fromkeys(["do_lower_case", "add_prefix_space", "tokenize_chinese_chars"], False)},
    "accents": {CONFIG: {"strip_accents": False, "keep_accents": True, "add_bos_token": True, "add_eos_token": True}},
    "left": {CONFIG: {"truncation_side": "left", "model_input_names": ["input_ids", "token_type_ids"]}},
    "split": {CONFIG: {"split_special_tokens": True, "model_input_names": ["input_ids"]}},
    "decoder": {
        CONFIG: {
            "added_tokens_decoder": {
                "901": {"content": "<new>", "lstrip": True},
                "900": {"content": "[Q]", "special": True, "rstrip": True},
                "0": {"content": "<s>", "normalized": False, "rstrip": True},
            },
            "bos_token": "<s>",
        },
        "added_tokens.json": {"elm": 902},
    },
    "named": {CONFIG: {"cls_token": "[Q]", "image_token": "<new>", "additional_special_tokens": ["elm"]}},
    "extra": {CONFIG: {"extra_special_tokens": {"query_token": "[Q]"}, "sep_token": "[SEP]", "eos_token": "[MASK]"}},
    "old files": {
        "special_tokens_map.json": {
            "mask_token": {"content": "<mask>", "lstrip": True, "normalized": False},
            "additional_special_tokens": ["[Q]"],
        },
        "added_tokens.json": {"<new>": 901, "elm": 900},
    },
}
MODULE_VARIANTS: dict[str, Files] = {
    "plain": {},
    "lower case": {CONFIG: {"do_lower_case": False}, MODULE: {"do_lower_case": True}},
    "arguments": {MODULE: {"max_seq_length": 20, "tokenizer_args": {"model_max_length": 9, "do_lower_case": False}}},
    "new arguments": {MODULE: {"max_seq_length": 9, "processor_kwargs": {"truncation_side": "left"}}},
    "call": {MODULE: {"max_seq_length": 20, "processing_kwargs": {"text": {"max_length": 8}}}},
    "common": {MODULE: {"processing_kwargs": {"text": {"max_length": 8}, "common": {"max_length": 11}}}},
    "old limit": {CONFIG: {"max_len": 10}},
    "other name": {MODULE: None, "sentence_xlnet_config.json": {"max_seq_length": 7}},
    "prompt": {SAVED: {"prompts": {"q": "the mill: "}, "default_prompt_name": "q", "truncate_dim": 5}},
    "no types": {CONFIG: {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}},
    "no modules": {"modules.json": None, MODULE: None, "1_Pooling/config.json": None},
}


def train(kind: str) -> Tokenizer:
    """Return a tokenizer whose own steps are those of no class, so that it shows which ones were used."""
    if kind == "WordPiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(vocab_size=150, special_tokens=SPECIAL, show_progress=False)
    elif kind == "ByteLevel":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False)
    else:
        tokenizer = Tokenizer(models.BPE() if kind == "BPE" else models.Unigram())
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.BpeTrainer(special_tokens=SPECIAL, show_progress=False)
        if kind != "BPE":
            # ALBERT wants its unknown token second, and its first token in the vocabulary.
            special = ["<s>", "<unk>", "</s>", "[Q]", *SPECIAL[4:]] if kind == "AlbertUnigram" else SPECIAL
            trainer = trainers.UnigramTrainer(special_tokens=special, unk_token="<unk>", show_progress=False)
    tokenizer.train_from_iterator([*TEXTS, *(text.lower() for text in TEXTS), 'cafe " é'], trainer)
    tokenizer.normalizer = normalizers.NFKD()
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


def change(folder: Path, files: Files) -> None:
    """Merge members into JSON files, or delete those that are given as None."""
    for name, members in files.items():
        path = folder / name
        if members is None:
            path.unlink(missing_ok=True)
        else:
            path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | members))


def tokenize(folder: Path, tokenizer: Tokenizer, *changes: Files) -> list[dict[str, Any]]:
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    for files in changes:
        change(folder, files)
    loaded = transformers.AutoTokenizer.from_pretrained(folder)
    encodings = [loaded(text) for text in TEXTS] + [loaded(TEXTS[0], TEXTS[-1], truncation=True, max_length=16)]
    return [
        {
            "IDs": each["input_ids"],
            "TypeIDs": each.get("token_type_ids", [0] * len(each["input_ids"])),
            "Text": loaded.decode(each["input_ids"], skip_special_tokens=True),
        }
        for each in encodings
    ]


def tokenize_all(root: Path) -> dict[str, Any]:
    answers = {}
    for kind, classes in CLASSES.items():
        tokenizer = train(kind)
        for name in classes:
            named = {"config.json": {"model_type": "llama"}, CONFIG: {"tokenizer_class": name + "TokenizerFast"}}
            if name == "DebertaV2":
                named[CONFIG] |= {"unk_token": "<unk>"}
            for variant, files in TOKENIZER_VARIANTS.items():
                case = f"{kind}, {name}, {variant}"
                answers[case] = tokenize(root / case, tokenizer, named, files)
        for name in MODEL_TYPES.get(kind, []):
            answers[name] = tokenize(root / name, tokenizer, {"config.json": {"model_type": name}})
    return answers


def run_all(root: Path, library: Any, network: Any) -> dict[str, Any]:
    tokenizer, checkpoint, saved = train("WordPiece"), root / "checkpoint", root / "saved"
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=200, max_position_embeddings=24, num_labels=1, **sizes)
    config.initializer_range = 0.4
    network(config).save_pretrained(checkpoint)
    transformers.BertTokenizer(vocab=tokenizer.get_vocab()).save_pretrained(checkpoint)
    library(str(checkpoint), device="cpu").save_pretrained(str(saved), create_model_card=False)
    change(saved, {CONFIG: None})
    answers = {}
    for variant, files in MODULE_VARIANTS.items():
        case = f"{library.__name__}, {variant}"
        shutil.copytree(saved, root / case)
        change(root / case, files)
        if variant == "other name" and library is CrossEncoder:
            change(root / case, {"sentence_xlnet_config.json": {"transformer_task": "sequence-classification"}})
        model = library(str(root / case), device="cpu")
        if library is CrossEncoder:
            logits = model.predict([(TEXTS[0], text) for text in TEXTS], activation_fn=torch.nn.Identity())
            answers[case] = logits.tolist()
        else:
            answers[case] = model.encode(TEXTS).tolist()
    shutil.rmtree(saved)
    return answers


def main(root: Path) -> None:
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    answers = {
        "Texts": TEXTS,
        "Encodings": tokenize_all(root),
        "Vectors": run_all(root, SentenceTransformer, transformers.BertModel),
        "Logits": run_all(root, CrossEncoder, transformers.BertForSequenceClassification),
    }
    json.dump(answers, sys.stdout)


main(Path(sys.argv[1]))
