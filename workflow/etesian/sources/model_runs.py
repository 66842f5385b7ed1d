"""A climate model's run, read where it lies. It gets no store, since only a few series are kept of it."""

from typing import NamedTuple

from etesian.config.scenarios import Runs
from etesian.data.field import Source
from etesian.errors import naming
from etesian.planning.user_files import user_files
from etesian.sources.given import Given
from etesian.sources.opening import open_source


class RunSources(NamedTuple):
    fields: dict[str, Source]
    target: Source | None
    global_temperature: Source | None


def open_run(runs: Runs) -> RunSources:
    opened = {}
    for key, field in runs.by_key().items():
        with naming(key):
            opened[key] = open_source(field, Given(user_files(field)))
    fields = {name: opened[f"fields.{name}"] for name in runs.fields}
    return RunSources(fields, opened.get("target"), opened.get("global_temperature"))
