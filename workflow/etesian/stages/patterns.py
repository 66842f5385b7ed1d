"""Classify each time step, and describe how the classes behave in time."""

from pathlib import Path

import numpy as np

from etesian.analysis.patterns.classification import Classification
from etesian.config import patterns
from etesian.methods.statistics import behaviour
from etesian.methods.statistics.contingency import ratio
from etesian.planning.jobs import Job
from etesian.planning.user_files import user_files
from etesian.storage.result_files import long_table, write_csv


def _from_table(node: patterns.TablePatterns, out: Path) -> Classification:
    from etesian.sources.tables.catalogue import read_catalogue

    times, labels, names = read_catalogue(user_files(node)["path"][0], node)
    found = Classification(times, labels, names, times.season_years())
    found.write(out)
    return found


def _classify(job: Job, out: Path) -> tuple[Classification, dict[str, float]]:
    """Each way writes the labels, and returns them with its measures of quality."""
    node = job.node()
    if isinstance(node, patterns.TablePatterns):
        return _from_table(node, out), {}
    if isinstance(node, patterns.LambPatterns):
        from etesian.stages.weather_types import classify_pressure

        return classify_pressure(job, node, out), {"stability": 1.0}
    if isinstance(node, patterns.AssignedPatterns):
        from etesian.stages.assignment import assign

        return assign(job, node, out)
    from etesian.stages.fitting import fit

    return fit(job, node, out)


def _write_behaviour(found: Classification, out: Path) -> None:
    """An ensemble's members are laid end to end, with a gap between them."""
    members, count, labels = max(1, len(found.members)), found.count, found.labels.ravel()
    joined, months, years = (np.tile(own, members) for own in (found.times.joined, found.times.month, found.years))
    numbers = np.arange(1, count + 1)
    write_csv({"pattern": numbers, **behaviour.persistence(labels, joined, count)}, out / "persistence.csv")
    moves = behaviour.transitions(labels, joined, count)
    chances = ratio(moves, moves.sum(axis=1, keepdims=True))
    table = long_table({"from": numbers, "to": numbers}, steps=moves, probability=chances)
    write_csv(table, out / "transitions.csv")
    for key, groups in (("month", months), ("year", years)):
        keys, steps = behaviour.counts_by(labels, groups, count)
        shares = steps / steps.sum(axis=1, keepdims=True)
        write_csv(long_table({key: keys, "pattern": numbers}, steps=steps, frequency=shares), out / f"{key}ly.csv")
    whole = np.isin(keys, behaviour.whole_years(years))
    slope, low, high = behaviour.trends(keys[whole] / 10, shares[whole])
    write_csv({"pattern": numbers, "per_decade": slope, "low": low, "high": high}, out / "trends.csv")


def run(job: Job, out: Path) -> None:
    found, quality = _classify(job, out)
    sizes = {"classes": found.count, "empty": found.count - len(np.unique(found.labels)), "steps": found.labels.size}
    write_csv({key: [value] for key, value in (sizes | quality).items()}, out / "quality.csv")
    _write_behaviour(found, out)
