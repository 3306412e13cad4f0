"""Save each seeded decoder on standard input, and write the vectors or the logits that it gives some texts."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from tokenizers.pre_tokenizers import ByteLevel
from tokenizers.processors import TemplateProcessing

Case = dict[str, Any]

MOST_TOKENS = 400
MERGES = [("y", "e"), ("ye", "s"), ("n", "o"), ("h", "e")]
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "bos_token_id": None,
    "eos_token_id": None,
}

# These are from the model card of Qwen3-Reranker.
QWEN_START = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct "
    'provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
)
QWEN_PAIR = (
    "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    "<Query>: {}\n<Document>: {}"
)
QWEN_END = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"


def new_tokenizer(case: Case) -> Any:
    name = case["Tokenizer"] or "Qwen2"
    if name == "Gemma":
        tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *map(chr, range(33, 127))]
        tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    else:
        tokens = [*sorted(ByteLevel.alphabet()), "<|endoftext|>"]
    tokens += ["".join(pair) for pair in MERGES]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    tokenizer = getattr(transformers, name + "Tokenizer")(vocabulary, MERGES, model_max_length=MOST_TOKENS)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = case["Template"] or None
    tokenizer.padding_side = "right"  # on the left, it would move learned positions
    end = tokenizer.eos_token
    if not case["Template"]:
        frame = TemplateProcessing(f"$A {end}", f"$A {end} $B {end}", [(end, tokenizer.eos_token_id)])
        tokenizer.backend_tokenizer.post_processor = frame
    return tokenizer


def save_seeded(case: Case) -> tuple[Any, Any]:
    tokenizer = new_tokenizer(case)
    # Where the padding also ends a text, a classifier takes the token before it.
    stated = SIZES | {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    config = transformers.AutoConfig.for_model(**stated | json.loads("{" + case["Config"] + "}"))
    torch.manual_seed(0)
    model = getattr(transformers, "AutoModel" + case["Class"]).from_config(config).eval()
    for name, parameter in model.named_parameters():  # biases and norms would start too plain to test anything
        parameter.normal_(1 if name.endswith("weight") and parameter.ndim == 1 else 0, 0.2)
    model.save_pretrained(case["Folder"])
    tokenizer.save_pretrained(case["Folder"])
    return model, tokenizer


def embed(case: Case, texts: list[str]) -> list[float]:
    save_seeded(case)
    config = Path(case["Folder"]) / "config.json"
    original = config.read_text()
    modules = [Transformer(case["Folder"]), Pooling(32, case["Modules"]), Normalize()]
    SentenceTransformer(modules=modules).save(case["Folder"], create_model_card=False)
    config.write_text(original)  # Qwen3-Embedding names the class of a language model, and has no head
    model = SentenceTransformer(case["Folder"], device="cpu")
    # With LongRoPE, transformers lets the longest text of a batch choose the factors for all.
    return list(model.encode(texts, batch_size=1).flatten().tolist())


def rerank(case: Case, query: str, texts: list[str]) -> list[float]:
    save_seeded(case)
    prompts: Case = {"prompts": {"query": case["Prompt"]}, "default_prompt_name": "query"} if case["Prompt"] else {}
    model = CrossEncoder(case["Folder"], device="cpu", activation_fn=torch.nn.Identity(), **prompts)
    if case["Modules"]:
        model.save(case["Folder"], create_model_card=False)
    return list(model.predict([(query, text) for text in texts], batch_size=1).tolist())


def rerank_as_qwen(case: Case, query: str, texts: list[str]) -> list[float]:
    model, tokenizer = save_seeded(case)
    start, end = tokenizer.encode(QWEN_START), tokenizer.encode(QWEN_END)
    no, yes = tokenizer.convert_tokens_to_ids(["no", "yes"])
    scores = []
    for text in texts:
        pair = tokenizer.encode(QWEN_PAIR.format(query, text))[: MOST_TOKENS - len(start) - len(end)]
        logits = model(torch.tensor([start + pair + end])).logits[0]
        scores.append(float(logits[-1, yes] - logits[-1, no] if logits.ndim == 2 else logits[0]))
    return scores


def answer(case: Case, query: str, texts: list[str]) -> list[float]:
    if case["Job"] == "embed":
        return embed(case, texts)
    return (rerank if case["Job"] == "rerank" else rerank_as_qwen)(case, query, texts)


if __name__ == "__main__":
    torch.set_num_threads(1)  # other tests run beside this one, and spinning threads would wait on them
    given = json.load(sys.stdin.buffer)
    with torch.no_grad():
        json.dump([answer(case, given["Query"], given["Texts"]) for case in given["Cases"]], sys.stdout)
