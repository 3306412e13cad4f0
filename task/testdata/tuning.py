"""Save models to tune into a folder, then follow the runs on standard input with PyTorch, and load their results."""

import json
import sys
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Normalize, Transformer
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
from sentence_transformers.sentence_transformer.modules import Pooling

ENCODERS = ["bert", "distilbert", "roberta", "mpnet", "modernbert", "deberta-v2", "electra"]
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"
VOCABULARY = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", ":", *LETTERS, *(f"##{c}" for c in LETTERS)]
WIDTH = 16
LAST_LAYERS = ("classifier.weight", "classifier.bias", "classifier.out_proj.weight", "classifier.out_proj.bias")
OTHER_SETTINGS: dict[str, dict[str, Any]] = {
    "distilbert": {"hidden_dim": 24},
    "electra": {"embedding_size": 8},
    "modernbert": {"local_attention": 8, "classifier_pooling": "mean", "cls_token_id": 0, "sep_token_id": 2},
    "deberta-v2": {
        "relative_attention": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 8,
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
        "position_biased_input": False,
        "pooler_hidden_size": WIDTH,
    },
}


def drop_nothing(config: Any) -> None:
    for name, value in config.to_dict().items():
        if "drop" in name and isinstance(value, float):
            setattr(config, name, 0.0)


def save_encoder(kind: str, folder: Path) -> None:
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 24}
    tokens = {"vocab_size": len(VOCABULARY), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes, **tokens, **OTHER_SETTINGS.get(kind, {}))
    config.initializer_range = 0.2
    drop_nothing(config)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    vocabulary = {word: i for i, word in enumerate(VOCABULARY)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=128).save_pretrained(folder)


def save_models(root: Path, llama: str) -> None:
    torch.manual_seed(1)
    for kind in ENCODERS:
        save_encoder(kind, root / kind)
    modes = list(Pooling.POOLING_MODES)
    modules = [
        Transformer(str(root / "bert")),
        Pooling(WIDTH, modes, include_prompt=False),
        Dense(len(modes) * WIDTH, 20),
        Normalize(),
        Dense(20, 12, activation_function=None, use_residual=True),
    ]
    prompts = {"query": "find: ", "document": "see: "}
    SentenceTransformer(modules=modules, prompts=prompts, device="cpu").save(
        str(root / "modules"), create_model_card=False
    )

    real = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    drop_nothing(real[0].auto_model.config)
    real.save(str(root / "MiniLM"), create_model_card=False)

    settings = peft.LoraConfig(r=3, lora_alpha=5, target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    peft.get_peft_model(load_whole(transformers.AutoModelForCausalLM, llama), settings).save_pretrained(root / "peft")


def load_whole(kind: Any, folder: str) -> Any:
    model, found = kind.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not any(found.values()), (folder, found)
    return model


class Classifier:
    def __init__(self, folder: str, adapter: bool) -> None:
        kind = transformers.AutoModelForSequenceClassification
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = load_whole(kind, folder)
        self.ids = self.model.config.label2id
        if adapter:
            base = kind.from_pretrained(base_of(folder), num_labels=len(self.ids))
            self.model = peft.PeftModel.from_pretrained(base, f"{folder}/adapter", is_trainable=True)

    def logits(self, rows: list[Any]) -> Any:
        texts = [row["Text"] for row in rows]
        return self.model(
            **self.tokenizer(texts, padding=True, return_token_type_ids=False, return_tensors="pt")
        ).logits

    def loss(self, rows: list[Any]) -> Any:
        return torch.nn.functional.cross_entropy(self.logits(rows), torch.tensor([self.ids[r["Label"]] for r in rows]))

    def outputs(self, rows: list[Any]) -> Any:
        return self.logits(rows).softmax(-1)


class Embedder:
    def __init__(self, folder: str, adapter: bool) -> None:
        self.model = SentenceTransformer(f"{folder}/adapter" if adapter else folder, device="cpu")
        if adapter:
            for name, parameter in self.model.named_parameters():
                parameter.requires_grad_("lora_" in name)

    def loss(self, rows: list[Any]) -> Any:
        columns = [("Query", "query"), ("Positive", "document"), ("Negative", "document")]
        features = [
            self.model.preprocess([row[column] for row in rows], prompt=self.model.prompts.get(prompt) or None)
            for column, prompt in columns
            if rows[0][column]
        ]
        return MultipleNegativesRankingLoss(self.model)(features, None)

    def outputs(self, rows: list[Any]) -> Any:
        return self.model.encode_document([row["Positive"] for row in rows], convert_to_tensor=True)


class Chat:
    def __init__(self, folder: str, adapter: bool) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = load_whole(transformers.AutoModelForCausalLM, base_of(folder) if adapter else folder)
        if adapter:
            self.model = peft.PeftModel.from_pretrained(self.model, f"{folder}/adapter", is_trainable=True)

    def encode(self, messages: list[Any], asks: bool) -> list[int]:
        return list(self.tokenizer.apply_chat_template(messages, add_generation_prompt=asks)["input_ids"])

    def loss(self, rows: list[Any]) -> Any:
        texts, answers = [], []
        for messages in (row["Messages"] for row in rows):
            ids = torch.tensor(self.encode(messages, False))
            labels = torch.full_like(ids, -100)
            for i in (i for i, message in enumerate(messages) if message["role"] == "assistant"):
                start, end = len(self.encode(messages[:i], True)), len(self.encode(messages[: i + 1], False))
                labels[start:end] = ids[start:end]
            texts.append(ids)
            answers.append(labels)
        pad = torch.nn.utils.rnn.pad_sequence
        return self.model(pad(texts, batch_first=True), labels=pad(answers, batch_first=True, padding_value=-100)).loss

    def outputs(self, rows: list[Any]) -> Any:
        return logits_of(self.model)


def logits_of(model: Any) -> Any:
    return model(torch.tensor([[5, 9, 200, 31, 7]])).logits[0]


def base_of(folder: str) -> str:
    return str(peft.PeftConfig.from_pretrained(f"{folder}/adapter").base_model_name_or_path)


def train(job: Any, run: dict[str, Any]) -> list[float]:
    """Follow the recipe that docs/tuning.md states."""
    steps, warm_up = len(run["Batches"]), len(run["Batches"]) // 10
    trained = {name: p for name, p in job.model.named_parameters() if p.requires_grad}
    last = {name for name in trained if name.replace(".modules_to_save.default", "").endswith(LAST_LAYERS)}
    last = {name for name in last if "pre_classifier" not in name}
    groups = [
        {"params": [p for name, p in trained.items() if name not in last]},
        {"params": [trained[name] for name in last], "lr": run["Rate"] * (2 if run["Adapter"] else 20)},
    ]
    optimizer = torch.optim.AdamW(groups, lr=run["Rate"], weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda done: (done + 1) / (warm_up + 1) if done < warm_up else (steps - done) / (steps - warm_up)
    )
    losses = []
    job.model.train()
    for batch in run["Batches"]:
        loss = job.loss([run["Examples"][i] for i in batch])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained.values(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def follow(run: dict[str, Any]) -> dict[str, Any]:
    kind = {"classifier": Classifier, "embedder": Embedder, "chat model": Chat}[run["Job"]]
    losses = train(kind(run["Start"], run["Adapter"]), run)
    outputs = []
    for adapter in sorted({False, run["Adapter"]}):
        job = kind(run["Result"], adapter)
        job.model.eval()
        outputs.append(job.outputs(run["Examples"]).flatten().tolist())
    return {"Losses": losses, "Outputs": outputs}


def main(root: Path, llama: str) -> None:
    torch.set_num_threads(1)  # a second one only spins while other tests run
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    save_models(root, llama)
    adapted = peft.PeftModel.from_pretrained(load_whole(transformers.AutoModelForCausalLM, llama), root / "peft")
    print(json.dumps(logits_of(adapted).flatten().tolist()), flush=True)
    for line in sys.stdin:
        print(json.dumps(follow(json.loads(line))), flush=True)


main(Path(sys.argv[1]), sys.argv[2])
