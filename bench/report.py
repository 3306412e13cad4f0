"""The results as Markdown."""

import platform
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

from bench.agreement import Rule
from bench.peers import BASELINE, TITLES
from bench.results import FASTEST, Entry, Result, mean_ratio

MEANS = (
    ("CNNs, against ONNX Runtime", ("cnn",), BASELINE),
    ("others, against ONNX Runtime", ("other",), BASELINE),
    ("CNNs and others, against the fastest peer", ("cnn", "other"), FASTEST),
    ("wider group, against ONNX Runtime", ("wider",), BASELINE),
    ("wider group, against the fastest peer", ("wider",), FASTEST),
    ("quantised group, against ONNX Runtime", ("quantised",), BASELINE),
    ("zoo, against ONNX Runtime", ("zoo",), BASELINE),
)


def setting(peers: list[str]) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = ", ".join(f"{TITLES.get(peer, peer)} {version(peer)}" for peer in peers)
    return f"{found[1] if found else platform.machine()}, {platform.system()}; {versions}".removesuffix("; ")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    cells = [header, *rows]
    widths = [max(4, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}×"


def cell(result: Result) -> str:
    if result.failure:
        return "failed"
    text = milliseconds(result.ms) if result.rounds_ms else "ok" if result.agrees else ""
    return text if result.agrees else f"{text} (off by {result.error:.1e})".strip()


def entry_table(entries: list[Entry]) -> str:
    header = ["entry", "threads", "floor", *(TITLES[name] for name in entries[0].results)]
    rows = (
        [
            entry.name,
            str(entry.threads),
            milliseconds(entry.floor_ms),
            *map(cell, entry.results.values()),
            times(entry.ratio(BASELINE)),
            times(entry.ratio(FASTEST)),
        ]
        for entry in entries
    )
    return table([*header, "÷ ONNX Runtime", "÷ fastest peer"], rows)


def worst(entries: list[Entry]) -> str:
    ratios = [(ratio, entry.name) for entry in entries if (ratio := entry.ratio(BASELINE))]
    return f"{times(max(ratios)[0])} {max(ratios)[1]}" if ratios else "-"


def mean_table(entries: list[Entry]) -> str:
    counts = sorted({entry.threads for entry in entries})
    columns = [[entry for entry in entries if entry.threads == count] for count in counts]
    rows = [
        [title, *(times(mean_ratio((e for e in column if e.group in groups), rival)) for column in columns)]
        for title, groups, rival in MEANS
        if any(entry.group in groups for entry in entries)
    ]
    rows.append(["worst entry, against ONNX Runtime", *map(worst, columns)])
    return table(["Skiff's time, geometric mean", *(f"{n} thread{'s' * (n > 1)}" for n in counts)], rows)


def problems(entries: list[Entry]) -> Iterator[str]:
    """List the failures, and the wrong answers that the table of times has no row for."""
    for entry in entries:
        for name, result in entry.results.items():
            if result.failure:
                yield f"- {TITLES[name]} failed on {entry.name}: {result.failure[:300]}"
            elif not result.counts and not entry.runs:
                yield f"- {TITLES[name]} is off by {result.error:.1e} on {entry.name}"


def rules(entries: list[Entry]) -> str:
    own = {entry.name.split("/")[0]: entry.results[BASELINE].rule for entry in entries}
    others = ", ".join(f"{name}: {rule}" for name, rule in own.items() if rule != Rule())
    return f"{Rule()} ({others})" if others else str(Rule())


def markdown(entries: list[Entry]) -> str:
    timed = [entry for entry in entries if entry.runs]
    parts = [f"Median milliseconds. Outputs agree with ONNX Runtime's to {rules(entries)}, unless marked."]
    if timed:
        parts.append(entry_table(timed))
    if rated := sum(entry.ratio(BASELINE) is not None for entry in timed):
        parts.append(mean_table(timed))
        if rated < len(timed):
            parts.append(
                f"The means leave out {len(timed) - rated} of {len(timed)} rows, where Skiff was wrong or failed."
            )
    if lines := dict.fromkeys(problems(entries)):
        parts.append("\n".join(lines))
    return "\n\n".join(parts)
