"""Times PyTorch's steps on the job in a file, with fused AdamW and attention, and as little padding as pays."""

import json
import resource
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import peft
import torch
import transformers
from torch.nn.functional import cross_entropy, normalize

Row = list[list[int]]
LABELS, SCALE = 4, 20
# A batch is sorted by length and cut into so many parts. More parts have less padding, but smaller products.
# The first keeps the least in memory, so the peak is read after it.
PARTS = {"classifier": [4, 2], "embedder": [4, 2], "chat": [4, 2]}


def padded(texts: list[list[int]]) -> dict[str, Any]:
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(text) for text in texts], batch_first=True)
    return {"input_ids": ids, "attention_mask": (ids != 0).long()}


def cut(lengths: list[int], parts: int) -> list[list[int]]:
    return [part.tolist() for part in torch.tensor(lengths).argsort().chunk(parts)]


def classify(model: Any, rows: list[Row], parts: int) -> None:
    for part in cut([len(row[0]) for row in rows], parts):
        texts = [rows[i][0] for i in part]
        labels = torch.tensor([text[0] % LABELS for text in texts])
        (model(**padded(texts), labels=labels).loss * len(part) / len(rows)).backward()


def embed(model: Any, rows: list[Row], parts: int) -> None:
    texts = [row[0] for row in rows] + [row[1] for row in rows]
    order, means = [], []
    for part in cut([len(text) for text in texts], 2 * parts):
        inputs = padded([texts[i] for i in part])
        mask = inputs["attention_mask"].unsqueeze(-1)
        means.append((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))
        order += part
    queries, documents = normalize(torch.cat(means)[torch.tensor(order).argsort()]).chunk(2)
    loss: Any = cross_entropy(SCALE * queries @ documents.T, torch.arange(len(rows)))
    loss.backward()


def chat(model: Any, rows: list[Row], parts: int) -> None:
    """Compute the logits of the answers alone, as Skiff does."""
    network, total = model.get_base_model(), sum(len(row[1]) for row in rows)
    for part in cut([len(row[0] + row[1]) for row in rows], parts):
        some = [rows[i] for i in part]
        ids = padded([(prompt + answer)[:-1] for prompt, answer in some])["input_ids"]
        states = network.model(ids, use_cache=False).last_hidden_state
        wanted = [states[i, len(prompt) - 1 :][: len(answer)] for i, (prompt, answer) in enumerate(some)]
        labels = torch.tensor([token for _, answer in some for token in answer])
        loss: Any = cross_entropy(network.lm_head(torch.cat(wanted)), labels, reduction="sum") / total
        loss.backward()


def load(job: str, name: str) -> Any:
    if job == "classifier":
        return transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=LABELS)
    if job == "embedder":
        return transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return peft.get_peft_model(model, peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))


def main(request: dict[str, Any]) -> None:
    torch.set_num_threads(request["threads"])
    job = request["job"]
    model = load(job, request["model"]).train()
    backward = {"classifier": classify, "embedder": embed, "chat": chat}[job]
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=5e-5, weight_decay=0, fused=True)

    def time_step(batch: list[int], parts: int) -> float:
        start = perf_counter()
        backward(model, [request["rows"][i] for i in batch], parts)
        torch.nn.utils.clip_grad_norm_(trained, 1, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        return perf_counter() - start

    seconds, peaks = [], []
    for parts in PARTS[job]:
        seconds.append([time_step(batch, parts) for batch in request["batches"]])
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    print(json.dumps({"seconds": seconds, "least_peak": peaks[0]}))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
