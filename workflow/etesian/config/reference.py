"""The config reference, written from the schema."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from etesian.config.base import models_in
from etesian.config.kinds import NODE_TYPES
from etesian.config.schema import Study

_TAGS = ("source", "method")


def _choices(annotation: object) -> list[str]:
    if get_origin(annotation) is Literal:
        return [json.dumps(value).strip('"') for value in get_args(annotation)]
    return [choice for argument in get_args(annotation) for choice in _choices(argument)]


def _row(key: str, field: FieldInfo) -> str:
    default = field.default.model_dump() if isinstance(field.default, BaseModel) else field.default
    shown = "needed" if field.is_required() else "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
    choices = ", ".join(f"`{choice}`" for choice in _choices(field.annotation))
    keys = ", ".join(dict.fromkeys(f"`{key}`" for own in models_in(field.annotation) for key in own.model_fields))
    notes = (f" Takes {choices}." if choices else "") + (f" Keys: {keys}." if keys else "")
    return f"| `{key}` | {shown.replace(chr(34), '')} | {field.description}{notes} |"


def _table(rows: list[str]) -> list[str]:
    return ["| key | default | meaning |", "|---|---|---|", *rows, ""] if rows else []


def _section(kind: str) -> Iterator[str]:
    models = list(models_in(NODE_TYPES[kind]))
    tag = next((key for key in _TAGS if key in models[0].model_fields), None)
    rows = [[_row(key, field) for key, field in model.model_fields.items() if key != tag] for model in models]
    shared = [row for row in rows[0] if sum(row in others for others in rows) >= max(len(rows) - 1, min(2, len(rows)))]
    yield f"## `{kind}`\n"
    yield from _table(shared)
    for model, its_rows in zip(models, rows, strict=True) if tag else ():
        yield (
            "### " + ", ".join(f"`{tag}: {name}`" for name in _choices(model.model_fields[str(tag)].annotation)) + "\n"
        )
        if lacking := [row.split(" | ")[0][2:] for row in shared if row.split("`")[1] not in model.model_fields]:
            yield f"Has no {', '.join(lacking)}.\n"
        yield from _table([row for row in its_rows if row not in shared])


def markdown() -> str:
    head = "# Config reference\n\nA study has these keys, and any number of named nodes in each section below. "
    head += "`etesian schema` prints\nthe same as a JSON Schema, for editors.\n"
    top = [_row(key, field) for key, field in Study.model_fields.items() if key not in NODE_TYPES]
    return "\n".join([head, *_table(top), *(line for kind in NODE_TYPES for line in _section(kind))]).rstrip()


def _as_typed(schema: Any) -> Any:
    """Studies may give one item for a list, and a number for text such as a year."""
    if isinstance(schema, list):
        return [_as_typed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _as_typed(value) for key, value in schema.items()}
    if schema.get("type") == "string" and not {"enum", "const"} & set(schema):
        return schema | {"type": ["string", "number"]}
    if schema.get("type") == "array" and "items" in schema:
        return {"anyOf": [schema, schema["items"]], "description": schema.get("description", "")}
    return schema


def json_schema() -> dict[str, Any]:
    return _as_typed(Study.model_json_schema())
