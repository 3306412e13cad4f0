"""An SVG bar chart of each architecture's time as a share of ONNX Runtime's."""

from collections.abc import Iterator
from statistics import geometric_mean

from bench.peers import BASELINE, TITLES
from bench.results import Entry

COLOURS = {"skiff": "#0072b2", "openvino": "#e69f00", "mnn": "#999999"}
LABEL_WIDTH, PANEL_WIDTH, TOP, BAR, GAP = 130, 320, 66, 11, 9
PARITY = 130  # the length of a bar that equals ONNX Runtime
LONGEST = 2.1  # longer bars are cut, and keep their label


def share(entries: list[Entry], engine: str) -> float | None:
    """Average over the entries that the engine got right."""
    pairs = ((entry.results[engine], entry.results[BASELINE]) for entry in entries)
    ratios = [ours.ms / base.ms for ours, base in pairs if ours.counts and base.counts]
    return geometric_mean(ratios) if ratios else None


def bar(x: int, y: int, engine: str, ratio: float | None) -> str:
    length = round(min(ratio or 0, LONGEST) * PARITY)
    label = f"{ratio:.2f}" if ratio else "no valid result"
    return (
        f'<rect x="{x}" y="{y}" width="{length}" height="{BAR - 1}" fill="{COLOURS[engine]}"/>'
        f'<text x="{x + length + 3}" y="{y + BAR - 2}" font-size="10">{label}</text>'
    )


def elements(entries: list[Entry]) -> Iterator[str]:
    engines = [name for name in entries[0].results if name != BASELINE]
    architectures = list(dict.fromkeys(entry.architecture for entry in entries))
    counts = sorted({entry.threads for entry in entries})
    row = BAR * len(engines) + GAP
    width, height = LABEL_WIDTH + max(440, PANEL_WIDTH * len(counts)), TOP + row * len(architectures)

    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" style="font:12px sans-serif">'
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    yield '<text x="8" y="18" font-weight="bold">Time as a share of ONNX Runtime\'s (dashed); shorter is faster</text>'
    for i, engine in enumerate(engines):
        yield f'<text x="{8 + 100 * i}" y="38"><tspan fill="{COLOURS[engine]}">■</tspan> {TITLES[engine]}</text>'
    for j, architecture in enumerate(architectures):
        yield f'<text x="8" y="{TOP + j * row + row // 2}">{architecture}</text>'
    for i, count in enumerate(counts):
        x = LABEL_WIDTH + i * PANEL_WIDTH
        yield f'<text x="{x}" y="{TOP - 8}">{count} thread{"s" * (count > 1)}</text>'
        yield f'<path d="M{x + PARITY} {TOP - 4}V{height - 4}" stroke="#888" stroke-dasharray="3"/>'
        for j, architecture in enumerate(architectures):
            chosen = [e for e in entries if (e.architecture, e.threads) == (architecture, count)]
            for k, engine in enumerate(engines):
                yield bar(x, TOP + j * row + k * BAR, engine, share(chosen, engine))
    yield "</svg>\n"


def svg(entries: list[Entry]) -> str:
    return "\n".join(elements([entry for entry in entries if entry.runs]))
