"""Prints character error rates and times, and fails if Skiff is a point worse than RapidOCR, or slower."""

import argparse
import subprocess
import sys
import time
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.ocr import models
from bench.ocr.engines import Lines, Rapid, Skiff
from bench.ocr.pages import FONTS, POSES, Page, render

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Result:
    page: Page
    lines: Lines
    seconds: float

    def errors(self, own_order: bool, space: str) -> int:
        """Unless own_order, boxes are sorted by where the text truly is, so that only their reading counts."""
        lines = self.lines if own_order else sorted(self.lines, key=lambda line: self.page.place(line[1]))
        return distance(plain(self.page.lines, space), plain([text for text, _ in lines], space))


def plain(lines: list[str], space: str) -> str:
    """Puts space for each gap, and ASCII for full-width punctuation."""
    return space.join(unicodedata.normalize("NFKC", " ".join(lines)).split())


def distance(a: str, b: str) -> int:
    """Levenshtein's, a row at a time. The running minimum accounts for insertions."""
    codes, steps = np.array([ord(c) for c in b]), np.arange(len(b) + 1)
    row = steps
    for i, c in enumerate(a):
        row = np.concatenate([[i + 1], np.minimum(row[:-1] + (codes != ord(c)), row[1:] + 1)])
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])


def error_rate(results: list[Result], own_order: bool = False, space: str = "") -> float:
    return (
        100 * sum(r.errors(own_order, space) for r in results) / sum(len(plain(r.page.lines, space)) for r in results)
    )


def milliseconds(results: list[Result]) -> float:
    return 1e3 * sum(r.seconds for r in results) / len(results)


def report(results: dict[str, list[Result]]) -> None:
    def row(label: str, cell: Callable[[list[Result]], str], group: tuple[str, str] | None = None) -> None:
        kept = ([r for r in rs if group in (None, (r.page.language, r.page.pose))] for rs in results.values())
        print("|", label, "|", " | ".join(cell(rs) if rs else "" for rs in kept), "|")

    print("| |", " | ".join(results), "|\n|" + " --- |" * (1 + len(results)))
    for language in FONTS:
        for pose in POSES:
            row(f"{language}, {pose}", lambda rs: f"{error_rate(rs):.2f}%", (language, pose))
    row("all pages", lambda rs: f"{error_rate(rs):.2f}%")
    row("all pages, counting spaces", lambda rs: f"{error_rate(rs, space=' '):.2f}%")
    row("all pages, in the engine's own order", lambda rs: f"{error_rate(rs, own_order=True):.2f}%")
    row("time for a page", lambda rs: f"{milliseconds(rs):.0f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/ocr/run", description=__doc__)
    parser.add_argument("--models", choices=["v4", "v6"], default="v4")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth page")
    parser.add_argument("--arena", action="store_true", help="turn on ONNX Runtime's arena, which RapidOCR leaves off")
    parser.add_argument("--folder", type=Path, default=ROOT / ".cache/ocr", help="where models and pages are kept")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    det, cls, rec = models.fetch(options.models, folder)
    subprocess.run(["go", "build", "-o", folder / "read", "./bench/ocr/read"], cwd=ROOT, check=True)
    engines: dict[str, Callable[[Path], tuple[Lines, float]]] = {
        "RapidOCR": Rapid([det, cls, rec], options.threads, options.arena),
        "Skiff, with `--cls`": Skiff(folder / "read", [det, cls, rec], options.threads),
        "Skiff, without": Skiff(folder / "read", [det, "", rec], options.threads),
    }
    pages = render(folder)[:: options.every]
    for engine in engines.values():
        engine(pages[0].path)
    results: dict[str, list[Result]] = {name: [] for name in engines}
    for page in pages:  # in turns, so that a slow spell falls on all alike
        for name, engine in engines.items():
            results[name].append(Result(page, *engine(page.path)))
            time.sleep(0.05)  # lets spinning workers park
    report(results)
    peer, *ours = results.values()
    worse = any(error_rate(r, space=space) > error_rate(peer, space=space) + 1 for r in ours for space in ("", " "))
    return int(worse or any(milliseconds(r) > milliseconds(peer) for r in ours))


if __name__ == "__main__":
    sys.exit(main())
