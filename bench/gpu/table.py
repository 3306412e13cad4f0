"""The one table."""

from dataclasses import dataclass

GOOD = ("ok", "met")
LONGEST_NOTE = 160


@dataclass(frozen=True)
class Row:
    part: str
    verdict: str  # one of GOOD, or FAILED, WRONG or SLOW
    skiff: str = ""
    pytorch: str = ""
    ratio: str = ""
    error: str = ""
    note: str = ""


def failed(part: str, reason: object) -> Row:
    return Row(part, "FAILED", note=" ".join(str(reason).split())[:LONGEST_NOTE])


def markdown(rows: list[Row]) -> str:
    cells = [["part", "Skiff", "PyTorch", "ratio", "error / limit", "verdict"]]
    cells += [[row.part, row.skiff, row.pytorch, row.ratio, row.error, row.verdict] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells]
    # Many rows may fail for one reason.
    parts_of: dict[str, list[str]] = {}
    for row in rows:
        if row.note:
            parts_of.setdefault(row.note, []).append(row.part)
    notes = [f"- {first}{f', and {len(more)} more' if more else ''}: {why}" for why, (first, *more) in parts_of.items()]
    bad = sum(row.verdict not in GOOD for row in rows)
    return "\n".join([*lines, "", *notes, f"{bad} of {len(rows)} rows need attention."])
