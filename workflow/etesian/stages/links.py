"""Count events in each pattern, say how sure the counts are, and score the patterns on unseen years."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from etesian.analysis.patterns.classification import Classification
from etesian.config.links import LinksNode
from etesian.data.event_record import EventRecord
from etesian.data.meeting import Alignment, meeting, refuse_coarser_extremes
from etesian.data.times import DAY, Times
from etesian.errors import StudyError
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics import behaviour, skill
from etesian.methods.statistics.contingency import Counts, link_table, ratio, site_counts
from etesian.methods.statistics.significance import YearShuffle, false_discovery_rate, lift_interval, resampling_blocks
from etesian.planning.jobs import Job
from etesian.stages.link_spells import write_spell_patterns
from etesian.storage.result_files import long_table, on_sites, read_netcdf, site_values, write_csv, write_netcdf

log = logging.getLogger(__name__)
BLOCK_VALUES = 2**21


def _regions(job: Job, name: str | None, record: EventRecord) -> tuple[list[str], np.ndarray]:
    """The regions' names, and each site's weight in each."""
    sites = record.sites
    if name is None:
        return ["all"], sites.area[:, None]
    regions = read_netcdf(job.input("regions", name) / "regions.nc")
    if regions.attrs["sites"] != sites.digest:
        raise StudyError(f"regions '{name}' group other sites than those of the events; build both on one field")
    inside = site_values(regions["region"], sites)[:, None] == np.arange(1, regions.sizes["name"] + 1)
    return [*regions["name"].values, "all"], np.column_stack([inside, np.ones(len(sites))]) * sites.area[:, None]


def _day_by_day(classified: Times, record: Times) -> tuple[Times, np.ndarray]:
    """The record's days within steps as long as weeks or months, and the step that each lies in."""
    days = Times(np.unique(record.seconds // DAY) * DAY, record.calendar)
    steps, inside = meeting(classified, days)
    return days[inside], steps


class Pairing:
    """A classification and events, on the steps that both cover. With a lag, the events come later."""

    def __init__(
        self, job: Job, patterns: Classification, record: EventRecord, weights: np.ndarray, lag: int = 0
    ) -> None:
        self.patterns, self.record, self.weights, self.count = patterns, record, weights, patterns.count
        lagged, steps = patterns.times.lagged(lag), np.arange(len(patterns.times))
        if record.times.pace > max(DAY, lagged.pace):
            refuse_coarser_extremes(job.settings["events"], record.kind, record.times, lagged)
        is_held = lagged.pace > max(DAY, record.times.pace)
        if is_held:
            lagged, steps = _day_by_day(lagged, record.times)
        self.meeting = Alignment.of(lagged, record.times)
        self.steps = steps = steps[self.meeting.steps]
        """The classification's, each once for every day that it holds through."""
        self.times = lagged[self.meeting.steps] if is_held else patterns.times[steps]
        self.labels, self.honest = patterns.labels[steps], patterns.honest_labels[steps]
        self.strata = lagged[self.meeting.steps].strata
        self.years, self.folds = np.unique(patterns.years[steps], return_inverse=True)
        self.prior = skill.PRIOR_DAYS * max(1, DAY / patterns.times.step)
        moments = self.times.date % 10_000 * DAY + self.times.seconds % DAY * (patterns.times.step < DAY)
        self.shuffle = YearShuffle(
            self.folds, self.times.month - 1, moments, job.settings["resamples"], job.settings["seed"]
        )

    def map[T](self, function: Callable[..., T]) -> list[T]:
        """Apply a function to each block of sites, with its observed steps, counts and sums of events."""

        def block(columns: slice, events: Exceedances) -> T:
            parts = events.on_steps(self.meeting.target, self.meeting.length)
            return function(self.weights[columns], *(part[self.meeting.rows] for part in parts))

        return list(self.record.map(block, BLOCK_VALUES // len(self.times)))

    def of_folds(self, values: np.ndarray) -> np.ndarray:
        """Fits × steps from the classification, narrowed to the folds and steps here."""
        fits = np.searchsorted(np.unique(self.patterns.years), self.years) if len(values) > 1 else np.zeros(1, int)
        return values[np.ix_(fits, self.steps)]

    def errors(self, observed: np.ndarray, event: np.ndarray, nested: bool = False) -> np.ndarray:
        refitted = self.patterns.fold_labels
        labels = self.labels[None] if refitted is None else self.of_folds(refitted).astype(np.int64)
        return skill.fold_errors(observed, event, labels, self.strata, self.folds, self.prior, nested)

    def p_values(self, counts: Counts) -> np.ndarray:
        return self.shuffle.p_values(self.honest, self.count, counts, self.patterns.fold_labels is not None)

    def inference(self, regional: Counts) -> dict[str, np.ndarray]:
        total = regional.by(self.honest, self.count)
        blocks = resampling_blocks(self.folds, self.times.month)
        low, high = lift_interval(regional, self.honest, self.count, self.strata, blocks)
        p = self.p_values(regional)
        return {"lift_adjusted": ratio(total.events, total.expected), "lift_low": low, "lift_high": high, "p": p}

    def regional(self) -> Counts:
        return _sum(self.map(lambda w, observed, number, _: site_counts(number > 0, observed, self.strata).over(w)))


def _sum(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


@dataclass(frozen=True)
class Tally:
    """What one pass over the events gives. Sums over regions are added across blocks; maps are joined."""

    regional: Counts
    sums: dict[str, np.ndarray]
    maps: dict[str, np.ndarray]


def _tally(pair: Pairing) -> Tally:
    labels, count, soft = pair.labels, pair.count, pair.patterns.membership
    membership = None if soft is None else pair.of_folds(soft)

    def block(weights: np.ndarray, observed: np.ndarray, number: np.ndarray, total: np.ndarray) -> Tally:
        event = number > 0
        counts = site_counts(event, observed, pair.strata)
        local = counts.by(labels, count)
        honest = local if pair.patterns.fold_labels is None else counts.by(pair.honest, count)
        sums = {
            "values": np.array([group_sums(part, labels, count) for part in (total, number)]),
            "weight": observed.any(axis=0),
            "errors": pair.errors(observed, event)[:, 0],
        }
        if membership is not None:
            sums["soft"] = skill.soft_fold_errors(observed, event, membership, pair.strata, pair.folds, pair.prior)
        maps = {
            "rate": ratio(local.events, local.observed),
            "events": np.where(sums["weight"], local.events, np.nan),
            "lift_adjusted": ratio(honest.events, honest.expected),
            "p": pair.p_values(counts),
        }
        return Tally(counts.over(weights), {key: own @ weights for key, own in sums.items()}, maps)

    parts = pair.map(block)
    return Tally(
        _sum([part.regional for part in parts]),
        {key: _sum([part.sums[key] for part in parts]) for key in parts[0].sums},
        {key: np.hstack([part.maps[key] for part in parts]) for key in parts[0].maps},
    )


def _choose(pairs: dict[str, Pairing], out: Path) -> tuple[str, np.ndarray]:
    """The best of a sweep, and the errors of choosing anew without each scored year."""
    errors = np.array(
        [_sum(p.map(lambda w, seen, number, _, p=p: p.errors(seen, number > 0, True) @ w)) for p in pairs.values()]
    )
    folds = np.arange(errors.shape[1])
    own = errors[:, folds, folds]
    scores = np.array([skill.skill_of(candidate) for candidate in own])[..., -1]
    best, choices = int(own[..., 0, -1].sum(axis=1).argmin()), skill.nested_choices(errors[..., 0, -1])
    table = {"patterns": list(pairs), "classes": [pair.count for pair in pairs.values()]}
    table |= dict(zip(("brier_skill", "skill_low", "skill_high"), scores.T, strict=True))
    picks = {"folds_won": np.bincount(choices, minlength=len(pairs)), "chosen": np.arange(len(pairs)) == best}
    write_csv(pd.DataFrame(table | picks).sort_values("classes", kind="stable"), out / "sweep.csv")
    return list(pairs)[best], own[choices, folds]


def _write_skill(pair: Pairing, errors: np.ndarray, soft: np.ndarray | None, names: list[str], out: Path) -> None:
    table = {
        "region": names,
        **dict(zip(("brier_skill", "skill_low", "skill_high"), skill.skill_of(errors), strict=True)),
    }
    if soft is not None:
        table |= dict(zip(("brier_skill_soft", "soft_low", "soft_high"), skill.skill_of(soft), strict=True))
    write_csv(table | {"years": len(pair.years), "steps": len(pair.times)}, out / "skill.csv")
    scores = {"squared_error": errors[:, 0], "climatology_squared_error": errors[:, 1]}
    write_csv(long_table({"year": pair.years, "region": names}, **scores), out / "folds.csv")


def _write_probabilities(pair: Pairing, regional: Counts, names: list[str], out: Path) -> None:
    """The chance of an event at a site of each region, given the pattern and the month (and hour)."""
    weight = np.maximum(regional.observed.max(axis=0), 1e-30)
    by_pattern, first = regional.by(pair.honest, pair.count), np.unique(pair.strata, return_index=True)[1]
    by_stratum = regional.by(pair.strata, len(first))
    departure = (by_pattern.events - by_pattern.expected) / (by_pattern.observed + pair.prior * weight)
    chance = (ratio(by_stratum.events, by_stratum.observed) + departure[:, None]).clip(0, 1)
    table = long_table({"pattern": np.arange(pair.count) + 1, "step": first, "region": names}, probability=chance)
    times = pair.times[table.pop("step")]
    clock = {"hour": times.hour} if pair.times.step < DAY else {}
    write_csv({"month": times.month, **clock, **table}, out / "probabilities.csv")


def _write_change(pair: Pairing, node: LinksNode, regional: Counts, names: list[str], out: Path) -> None:
    years = pair.years[pair.folds]
    if node.change:
        sides = [pair.times.within(period) for period in node.change]
        if not all(side.any() for side in sides):
            raise StudyError(f"a period of change lies outside {pair.times.span()}; move it")
    else:
        sides = [np.isin(years, half) for half in np.array_split(behaviour.whole_years(years), 2)]
        if not sides[1].any():
            return
    first, second = (behaviour.yearly_counts(regional, pair.honest, pair.count, years, side) for side in sides)
    value, margin = (own.T for own in behaviour.split_change(first, second))
    table = long_table(
        {"region": names, "part": ["total", "frequency", "within"]},
        change=value,
        low=value - margin,
        high=value + margin,
    )
    write_csv(table | {"before": pair.times[sides[0]].span(), "after": pair.times[sides[1]].span()}, out / "change.csv")


def run(job: Job, out: Path) -> None:
    node: LinksNode = job.node()
    record = EventRecord(job.input("events", node.events))
    names, weights = _regions(job, node.regions, record)
    pairs = {
        name: Pairing(job, Classification.read(Path(at)), record, weights)
        for name, at in job.inputs["patterns"].items()
    }
    chosen, nested = _choose(pairs, out) if node.patterns not in pairs else (node.patterns, None)
    pair = pairs[chosen]
    if pair.patterns.attrs.get("steps_seen_in_training"):
        raise StudyError(
            f"'{chosen}' was fitted to the events of these very steps; link the fitted patterns, or set start"
        )
    tally, axes = _tally(pair), {"pattern": np.arange(pair.count) + 1, "region": names}
    if not tally.regional.observed.any():
        raise StudyError(
            f"'{node.events}' has no value on the steps of '{chosen}', {pair.times.span()}; check its field"
        )
    if not pair.shuffle.possible:
        log.warning("the record has too few years to shuffle, so p and q are empty")

    table = link_table(tally.regional, pair.labels, pair.count, tally.sums["weight"])
    correlation, sure = table.pop("correlation"), pair.inference(tally.regional)
    table |= {"mean": ratio(*tally.sums["values"]), "correlation": correlation, **sure}
    write_csv(long_table(axes, **table, q=false_discovery_rate(sure["p"])), out / "table.csv")

    maps = tally.maps | {"q": np.array([false_discovery_rate(own) for own in tally.maps["p"]])}
    dataset = pair.patterns.legend().assign(
        {key: on_sites(own, record.sites, ["pattern"]) for key, own in maps.items()}
    )
    write_netcdf(dataset.assign_attrs(patterns=chosen, settings=json.dumps(job.settings)), out / "maps.nc")

    if nested is None:
        _write_skill(pair, tally.sums["errors"], tally.sums.get("soft"), names, out)
    else:
        _write_skill(pair, nested, None, names, out)
    share = ratio(tally.regional.events, tally.regional.observed)[:, -1]
    write_csv({"time": pair.times.text(), "pattern": pair.labels + 1, "event_share": share}, out / "steps.csv")
    _write_probabilities(pair, tally.regional, names, out)
    _write_change(pair, node, tally.regional, names, out)
    if len(record.sites) == 1:
        write_spell_patterns(pair.patterns, record, node, job.input("events", node.events), out)
    if node.lags:
        lags = sorted({0, *node.lags})
        lagged = (Pairing(job, pair.patterns, record, weights, lag) for lag in lags)
        found = [own.inference(own.regional()) for own in lagged]
        columns = {key: np.array([own[key] for own in found]) for key in sure}
        write_csv(long_table({"lag": lags, **axes}, **columns, q=false_discovery_rate(columns["p"])), out / "lags.csv")
