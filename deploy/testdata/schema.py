"""Check manifests against the classes that KServe generates from its OpenAPI schema."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kserve.models
import kubernetes.client
import yaml

SCALARS: dict[str, Any] = {"str": str, "int": int, "bool": bool, "ResourceQuantity": str, "object": object}


def faults(value: Any, kind: str, path: str) -> Iterator[str]:
    """Yield what is wrong with a value. The clients themselves pass over unknown fields and wrong types."""
    inner = re.fullmatch(r"(list|dict)[\[(](?:str, )?(.*)[\])]", kind, re.IGNORECASE)
    want = SCALARS.get(kind, list if inner and inner[1].lower() == "list" else dict)
    if not isinstance(value, want):
        yield f"{path}: want {kind}, got {value!r}"
    elif inner:
        for key, item in enumerate(value) if want is list else value.items():
            yield from faults(item, inner[2], f"{path}[{key}]")
    elif kind not in SCALARS:
        model = getattr(kserve.models, kind, None) or getattr(kubernetes.client, kind)
        names = {key: name for name, key in model.attribute_map.items()}
        for key, item in value.items():
            if key in names:
                yield from faults(item, model.openapi_types[names[key]], f"{path}.{key}")
            else:
                yield f"{path}: {kind} has no field {key}"


def check(text: str) -> list[str]:
    manifest = yaml.safe_load(text)
    group, version = manifest["apiVersion"].split("/")
    assert group == "serving.kserve.io", group
    return list(faults(manifest, version.capitalize() + manifest["kind"], manifest["kind"]))


for name in sys.argv[1:]:
    source = Path(name).read_text(encoding="utf-8")
    assert not check(source), check(source)
    assert check(source.replace("  name:", "  nom:")), "a misspelt field passes"
