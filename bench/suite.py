"""The models and input shapes that are compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import product

from bench import inputs


@dataclass(frozen=True)
class Case:
    name: str
    make_inputs: Callable[[], inputs.Arrays]
    timed: bool = True


@dataclass(frozen=True)
class Model:
    name: str
    architecture: str  # entries of one architecture share one weight in the means
    group: str  # "cnn", "other" or "wider"
    cases: tuple[Case, ...]
    network: str = ""  # the key in bench.export, where it isn't the architecture
    exporter: str = "torchscript"  # or "dynamo", or "hub" for a published ONNX file
    attention: str = ""


def image(name: str, size: int = 224) -> tuple[Case, ...]:
    return (Case(f"1x3x{size}x{size}", partial(inputs.noise, name, 1, 3, size, size)),)


def cnn(name: str, group: str = "cnn", size: int = 224) -> Model:
    return Model(name, name, group, image("input", size))


def recurrent(name: str, group: str) -> Model:
    return Model(name, name, group, (Case("1x100x128", partial(inputs.noise, "input", 1, 100, 128)),))


def variants(network: str, architecture: str, cases: tuple[Case, ...]) -> Iterator[Model]:
    for exporter, attention in product(("torchscript", "dynamo"), ("eager", "sdpa")):
        name = f"{network}-{exporter}-{attention}"
        yield Model(name, architecture, "other", cases, network, exporter, attention)


SENTENCES = (
    Case("1x16", partial(inputs.sentences, 16)),
    Case("1x128", partial(inputs.sentences, 128)),
    Case("8x64", partial(inputs.sentences, *[64] * 8)),
    Case("3x37", partial(inputs.sentences, 37, 20, 5), timed=False),
)
PROMPTS = (
    Case("1x64", partial(inputs.prompt, 1, 64)),
    Case("3x5", partial(inputs.prompt, 3, 5), timed=False),
)
STEPS = (
    Case("1x1-past64", partial(inputs.step, 1, 64)),
    Case("3x1-past5", partial(inputs.step, 3, 5), timed=False),
)
WIDER_CNNS = (
    "resnet18",
    "efficientnet_b0",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
    "densenet121",
    "regnet_y_400mf",
    "convnext_tiny",
)

MODELS = (
    Model("minilm", "minilm", "other", SENTENCES, exporter="hub"),
    cnn("resnet50"),
    cnn("mobilenetv2"),
    cnn("mobilenetv3-small"),
    cnn("unet", size=256),
    recurrent("gru", "other"),
    *variants("minilm", "minilm", SENTENCES),
    *variants("vit", "vit", image("pixel_values")),
    *variants("distilgpt2", "distilgpt2", PROMPTS),
    *variants("distilgpt2-step", "distilgpt2", STEPS),
    *(cnn(name, "wider") for name in WIDER_CNNS),
    recurrent("lstm", "wider"),
)


def select(patterns: list[str]) -> list[Model]:
    """Keep the cases that a glob matches by group, model or model/case.

    With no pattern, that is all but the wider group. A pattern that matches nothing is an error.
    """
    patterns = patterns or ["cnn", "other"]
    for pattern in patterns:
        if not any(matches(pattern, m, c) for m in MODELS for c in m.cases):
            names = ", ".join(m.name for m in MODELS)
            raise ValueError(f"{pattern!r} matches no group (cnn, other, wider) or model ({names})")
    chosen = []
    for model in MODELS:
        cases = tuple(c for c in model.cases if any(matches(p, model, c) for p in patterns))
        if cases:
            chosen.append(replace(model, cases=cases))
    return chosen


def matches(pattern: str, model: Model, case: Case) -> bool:
    names = (model.group, model.name, f"{model.name}/{case.name}")
    return any(fnmatchcase(name, pattern) for name in names)
