"""Fitted results in one file that needs nothing else, and back."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from etesian.analysis.result import SavedModel
from etesian.config.definitions import code_named
from etesian.config.kinds import KINDS
from etesian.config.loading import load_node
from etesian.planning.jobs import Job
from etesian.stages.stored import open_node
from etesian.storage.model_file import ModelFile, ModelPart, read_model, write_model


def _parts(kind: str, name: str, content: Any, is_input: bool = False) -> Iterator[ModelPart]:
    for input_kind, input_name in content.applied_with():
        yield from _parts(input_kind, input_name, content.inputs[input_kind][input_name], is_input=True)
    datasets = content.for_applying() if is_input or "regression" in content.datasets else content.datasets
    yield ModelPart(kind, name, content.settings.model_dump_json(), content.tables, datasets)


def save_model(kind: str, name: str, content: Any, is_synthetic: bool, path: Path) -> None:
    write_model(ModelFile(list(_parts(kind, name, content)), is_synthetic), path)


def open_model(path: Path) -> SavedModel:
    model = read_model(path)
    inputs: dict[str, dict[str, Any]] = {}
    for part in model.parts:
        # Keys that are not set may since have gone.
        settings = {key: value for key, value in json.loads(part.settings).items() if value is not None}
        result = code_named(KINDS[part.kind].result)
        content = result(load_node(part.kind, part.name, settings), part.tables, part.datasets, inputs=inputs)
        inputs = {part.kind: {part.name: content}}
    return SavedModel(part.kind, part.name, content, model.is_synthetic)


def read_for(path: str, settings: Any) -> SavedModel:
    return open_model(Path(path))


def run(job: Job, out: Path) -> None:
    kind, name = job.settings["kind"], job.settings["name"]
    save_model(kind, name, open_node(kind, job.input(kind, name)), job.settings["synthetic"], out / "model.nc")
