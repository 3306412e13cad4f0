"""The recurrent networks: two layers of 256 units and a linear head."""

from torch import Tensor, nn

from bench.export.network import Network
from bench.inputs import Arrays

CELLS = {"gru": nn.GRU, "lstm": nn.LSTM}


class Tagger(nn.Module):
    def __init__(self, cell: str, features: int) -> None:
        super().__init__()
        self.layers = CELLS[cell](features, 256, num_layers=2, batch_first=True)
        self.head = nn.Linear(256, 64)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(x)[0])
        return logits


def build(name: str, example: Arrays) -> Network:
    axes = {0: "batch", 1: "length"}
    module = Tagger(name, example["input"].shape[-1])
    return Network(module, example, ["output"], {"input": axes, "output": axes})
