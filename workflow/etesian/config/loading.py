"""From a config to a checked study, or to one line that says what is wrong."""

import reprlib
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from etesian.config.base import models_in
from etesian.config.kinds import NODE_TYPES
from etesian.config.scenarios import RUN, RunNode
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
    return TypeAdapter(RunNode if kind == RUN else NODE_TYPES[kind])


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


def _tagged(annotation: Any, rest: list[str]) -> tuple[type[BaseModel] | None, list[str]]:
    """The class that a location enters, and the rest of it without the union's tag."""
    candidates = list(models_in(annotation))
    for candidate in candidates:
        tag = candidate.model_fields.get("source") or candidate.model_fields.get("method")
        if rest and tag and rest[0] in get_args(tag.annotation):
            return candidate, rest[1:]
    return next(iter(candidates), None), rest


def _locate(location: tuple) -> tuple[type[BaseModel], list[str]]:
    """The class that holds the faulty key, and the path to it without pydantic's union tags."""
    model: type[BaseModel] = Study
    keys, rest = [], [str(key) for key in location if key != "[key]"]
    while rest:
        keys.append(rest.pop(0))
        field = model.model_fields.get(keys[-1])
        annotation = field.annotation if field else None
        if model is Study and keys[-1] in NODE_TYPES and rest:
            annotation, keys = NODE_TYPES[keys[-1]], [*keys, rest.pop(0)]
        elif rest and (get_origin(annotation) is dict and any(models_in(annotation))):
            keys.append(rest.pop(0))
        rest = rest[1:] if rest and rest[0].isdigit() else rest
        inner, rest = _tagged(annotation, rest)
        if inner is None or not rest:
            break
        model = inner
    return model, keys
