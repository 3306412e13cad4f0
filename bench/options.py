"""The command line."""

import argparse
from pathlib import Path

from bench import formats, low, peers, suite


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"want a positive whole number, got {text!r}")
    return int(text)


def thread_counts(text: str) -> list[int]:
    return sorted(set(map(positive, text.split(","))))


def peer_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in peers.CLASSES]:
        raise argparse.ArgumentTypeError(f"unknown peer {unknown[0]!r}; there are {', '.join(peers.CLASSES)}")
    return [name for name in peers.CLASSES if name in names or name == peers.BASELINE]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Check Skiff's outputs and time it against other engines.",
        epilog="A quick run: bench/run --peers onnxruntime --only mobilenetv2,minilm/1x128",
    )
    add = parser.add_argument
    add(
        "--only",
        metavar="PATTERN",
        action="append",
        default=[],
        help=f"comma-separated globs over MODEL, MODEL/CASE and groups: {', '.join(suite.GROUPS)} (default: cnn,other)",
    )
    add(
        "--peers",
        metavar="NAMES",
        type=peer_names,
        default=",".join(peers.CLASSES),
        help="ONNX Runtime always runs (default: %(default)s)",
    )
    add("--threads", metavar="COUNTS", type=thread_counts, default="1,2", help="(default: %(default)s)")
    add("--rounds", metavar="N", type=positive, help="turns for each engine (default: 3, or 2 for a slow model)")
    add("--json", metavar="FILE", type=Path, help="write every measurement")
    add("--chart", metavar="FILE.svg", type=Path, help="draw the ratios")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--export-only", action="store_true", help="fill the folder of models and stop")
    mode("--footprint", action="store_true", help="compare load time and peak memory with ONNX Runtime")
    mode("--embed", action="store_true", help="embed 32 texts of 8 to 256 tokens, against ONNX Runtime")
    mode("--concurrent", action="store_true", help="compare two goroutines on one model with one")
    mode("--low", action="store_true", help="compare low precision with OpenVINO at its default one")
    mode("--busy", action="store_true", help="compare two threads with one, beside two busy processes")
    mode("--formats", action="store_true", help="compare with MNN and Paddle Inference on their own files")
    mode("--expressions", action="store_true", help="compare package expr with NumPy and ONNX Runtime")
    mode("--training", action="store_true", help="compare a step of training, and its memory, with PyTorch")
    subject = parser.add_mutually_exclusive_group().add_argument
    subject("--skiff", metavar="BINARY", type=Path, help="use this build instead of building ./cmd/skiff")
    subject("--no-skiff", action="store_true", help="run the peers alone")

    options = parser.parse_args()
    patterns = [pattern for text in options.only for pattern in text.split(",")]
    usual = low.MODELS if options.low else formats.MODELS if options.formats else []
    try:
        options.models = suite.select(patterns or usual)
    except ValueError as error:
        parser.error(str(error))
    if options.skiff and not options.skiff.is_file():
        parser.error(f"--skiff: {options.skiff} is not a file")
    if (options.formats or options.low or options.busy) and (options.no_skiff or options.chart):
        parser.error("this mode takes neither --no-skiff nor --chart")
    has_own_program = options.embed or options.concurrent or options.expressions or options.training
    if has_own_program and (options.skiff or options.no_skiff):
        parser.error("this mode builds a program of its own, and takes neither --skiff nor --no-skiff")
    if (options.embed or options.expressions or options.training) and options.only:
        parser.error("--embed, --expressions and --training have their own jobs, and take no --only")
    any_timed = any(case.timed for model in options.models for case in model.cases)
    if options.chart and (options.footprint or options.export_only or has_own_program or not any_timed):
        parser.error("--chart draws the main table, and this run makes none")
    return options
