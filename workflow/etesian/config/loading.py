"""From a config to a checked study, or to one line that says what is wrong."""

import reprlib
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from etesian.config.base import models_in
from etesian.config.kinds import NODE_TYPES
from etesian.config.schema import Study
from etesian.errors import StudyError, suggest


def load_study(config: Mapping) -> Study:
    try:
        study = Study.model_validate(dict(config))
    except ValidationError as error:
        raise StudyError(_describe(error.errors())) from None
    study.in_order()
    _ = study.unstored
    return study


@cache
def _adapter(kind: str) -> TypeAdapter:
    return TypeAdapter(NODE_TYPES[kind])


def load_node(kind: str, name: str, settings: Mapping) -> Any:
    """One node's settings, apart from any study."""
    try:
        return _adapter(kind).validate_python(dict(settings))
    except ValidationError as error:
        errors: list[Any] = [found | {"loc": (kind, name, *found["loc"])} for found in error.errors()]
        raise StudyError(_describe(errors)) from None


def _describe(errors: list[ErrorDetails]) -> str:
    # A mistyped key also shows as a missing one: the typo is the cause.
    error = min(errors, key=lambda e: (e["type"] != "extra_forbidden", e["type"].endswith("_type")))
    model, keys = _locate(error["loc"])
    where = ".".join(keys) or "the study"
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return f"{where}: unknown key; {suggest(keys[-1], model.model_fields)}"
        case "missing" if isinstance(error["loc"][-1], str):
            return f"{where}: this key is needed. {model.model_fields[keys[-1]].description or ''}"
        case "union_tag_invalid":
            key, tags = context["discriminator"].strip("'"), context["expected_tags"].replace("'", "")
            return f"{where}.{key}: '{context['tag']}' is unknown; {suggest(context['tag'], tags.split(', '))}"
        case "union_tag_not_found":
            return f"{where}: the key {context['discriminator']} is needed, beside {list(error['input'])}"
        case "value_error":
            return f"{where}: {context['error']}" if keys else str(context["error"])
    options = dict.fromkeys(
        e["msg"].removeprefix("Input should be ")
        for e in errors
        if _locate(e["loc"])[1] == keys and (e is error or not e["type"].endswith("_type"))
    )
    return f"{where}: {reprlib.repr(error['input'])} is not valid; expected {', or '.join(options)}"


def _locate(location: tuple) -> tuple[type[BaseModel], list[str]]:
    """The class that holds the faulty key, and the path to it without pydantic's union tags."""
    model: type[BaseModel] = Study
    keys, rest = [], list(map(str, location))
    if len(rest) > 1 and rest[0] in NODE_TYPES:
        keys, rest = rest[:2], [key for key in rest[2:] if key != "[key]"]
        candidates = list(models_in(NODE_TYPES[keys[0]]))
        model = candidates[0]
        for candidate in candidates:
            tag = candidate.model_fields.get("source") or candidate.model_fields.get("method")
            if rest and tag and rest[0] in get_args(tag.annotation):
                model, rest = candidate, rest[1:]
                break
    while rest:
        keys.append(rest.pop(0))
        field = model.model_fields.get(keys[-1])
        inner = next(models_in(field.annotation), None) if field else None
        rest = rest[1:] if rest and rest[0].isdigit() else rest
        if inner is None or not rest:
            break
        model = inner
    return model, keys
