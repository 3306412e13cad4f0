"""Schemas of the kinds that pydantic and zod write, each with an answer."""

import json
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    schema: str
    answer: str


def case(name: str, schema: Schema, answer: object, indent: int | None = None) -> Case:
    return Case(name, json.dumps(schema), json.dumps(answer, indent=indent, ensure_ascii=False))


def record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def text(**keywords: object) -> Schema:
    return {"type": "string", **keywords}


def array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


PROSE = (
    'The parcel left Zürich on Monday, marked "fragile", and reached 東京 nine days later.\n'
    "Two of the six glasses were broken, so the customer asks for new ones or for a part of the price."
)
PRICE: Schema = {"type": "number", "minimum": 0, "maximum": 100000}
COUNT: Schema = {"type": "integer", "minimum": 1, "maximum": 999}
NODE: Schema = {"$ref": "#/$defs/Node"}
LINES = [{"item": item, "count": 3 * n + 1, "price": 19.95 + n} for n, item in enumerate(["Wine glass", "Jug", "Tray"])]
LEAVES = [{"title": title, "children": []} for title in ["Graphs", "Kernels and their tiles", "Gradients"]]

CASES = [
    case(
        "a tool's arguments",
        record(city=text(), unit={"enum": ["celsius", "fahrenheit"]}, days=COUNT, hourly={"type": "boolean"}),
        {"city": "San Francisco", "unit": "celsius", "days": 14, "hourly": True},
    ),
    case(
        "an invoice, indented",
        record(customer=text(), lines=array(record(item=text(), count=COUNT, price=PRICE)), total=PRICE),
        {"customer": "Ada Lovelace", "lines": LINES, "total": 257.4},
        indent=2,
    ),
    case("free text", record(summary=text(), tags=array(text())), {"summary": PROSE, "tags": ["damage", "refund"]}),
    case("text with lengths", record(summary=text(minLength=20, maxLength=200)), {"summary": PROSE}),
    case(
        "formats",
        record(id=text(format="uuid"), at=text(format="date-time"), to=text(format="email"), link=text(format="uri")),
        {
            "id": "3f2b8c1e-9d4a-4c57-8e21-6a0b7f5d9c33",
            "at": "2024-02-29T13:05:00Z",
            "to": "ada.lovelace@example.org",
            "link": "https://example.org/orders/recent?page=2",
        },
    ),
    case(
        "patterns",
        record(
            code=text(pattern=r"^[A-Z]{3}-[0-9]{4}$"),
            name=text(pattern=r"^[A-Za-z ,.'-]{1,80}$"),
            slug=text(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$"),
        ),
        {"code": "ABC-1234", "name": "Augusta Ada King, Countess of Lovelace", "slug": "notes-on-the-engine"},
    ),
    case(
        "a recursive tree",
        {**NODE, "$defs": {"Node": record(title=text(), children=array(NODE))}},
        {"title": "Manual", "children": [{"title": "Engine", "children": LEAVES}, *LEAVES]},
    ),
    case(
        "a union of 30",
        array({"anyOf": [record(kind={"const": f"event_{n}"}, note=text(), count=COUNT) for n in range(30)]}),
        [{"kind": f"event_{n}", "note": "seen twice today", "count": n} for n in (3, 17, 29)],
    ),
    case("any object", {"type": "object"}, {"customer": "Ada Lovelace", "lines": LINES, "paid": False}),
]
