"""Targeted patterns: from features and events to the classes, each site's chances, and what those rest on."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.features.result import Features
from etesian.analysis.patterns.direct import ALL_FIELDS, Direct, Odds, SiteParts, date_columns
from etesian.analysis.patterns.fitting import Fit, HeldOut, Task
from etesian.analysis.patterns.folds import folds_dataset
from etesian.analysis.patterns.margins import chosen_sites, margins, places_of
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.patterns.viewing import fields_in, importance
from etesian.config.base import seconds
from etesian.config.patterns import TargetedPatterns
from etesian.data.meeting import Alignment
from etesian.data.times import DAY, Times, pace_text
from etesian.errors import StudyError
from etesian.methods.numerics.parallel import slices
from etesian.methods.targeted.sites import SiteLines
from etesian.methods.targeted.training import Fitted, Record, Trainer

log = logging.getLogger(__name__)
BLOCK_VALUES = 2**25
MOST_WRITTEN = 2**28
"""Chances, over all sites and training steps."""


def _reach(settings: TargetedPatterns, times: Times) -> int:
    steps, rest = divmod(seconds(settings.context or "0s"), times.pace)
    if rest:
        raise StudyError(
            f"context is {settings.context}, and the features have a step {pace_text(times.pace)}; give whole steps"
        )
    return steps


def _record(settings: TargetedPatterns, task: Task, events: Events, sites: np.ndarray) -> Record:
    if not len(sites):
        raise StudyError(f"'{settings.events}' never occur, so there is nothing to aim at; ease the threshold")
    times, meeting = task.times, Alignment.of(task.times, events.record.times)
    met = events.record.dense(sites, meeting.target, meeting.length).at(meeting.rows)
    observed, is_event = np.zeros((2, len(times), len(sites)), bool)
    observed[meeting.steps], is_event[meeting.steps] = met.observed, met.events > 0
    margin = np.where(observed, margins(events, times, sites), np.float32(np.nan))
    if len(np.unique(task.years[~np.isnan(margin).all(axis=1)])) < 3:
        raise StudyError(
            f"'{settings.events}' and the features share under three seasons; targeted needs more to test on"
        )
    return Record(task.samples, times.joined, date_columns(times, times), task.years, margin, is_event)


def _regression(fitted: Fitted, events: Events, times: Times, sampled: np.ndarray) -> xr.Dataset:
    """The regression has seen a sample of the sites. Each of the others is tied to those, and so gets chances too."""
    trainer, count = fitted.trainer, len(events.record.sites)
    scores = np.array([fold.scores for fold in fitted.folds])[trainer.groups, np.arange(len(times))]
    held_out = {"": Odds.of(scores, [fold.curve for fold in fitted.folds], trainer.groups)}
    for block in trainer.blocks if len(trainer.blocks) > 1 else ():
        held_out[block.name] = Odds.of(*fitted.without(block.name), trainer.groups)

    held_out[ALL_FIELDS] = Odds.of(*fitted.by_date_alone(), trainer.groups)
    fits = [*fitted.folds, fitted.whole]

    def of_sites(sites: slice) -> SiteParts:
        margin = trainer.record.margin if len(sampled) == count else margins(events, times, np.arange(count)[sites])
        margin = margin[trainer.rows]
        lines = SiteLines.of(margin, trainer.target)
        spread = np.array([lines.spread(margin, odds.scores[trainer.rows]) for odds in held_out.values()])
        return SiteParts(*lines, spread, np.array([fit.class_log_odds(lines.over(spread[0])) for fit in fits]))

    blocks = map(of_sites, slices(count, max(len(sampled), BLOCK_VALUES // len(times))))
    parts = SiteParts(*(np.concatenate(own, axis=-1) for own in zip(*blocks, strict=True)))
    dataset = Direct.dataset_of(events, parts, held_out, fits, trainer.groups, trainer.record.dates - trainer.mean_date)
    return dataset.assign_coords(month=np.unique(times.month[trainer.rows]))


def _choices(trainer: Trainer) -> pd.DataFrame:
    years = np.unique(trainer.record.years)
    left_out = [" ".join(map(str, years[group :: trainer.count])) for group in range(trainer.count)]
    table = pd.DataFrame(map(asdict, trainer.choices)).replace(np.inf, np.nan)
    return pd.DataFrame({"without": [*left_out, "none"]}).join(table)


def _kept_labels(trainer: Trainer, labels: np.ndarray, held_out: np.ndarray) -> float:
    """The share of the steps in stormy classes, those with more events than usual, that keep their label."""
    labels, held_out = labels[trainer.rows], held_out[trainer.rows]
    events, observed = trainer.event.sum(axis=1), (~np.isnan(trainer.margin)).sum(axis=1)
    is_stormy = (np.bincount(labels, events) * observed.sum() > np.bincount(labels, observed) * events.sum())[labels]
    return float(np.mean(labels[is_stormy] == held_out[is_stormy])) if is_stormy.any() else np.nan


def at_events(settings: Any, features: Features, events: Events) -> Patterns:
    task, sites, seen = Task(settings, features), chosen_sites(events.record), fields_in(features, places_of(events))
    times, reach = task.times, _reach(settings, task.times)
    trainer = Trainer(_record(settings, task, events, sites), [one.block for one in seen], reach, DAY / times.step)
    fitted = Fitted(trainer, settings.k, settings.starts, task.seed)
    model, membership = fitted.model, fitted.membership()
    labels, steady = model.assign(task.samples, times.joined), features.steady_scores()
    held_out = HeldOut(
        membership,
        None if steady is None else fitted.held_out_labels(steady),
        np.array([fitted.held_out_labels(task.samples, side) for side in (-1, 1)]) if reach else None,
    )
    quality = {
        "kept_labels": _kept_labels(trainer, labels, membership[trainer.groups, np.arange(len(times))].argmax(axis=1)),
        "stability": fitted.stability(labels, settings.stability),
    }
    datasets = {
        "regression": _regression(fitted, events, times, sites),
        "folds": folds_dataset([fold.model for fold in fitted.folds]),
    }
    points = model.points(task.samples, times.joined)[trainer.shuffled[:4000]]
    if maps := importance(seen, model.sensitivity(points), trainer.covariance):
        datasets["importance"] = maps
    if len(times) * len(events.record.sites) <= MOST_WRITTEN:
        direct = Direct(datasets["regression"])
        datasets["direct"] = direct.maps([direct.held_out(0)], times)
    else:
        log.warning("direct.nc would pass 1 GB, and is not written; assign gives those chances for any period")
    patterns = task.finish(Fit(model, None, quality, {"choices": _choices(trainer)}, held_out=held_out))
    patterns.datasets = {**patterns.datasets, **datasets}
    return patterns
