"""What a link adds for a single series: the patterns of its spells, and its values in each pattern."""

from pathlib import Path

import numpy as np
import pandas as pd

from etesian.analysis.patterns.classification import Classification
from etesian.config.base import seconds
from etesian.config.links import LinksNode
from etesian.data.event_record import EventRecord
from etesian.data.meeting import meeting
from etesian.data.times import HOUR
from etesian.errors import StudyError
from etesian.methods.statistics.contingency import ratio
from etesian.stages.spells import Spells
from etesian.storage.result_files import long_table, read_csv, read_netcdf, write_csv


def write_spell_patterns(
    patterns: Classification, record: EventRecord, node: LinksNode, folder: Path, out: Path
) -> None:
    times, events, numbers = record.times, record.block(0), np.arange(patterns.count) + 1
    found, spell = Spells.of(events, times), np.full(len(times), -1)
    spell[events.steps] = found.number
    own, theirs = meeting(patterns.times, times)
    labels, spell = patterns.labels[own], spell[theirs]
    held = np.zeros((len(found.sizes), patterns.count))
    np.add.at(held, (spell[spell >= 0], labels[spell >= 0]), 1)
    dominant = pd.Series(held.argmax(axis=1) + 1, dtype="Int64").where(held.any(axis=1))
    spells = read_csv(folder / "spells.csv").assign(
        pattern=dominant, pattern_share=ratio(held.max(axis=1), held.sum(axis=1))
    )
    write_csv(spells, out / "spells.csv")

    least = np.array(sorted({0, *map(seconds, node.lengths)}))
    counts = (found.hours >= (least[:, None] / HOUR).round(6)) @ held
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    write_csv(
        long_table({"at_least_hours": least / HOUR, "pattern": numbers}, steps=counts, share=shares),
        out / "by_length.csv",
    )

    behind = read_netcdf(folder / "series.nc")
    series = pd.DataFrame({name: values.values[theirs] for name, values in behind.items()})
    long = pd.DataFrame(
        {
            "series": np.repeat(series.columns, len(series)),
            "pattern": np.tile(labels + 1, len(series.columns)),
            "value": series.to_numpy().T.ravel(),
        }
    ).groupby(["series", "pattern"])["value"]
    quantiles = {f"p{percent}": long.quantile(percent / 100) for percent in (5, 25, 50, 75, 95)}
    summary = pd.DataFrame({"mean": long.mean(), **quantiles}).reset_index()
    write_csv(summary.assign(units=[behind[name].units for name in summary.series]), out / "values.csv")

    finer = times[theirs] if times.pace <= patterns.times.pace else patterns.times[own]
    months = finer.date // 100
    month = (
        int(node.timeline[:7].replace("-", ""))
        if node.timeline
        else pd.Series(spell >= 0).groupby(months).sum().idxmax()
    )
    if not (shown := months == month).any():
        raise StudyError(f"timeline {node.timeline} lies outside {finer.span()}; choose a month within")
    timeline = pd.DataFrame({"time": finer.text(), "pattern": labels + 1, "event": spell >= 0})
    write_csv(timeline.join(series.add_prefix("value_"))[shown], out / "timeline.csv")
