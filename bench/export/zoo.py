"""Speech, translation and detection models, with their published weights."""

from collections.abc import Iterable
from typing import Any

import transformers
from torch import Tensor, nn, ones_like

from bench import inputs
from bench.export.network import Network
from bench.export.samples import T5, WHISPER
from bench.export.transformer import TOKENS, Encoder

SOURCE = {0: "batch", 1: "source"}


class CrossDecoder(nn.Module):
    """Takes every token so far, the encoder's output and any mask of it, and returns logits."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, states: Tensor, mask: Tensor | None = None) -> Any:
        # Without a mask of its own, Whisper looks for packed sequences with an operator that can't be exported.
        decoder = {"decoder_input_ids": ids, "decoder_attention_mask": ones_like(ids)}
        return self.model(**decoder, encoder_outputs=(states,), attention_mask=mask, use_cache=False)[0]


class Detector(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        result = self.model(pixels)
        return result.logits, result.pred_boxes


def encoder(model: nn.Module, example: inputs.Arrays, output: str, axes: Iterable[dict[int, str]]) -> Network:
    return Network(Encoder(model, example), example, [output], dict(zip([*example, output], axes, strict=True)))


def padded_prompt() -> inputs.Arrays:
    example = inputs.prompt(2, 9)
    example["attention_mask"][1, 6:] = 0  # a mask of all ones may be traced away
    return example


def whisper_encoder() -> Network:
    model = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    return encoder(model, inputs.noise("input_features", 1, 80, 3000), "last_hidden_state", [{0: "batch"}] * 2)


def whisper_decoder() -> Network:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    example = {"input_ids": inputs.word_ids(2, 9), **inputs.noise("encoder_hidden_states", 2, 1500, 384)}
    axes = {"input_ids": TOKENS, "encoder_hidden_states": SOURCE, "logits": TOKENS}
    return Network(CrossDecoder(model), example, ["logits"], axes)


def t5_encoder() -> Network:
    model = transformers.T5EncoderModel.from_pretrained(T5)
    return encoder(model, padded_prompt(), "last_hidden_state", [TOKENS] * 3)


def t5_decoder() -> Network:
    example = {
        "input_ids": inputs.word_ids(2, 5),
        **inputs.noise("encoder_hidden_states", 2, 9, 512),
        "encoder_attention_mask": padded_prompt()["attention_mask"],
    }
    axes = {"input_ids": TOKENS, "encoder_hidden_states": SOURCE, "encoder_attention_mask": SOURCE, "logits": TOKENS}
    return Network(CrossDecoder(transformers.T5ForConditionalGeneration.from_pretrained(T5)), example, ["logits"], axes)


def detr() -> Network:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    axes = {"pixel_values": {0: "batch", 2: "height", 3: "width"}, "logits": {0: "batch"}, "pred_boxes": {0: "batch"}}
    return Network(Detector(model), inputs.noise("pixel_values", 2, 3, 96, 128), ["logits", "pred_boxes"], axes)


def wav2vec2() -> Network:
    model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    axes = [{0: "batch", 1: "samples"}, {0: "batch", 1: "frames"}]
    return encoder(model, inputs.noise("input_values", 2, 4000), "logits", axes)


BUILDERS = {
    "whisper-tiny-encoder": whisper_encoder,
    "whisper-tiny-decoder": whisper_decoder,
    "t5-small-encoder": t5_encoder,
    "t5-small-decoder": t5_decoder,
    "detr": detr,
    "wav2vec2": wav2vec2,
}
