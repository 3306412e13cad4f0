"""The recurrent networks: two layers and a linear head."""

from torch import Tensor, nn

from bench.export.network import Network
from bench.inputs import Arrays

# The cell, its units, and its directions.
LAYERS = {"gru": (nn.GRU, 256, 1), "lstm": (nn.LSTM, 256, 1), "bilstm": (nn.LSTM, 192, 2)}


class Tagger(nn.Module):
    def __init__(self, name: str, features: int) -> None:
        super().__init__()
        cell, units, directions = LAYERS[name]
        self.layers = cell(features, units, num_layers=2, batch_first=True, bidirectional=directions == 2)
        self.head = nn.Linear(directions * units, 64)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(x)[0])
        return logits


def build(name: str, example: Arrays) -> Network:
    axes = {0: "batch", 1: "length"}
    module = Tagger(name, example["input"].shape[-1])
    return Network(module, example, ["output"], {"input": axes, "output": axes})
