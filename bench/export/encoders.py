"""The text encoders that Skiff runs both as an export and as a checkpoint."""

from pathlib import Path

import transformers

from bench.export import samples
from bench.export.network import Network
from bench.export.transformer import TOKENS, Encoder

REPOSITORIES = {"mpnet": samples.MPNET, "modernbert": samples.MODERNBERT}

# The sizes and the settings of deberta-v3-base, but for MPNet's vocabulary. Its weights are seeded.
DEBERTA = {
    "vocab_size": 30527,
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "relative_attention": True,
    "position_buckets": 256,
    "pos_att_type": "p2c|c2p",
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
}


def build(name: str, checkpoint: Path) -> Network:
    if name == "deberta":
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model("deberta-v2", **DEBERTA))
    else:
        model = transformers.AutoModel.from_pretrained(REPOSITORIES[name])
    model.pooler = None
    model.save_pretrained(checkpoint)
    example = samples.prose(name, 150, 6)  # past ModernBERT's window, whose mask could be traced away
    axes = dict.fromkeys([*example, "last_hidden_state"], TOKENS)
    return Network(Encoder(model, example), example, ["last_hidden_state"], axes)
