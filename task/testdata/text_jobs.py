"""Answer the request on standard input with transformers. A model that is not there yet is made with seeded weights."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

OVERLAP = 128
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
RELATIONS = ["contradiction", "neutral", "entailment"]


def seeded(name: str, base: str, kind: Any, labels: list[str]) -> str:
    if not Path(name).is_absolute():
        return name
    torch.manual_seed(1)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.AutoConfig.from_pretrained(base, initializer_range=0.5, **sizes)
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: i for i, label in enumerate(labels)}
    kind.from_config(config).save_pretrained(name)
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained(name)
    return name


def located(text: str, start: int, end: int) -> dict[str, Any]:
    return {"Text": text[start:end], "Start": len(text[:start].encode()), "End": len(text[:end].encode())}


def entities(name: str, texts: list[str]) -> list[list[dict[str, Any]]]:
    find = transformers.pipeline("token-classification", name, aggregation_strategy="first", stride=OVERLAP)
    return [
        [
            {"Label": e["entity_group"], "Score": float(e["score"])} | located(text, e["start"], e["end"])
            for e in find(text)
        ]
        for text in texts
    ]


def answers_in(text: str, window: Any, start_logits: torch.Tensor, end_logits: torch.Tensor) -> list[dict[str, Any]]:
    """Decode one window as the question-answering pipeline of transformers 4 did, since 5 has none."""
    hidden = torch.tensor([i > 0 and sequence != 1 for i, sequence in enumerate(window.sequence_ids)])
    start, end = (logits.masked_fill(hidden, -torch.inf).softmax(0) for logits in (start_logits, end_logits))
    start[0] = end[0] = 0
    best = torch.outer(start, end).triu().tril(14).flatten().topk(12)
    answers: dict[str, dict[str, Any]] = {}
    for score, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        if score > 0:
            first, last = (window.word_to_chars(window.token_to_word(i), 1) for i in divmod(index, len(start)))
            found = located(text, first[0], last[1])
            answers.setdefault(found["Text"].lower(), found | {"Score": 0.0})["Score"] += score
    return list(answers.values())


def answer(name: str, questions: list[str], texts: list[str]) -> list[dict[str, Any]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(name)
    best = []
    for question, text in zip(questions, texts, strict=True):
        cut = {"truncation": "only_second", "max_length": 384, "stride": OVERLAP, "return_overflowing_tokens": True}
        windows = tokenizer(question, text, **cut)
        found = []
        for i, window in enumerate(windows.encodings):
            logits = model(**{key: torch.tensor([windows[key][i]]) for key in tokenizer.model_input_names})
            found += answers_in(text, window, logits.start_logits[0], logits.end_logits[0])
        best.append(max(found, key=lambda a: float(a["Score"])))
    return best


def relate(name: str, texts: list[str], labels: list[str], second: str) -> dict[str, Any]:
    zero_shot = transformers.pipeline("zero-shot-classification", name)
    pairs = transformers.pipeline("text-classification", zero_shot.model, tokenizer=zero_shot.tokenizer, top_k=None)

    def judge(apart: bool) -> list[list[dict[str, Any]]]:
        results = [zero_shot(text, labels, multi_label=apart) for text in texts]
        return [[{"Name": n, "Score": s} for n, s in zip(r["labels"], r["scores"], strict=True)] for r in results]

    related = pairs([{"text": text, "text_pair": second} for text in texts])
    return {
        "Together": judge(False),
        "Apart": judge(True),
        "Pairs": [[{"Name": label["label"], "Score": label["score"]} for label in row] for row in related],
    }


def respond(request: dict[str, Any]) -> dict[str, Any]:
    bert, roberta = "google-bert/bert-base-cased", "FacebookAI/roberta-base"
    tagger = seeded(request["Tagger"], bert, transformers.AutoModelForTokenClassification, TAGS)
    pointer = seeded(request["Pointer"], bert, transformers.AutoModelForQuestionAnswering, ["start", "end"])
    reasoner = seeded(request["Reasoner"], roberta, transformers.AutoModelForSequenceClassification, RELATIONS)
    by_spaces = seeded(request["BySpaces"], roberta, transformers.AutoModelForTokenClassification, TAGS)
    texts = request["Texts"]
    return {
        "Entities": entities(tagger, texts),
        "BySpaces": entities(by_spaces, texts[:2]),
        "Answers": answer(pointer, request["Questions"], texts),
    } | relate(reasoner, texts[:3], request["Labels"], request["Second"])


with torch.no_grad():
    json.dump(respond(json.load(sys.stdin.buffer)), sys.stdout)
