"""Train bench/training's networks in PyTorch, from the weights and data that it wrote.

Usage: THREADS STEPS (NETWORK OPTIMIZER START.npz)... It prints a line of JSON for each.
"""

import json
import sys
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import Tensor, nn

from bench.probe import peak_bytes

CLASSES = 10


def sequence(**layers: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(layers))


def mlp() -> nn.Module:
    return sequence(
        first=nn.Linear(784, 512),
        relu1=nn.ReLU(),
        second=nn.Linear(512, 256),
        relu2=nn.ReLU(),
        scores=nn.Linear(256, CLASSES),
    )


def cnn() -> nn.Module:
    return sequence(
        conv1=nn.Conv2d(1, 32, 3, padding=1, bias=False),
        norm1=nn.BatchNorm2d(32),
        relu1=nn.ReLU(),
        pool1=nn.MaxPool2d(2),
        conv2=nn.Conv2d(32, 64, 3, padding=1, bias=False),
        norm2=nn.BatchNorm2d(64),
        relu2=nn.ReLU(),
        pool2=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        hidden=nn.Linear(64 * 7 * 7, 128),
        relu3=nn.ReLU(),
        scores=nn.Linear(128, CLASSES),
    )


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(1000, 128)
        self.positions = nn.Parameter(torch.zeros(64, 128))
        self.first, self.second = (
            nn.TransformerEncoderLayer(128, 4, 512, dropout=0, activation="gelu", batch_first=True) for _ in range(2)
        )
        self.scores = nn.Linear(128, CLASSES)

    def forward(self, ids: Tensor) -> Tensor:
        scores: Tensor = self.scores(self.second(self.first(self.words(ids) + self.positions)).mean(1))
        return scores


NETWORKS: dict[str, Callable[[], nn.Module]] = {"mlp": mlp, "cnn": cnn, "transformer": Transformer}
OPTIMIZERS: dict[str, Callable[[Iterator[nn.Parameter]], torch.optim.Optimizer]] = {
    "sgd": lambda params: torch.optim.SGD(params, 3e-3, momentum=0.9, weight_decay=1e-4),
    "adam": lambda params: torch.optim.Adam(params, 1e-4),
    "adamw": lambda params: torch.optim.AdamW(params, 1e-4, weight_decay=0.1),
}


def train(network: str, optimizer: str, start: Path, steps: int) -> dict[str, object]:
    OPTIMIZERS[optimizer](nn.Linear(1, 1).parameters())  # the first optimizer imports much more of torch
    imported = peak_bytes()
    net = NETWORKS[network]()
    with np.load(start) as arrays, torch.no_grad():
        inputs, labels = torch.from_numpy(arrays["inputs"]), torch.from_numpy(arrays["labels"])
        for name, param in net.named_parameters():
            param.copy_(torch.from_numpy(arrays[name]))
    rule = OPTIMIZERS[optimizer](net.parameters())
    losses, times = [], []
    for step in range(steps):
        began, at = time.perf_counter(), step % len(inputs)
        rule.zero_grad()
        loss = nn.functional.cross_entropy(net(inputs[at]), labels[at])
        torch.autograd.backward(loss)
        if optimizer == "adamw":
            nn.utils.clip_grad_norm_(net.parameters(), 1)
        rule.step()
        losses.append(loss.item())
        times.append((time.perf_counter() - began) * 1e3)
    return {"median_ms": median(times), "losses": losses, "imported_bytes": imported}


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    for first in range(3, len(sys.argv), 3):
        network, optimizer, start = sys.argv[first : first + 3]
        print(json.dumps(train(network, optimizer, Path(start), int(sys.argv[2]))))
