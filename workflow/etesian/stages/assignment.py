"""Apply a fitted classification to other data: later years, a model, or an ensemble forecast."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from etesian.analysis.patterns.classification import Classification
from etesian.config.base import Period
from etesian.config.patterns import AssignedPatterns, LambPatterns
from etesian.data.field import Source
from etesian.data.meeting import common_steps_of
from etesian.data.times import DAY
from etesian.errors import StudyError
from etesian.methods.classify import lamb
from etesian.methods.classify.models import Model
from etesian.methods.numerics.nearest import distances_to
from etesian.planning.jobs import Job
from etesian.stages.fitting import write_regime_index
from etesian.stages.projection import Projector
from etesian.stages.weather_types import stencil_pressure
from etesian.storage.field_store import open_field
from etesian.storage.result_files import read_csv, write_csv

log = logging.getLogger(__name__)
Samples = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Steps × members × features; and for each step and member, whether it is unusual and whether it has values."""
Selected = dict[str, tuple[Source, np.ndarray]]
"""For each training field's name, a field and the steps to read of it."""


def _select(job: Job, names: dict[str, str], period: Period) -> Selected:
    fields = {name: open_field(job.input("fields", new), ensemble=True) for name, new in names.items()}
    if len({tuple(field.meta.members) for field in fields.values()}) > 1:
        raise StudyError(f"the fields {list(names.values())} have different ensemble members; select the same in each")
    times, index = common_steps_of(fields)
    chosen = times.steps_within(period)
    return {name: (field, index[name][chosen]) for name, field in fields.items()}


def _flow(job: Job, trained: Classification, new: Selected, reference: Selected) -> Samples:
    node = LambPatterns.model_validate(json.loads(trained.attrs["settings"]))
    pressure = stencil_pressure(new[node.field][0], node, new[node.field][1])
    if reference:
        original = open_field(job.input("fields", node.field))
        for sign, (field, steps) in ((1, (original, original.times.steps_within(node))), (-1, reference[node.field])):
            pressure += sign * np.nanmean(stencil_pressure(field, node, steps), axis=(0, 1))
    flow = lamb.flow(pressure.reshape(-1, 16), node.centre.lat).reshape(*pressure.shape[:2], -1)
    return flow, np.zeros(flow.shape[:2], bool), np.isfinite(flow).all(axis=-1)


def _scores(folder: Path, new: Selected, reference: Selected) -> Samples:
    projector = Projector(folder)
    parts = [
        projector.project(name, *new[name], projector.bias(name, *reference[name]) if reference else 0)
        for name in projector.node.fields
    ]
    present = np.all([np.isfinite(scores).any(axis=-1) for scores, _ in parts], axis=0)
    return projector.features([scores for scores, _ in parts]), np.any([odd for _, odd in parts], axis=0), present


def _write_probabilities(job: Job, found: Classification, out: Path) -> None:
    """Each step's chance of an event, from its pattern and month; an ensemble also gets its mean."""
    members, times = max(1, len(found.members)), found.times
    steps = pd.DataFrame(found.rows() | {"pattern": found.labels.ravel() + 1, "month": np.tile(times.month, members)})
    steps["hour"] = np.tile(times.hour, members)
    tables = []
    for name, folder in job.inputs.get("links", {}).items():
        chances = read_csv(Path(folder) / "probabilities.csv")
        if times.step >= DAY and "hour" in chances:
            raise StudyError(f"link '{name}' gives chances by the hour, and the new fields are daily; set links: []")
        table = steps.merge(chances[["region"]].drop_duplicates(), how="cross").merge(chances, how="left")
        tables.append(table.assign(link=name)[[*found.rows(), "link", "region", "probability"]])
    if tables:
        table = pd.concat(tables)
        if found.members:
            mean = table.groupby(["time", "link", "region"], sort=False, as_index=False).probability.mean()
            table = pd.concat([table, mean.assign(member="mean")])
        write_csv(table, out / "probabilities.csv")


def assigned(job: Job, node: AssignedPatterns) -> tuple[Classification, np.ndarray, Model | None, np.ndarray]:
    """The labels, which of them are unusual, and the model and samples that gave them."""
    trained = Classification.read(job.input("patterns", node.patterns))
    months = node.months or np.unique(trained.times.month).tolist()
    new = _select(job, node.fields, Period(start=node.start, end=node.end, months=months))
    reference = new if node.remove_bias else {}
    if isinstance(node.remove_bias, dict):
        reference = _select(job, node.remove_bias, Period(months=months))
    if reference and not set(np.unique(trained.times.month)) == set(
        next(f.times[s].month for f, s in reference.values())
    ):
        raise StudyError("a bias needs the same months as the training data; take it from a longer run, or drop months")
    features = [Path(folder) for folder in job.inputs.get("features", {}).values()]
    samples, unusual, present = (
        _scores(features[0], new, reference) if features else _flow(job, trained, new, reference)
    )
    field, steps = next(iter(new.values()))
    known = present.all(axis=1)
    if not known.any():
        raise StudyError(f"the fields {list(node.fields.values())} have no step with values; check their sources")
    times, samples, unusual = field.times[steps[known]], samples[known].swapaxes(0, 1), unusual[known].T
    model = Model.restored(trained.attrs["model"], trained.model) if features else None
    labels = np.array(
        [model.assign(own, times.joined) if model else lamb.classify(own, trained.count) for own in samples]
    )
    attrs: dict[str, Any] = {key: trained.attrs[key] for key in ("layout", "latitude") if key in trained.attrs}
    attrs |= {"settings": node.model_dump_json(), "fields": " ".join(node.fields.values())}
    members, years = field.meta.members, times.season_years(attrs["latitude"] < 0)
    found = Classification(times, labels if members else labels[0], trained.names, years, attrs, members)
    if trained.means is not None and trained.distance is not None:
        flat = samples.reshape(-1, samples.shape[-1])
        found.distance = distances_to(flat, trained.means, labels.ravel()).reshape(found.labels.shape)
        unusual = unusual | ~(found.distance <= trained.distance.max() * (1 + 1e-4))
    if trained.fold_labels is not None and not members and times.calendar == trained.times.calendar:
        seen = trained.times.containing(times) >= 0
        found.attrs["steps_seen_in_training"] = int(seen.sum()) * (list(node.fields) == list(node.fields.values()))
    return found, unusual, model, samples


def assign(job: Job, node: AssignedPatterns, out: Path) -> tuple[Classification, dict[str, float]]:
    found, unusual, model, samples = assigned(job, node)
    if unusual.any():
        log.warning(f"{unusual.sum()} of {unusual.size} steps are unlike anything in training; see labels.csv")
    found.write(out, unusual=unusual)
    if model:
        write_regime_index(model, samples.reshape(-1, samples.shape[-1]), found, out)
    _write_probabilities(job, found, out)
    return found, {"unusual": float(unusual.mean())}
