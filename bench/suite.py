"""The models and input shapes that are compared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from itertools import product

from bench import inputs
from bench.agreement import Rule

GROUPS = ("cnn", "other", "wider", "quantised", "zoo", "encoders", "images", "exports", "detectors")


@dataclass(frozen=True)
class Case:
    name: str
    make_inputs: Callable[[], inputs.Arrays]
    timed: bool = True


@dataclass(frozen=True)
class Model:
    name: str
    architecture: str  # entries of one architecture share one weight in the means
    group: str  # one of GROUPS
    cases: tuple[Case, ...]
    network: str = ""  # the key in bench.export, where it isn't the architecture
    exporter: str = "torchscript"  # or "dynamo", "published" for its makers' own file, or a form of quantisation
    attention: str = ""
    needs: str = ""  # a model whose file or outputs this one's file or inputs are made from
    rule: Rule = Rule()
    int8: bool = False  # ONNX Runtime's fastest sums may saturate
    checkpoint_of: str = ""  # a model whose files this one shares, except that Skiff runs the checkpoint

    @property
    def folder(self) -> str:
        return self.checkpoint_of or self.name


def image(name: str, size: int = 224) -> tuple[Case, ...]:
    return (Case(f"1x3x{size}x{size}", partial(inputs.noise, name, 1, 3, size, size)),)


def sample(case: str, maker: str, *arguments: object, timed: bool = True) -> Case:
    """Name a function of bench.export.samples, which only the exporting process imports."""
    return Case(case, lambda: getattr(import_module("bench.export.samples"), maker)(*arguments), timed)


def zoo(name: str, *cases: Case, needs: str = "", exporter: str = "torchscript") -> Model:
    return Model(name, name.removesuffix("-encoder").removesuffix("-decoder"), "zoo", cases, "", exporter, needs=needs)


def quantised(source: str, form: str, cases: tuple[Case, ...], rule: Rule) -> Model:
    name, int8 = f"{source}-{form}", form in ("int8", "blocks", "qdq", "qoperator")
    if form == "int8":
        return Model(name, name, "quantised", cases, exporter="published", rule=rule, int8=int8)
    return Model(name, name, "quantised", cases, exporter=form, needs=source, rule=rule, int8=int8)


def cnn(name: str, group: str = "cnn", size: int = 224) -> Model:
    return Model(name, name, group, image("input", size))


def recurrent(name: str, group: str) -> Model:
    return Model(name, name, group, (Case("1x100x128", partial(inputs.noise, "input", 1, 100, 128)),))


def variants(network: str, architecture: str, cases: tuple[Case, ...]) -> Iterator[Model]:
    for exporter, attention in product(("torchscript", "dynamo"), ("eager", "sdpa")):
        name = f"{network}-{exporter}-{attention}"
        yield Model(name, architecture, "other", cases, network, exporter, attention)


def encoder(name: str) -> Iterator[Model]:
    """Skiff runs first the export that the peers do, and then the checkpoint that it was made from."""
    shapes = {"1x16": [16], "1x128": [128], "1x512": [512], "8x64": [64] * 8}
    cases = [sample(shape, "prose", name, *lengths) for shape, lengths in shapes.items()]
    cases.append(sample("3x150", "prose", name, 150, 90, 120, timed=False))
    exported = Model(name, name, "encoders", tuple(cases))
    yield exported
    yield checkpoint(exported)


def checkpoint(exported: Model) -> Model:
    return replace(exported, name=f"{exported.name}-checkpoint", checkpoint_of=exported.name, needs=exported.name)


def image_model(name: str) -> Iterator[Model]:
    """Skiff runs the checkpoint, and the peers the export that was made from it."""
    exported = Model(name, name, "exports", (sample("1x3x224x224", "photo", "pixel_values", 224, 224),))
    yield exported
    yield replace(checkpoint(exported), group="images")


def detector(name: str, height: int, width: int, rule: Rule) -> Iterator[Model]:
    """As for an encoder, Skiff runs the export and then the checkpoint."""
    case = sample(f"1x3x{height}x{width}", "stretched_photo", height, width)
    exported = Model(name, name, "detectors", (case,), rule=rule)
    yield exported
    yield checkpoint(exported)


SENTENCES = (
    Case("1x16", partial(inputs.sentences, 16)),
    Case("1x128", partial(inputs.sentences, 128)),
    Case("8x64", partial(inputs.sentences, *[64] * 8)),
    Case("3x37", partial(inputs.sentences, 37, 20, 5), timed=False),
)
BLOCKS = (sample("8x64", "block_inputs", "minilm-int8", *[64] * 8, timed=False),)
PROMPTS = (
    Case("1x64", partial(inputs.prompt, 1, 64)),
    Case("3x5", partial(inputs.prompt, 3, 5), timed=False),
)
STEPS = (
    Case("1x1-past64", partial(inputs.step, 1, 64)),
    Case("3x1-past5", partial(inputs.step, 3, 5), timed=False),
)
PHOTO = (sample("1x3x224x224", "photo", "input", 224, 224),)
IMAGE_MODELS = (
    "dinov2",
    "clip",
    "siglip",
    "timm-resnet50",
    "timm-efficientnet",
    "timm-mobilenetv3",
    "timm-convnext",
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
    Model("minilm", "minilm", "other", SENTENCES, exporter="published"),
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
    recurrent("bilstm", "wider"),
    *encoder("mpnet"),
    *encoder("modernbert"),
    *encoder("deberta"),
    *(model for name in IMAGE_MODELS for model in image_model(name)),
    *detector("detr-resnet50", 800, 1066, Rule()),
    *detector("rt-detr-v2", 640, 640, Rule(any_order=True)),
    # bench/README.md gives the reasons for these limits.
    quantised("minilm", "int8", SENTENCES, Rule(1e-2, cosine=True)),
    quantised("minilm-int8", "blocks", BLOCKS, Rule(1e-4, cosine=True)),
    quantised("minilm", "fp16", SENTENCES, Rule(2e-3)),
    quantised("minilm", "q4", SENTENCES, Rule()),
    quantised("resnet50", "qdq", PHOTO, Rule(2e-4, cosine=True)),
    quantised("resnet50", "qoperator", PHOTO, Rule(2e-4, cosine=True)),
    quantised("mobilenetv2", "qdq", image("input"), Rule(1e-2, cosine=True)),
    replace(
        zoo(
            "piper", sample("sentence", "phonemes"), sample("3-words", "phonemes", 3, timed=False), exporter="published"
        ),
        rule=Rule(3e-4),
    ),
    zoo("whisper-tiny-encoder", sample("30s", "spectrogram"), needs="piper"),
    zoo(
        "whisper-tiny-decoder",
        sample("1x16", "transcript", 16),
        sample("1x4", "transcript", 4, timed=False),
        needs="whisper-tiny-encoder",
    ),
    zoo(
        "t5-small-encoder",
        sample("sentence", "translation_requests", 1),
        sample("3-padded", "translation_requests", 3, timed=False),
    ),
    zoo(
        "t5-small-decoder",
        sample("1x16", "translation", 16),
        sample("1x1", "translation", 1, timed=False),
        needs="t5-small-encoder",
    ),
    zoo(
        "detr",
        sample("1x3x427x640", "photo", "pixel_values", 427, 640),
        sample("1x3x200x150", "photo", "pixel_values", 200, 150, timed=False),
    ),
    zoo("wav2vec2", sample("4s", "waveform", 4), sample("1s", "waveform", 1, timed=False), needs="piper"),
    zoo(
        "silero-vad",
        sample("16kHz", "vad_chunks", 1, 16000),
        sample("3x8kHz", "vad_chunks", 3, 8000, timed=False),
        needs="piper",
        exporter="published",
    ),
    zoo(
        "magika",
        sample("1-file", "file_ends", "model.go"),
        sample("3-files", "file_ends", "README.md", "LICENSE", "bench/suite.py", timed=False),
        exporter="published",
    ),
)


def named(name: str) -> Model:
    return next(model for model in MODELS if model.name == name)


def select(patterns: list[str]) -> list[Model]:
    """Keep the cases that a glob matches by group, model or model/case.

    With no pattern, that is the groups cnn and other. A pattern that matches nothing is an error.
    """
    patterns = patterns or ["cnn", "other"]
    for pattern in patterns:
        if not any(matches(pattern, m, c) for m in MODELS for c in m.cases):
            names = ", ".join(m.name for m in MODELS)
            raise ValueError(f"{pattern!r} matches no group ({', '.join(GROUPS)}) or model ({names})")
    chosen = []
    for model in MODELS:
        cases = tuple(c for c in model.cases if any(matches(p, model, c) for p in patterns))
        if cases:
            chosen.append(replace(model, cases=cases))
    return chosen


def matches(pattern: str, model: Model, case: Case) -> bool:
    names = (model.group, model.name, f"{model.name}/{case.name}")
    return any(fnmatchcase(name, pattern) for name in names)
