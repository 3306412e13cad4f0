"""Write a tokenizer as GGUF metadata, in the form that llama.cpp's files have it.

vocabulary.py OUT.gguf tokenizer.json ARCHITECTURE PRE   converts that tokenizer
vocabulary.py OUT.gguf                                   trains a SentencePiece BPE on the texts on standard input,
                                                         and prints the ids that it gives them
"""

import base64
import io
import json
import sys
from pathlib import Path
from typing import Any

import gguf
import sentencepiece
from gguf import TokenType
from tokenizers import Tokenizer


def add_tokenizer(writer: gguf.GGUFWriter, path: Path, pre: str) -> None:
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    spec = json.loads(tokenizer.to_str())
    added = {token["id"]: token["special"] for token in spec["added_tokens"]}
    tokens = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    kinds = {None: TokenType.NORMAL, True: TokenType.CONTROL, False: TokenType.USER_DEFINED}
    types = [kinds[added.get(i)] for i in range(len(tokens))]

    match spec["model"]["type"]:
        case "BPE":
            writer.add_tokenizer_model("gpt2")
            writer.add_token_merges([" ".join(pair) for pair in spec["model"]["merges"]])
        case "WordPiece":
            writer.add_tokenizer_model("bert")
            tokens = [token if i in added else mark_word_start(token) for i, token in enumerate(tokens)]
        case "Unigram":
            add_unigram(writer, spec)
    writer.add_tokenizer_pre(pre)
    writer.add_token_list(tokens)
    writer.add_token_types(types)

    if frame := tokenizer.encode("").ids:
        writer.add_bos_token_id(frame[0])
        writer.add_eos_token_id(frame[-1])
    if "<mask>" in tokens:
        writer.add_mask_token_id(tokens.index("<mask>"))


def mark_word_start(token: str) -> str:
    return token[2:] if token.startswith("##") else "▁" + token


def add_unigram(writer: gguf.GGUFWriter, spec: dict[str, Any]) -> None:
    writer.add_tokenizer_model("t5")
    writer.add_token_scores([score for _, score in spec["model"]["vocab"]])
    writer.add_unk_token_id(spec["model"]["unk_id"])
    writer.add_precompiled_charsmap(base64.b64decode(spec["normalizer"]["precompiled_charsmap"]))


def add_trained(writer: gguf.GGUFWriter, texts: list[str]) -> list[list[int]]:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(  # with Llama 2's settings
        sentence_iterator=iter(texts[::2]),
        model_writer=model,
        model_type="bpe",
        vocab_size=1200,
        character_coverage=0.98,
        byte_fallback=True,
        split_digits=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        num_threads=1,
        minloglevel=2,
    )
    trained = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = range(trained.vocab_size())
    tests = {
        TokenType.UNKNOWN: trained.is_unknown,
        TokenType.CONTROL: trained.is_control,
        TokenType.BYTE: trained.is_byte,
    }
    writer.add_tokenizer_model("llama")
    writer.add_token_list([trained.id_to_piece(i) for i in ids])
    writer.add_token_scores([trained.get_score(i) for i in ids])
    writer.add_token_types([next((kind for kind, test in tests.items() if test(i)), TokenType.NORMAL) for i in ids])
    return [trained.encode(text, add_bos=True) for text in texts]


def save(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    if len(sys.argv) > 2:
        out, path, architecture, pre = sys.argv[1:]
        writer = gguf.GGUFWriter(out, architecture)
        add_tokenizer(writer, Path(path), pre)
    else:
        writer = gguf.GGUFWriter(sys.argv[1], "llama")
        json.dump(add_trained(writer, json.load(sys.stdin.buffer)), sys.stdout)
    save(writer)


if __name__ == "__main__":
    main()
