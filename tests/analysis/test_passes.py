"""Passes over a field for its events: each chunk once, and not at all where an earlier job has seen it."""

import contextlib
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from etesian.errors import StudyError
from etesian.methods.events import tails
from etesian.sources.gridded import files
from etesian.storage import event_store
from etesian.storage import field_store as store
from support.helpers import grid, result, run, saved

TIMES = pd.date_range("2001-01-01", "2007-02-28")


@pytest.fixture
def decoded(monkeypatch):
    """Counts the decodings of each chunk, by its year. Small fields then have many chunks and blocks."""
    monkeypatch.setattr(store, "CHUNK_VALUES", 6 * 366)
    monkeypatch.setattr(tails, "BUFFER_BYTES", 12_000)
    monkeypatch.setattr("etesian.data.field.FEWEST_REMEMBERED", 0)
    counts, chunk = Counter(), store.StoredField.chunk

    def counted(field, row, column):
        counts[int(field.times.year[field.row_edges[row]]), row, column] += 1
        return chunk(field, row, column)

    monkeypatch.setattr(store.StoredField, "chunk", counted)
    return counts


def weather(seed):
    """With ties, gaps, a dry site, an empty one and a trend."""
    rng = np.random.default_rng(seed)
    values = (rng.gamma(2, 3, (len(TIMES), 3, 4)) + np.linspace(0, seed % 3, len(TIMES))[:, None, None]).round(1)
    values[rng.random(values.shape) < 0.03] = np.nan
    values[:, 0, 0] *= rng.random(len(TIMES)) < 0.01
    values[:, 2, 3] = np.nan
    return grid(values, TIMES, units="mm")


def save(dataset, end):
    """A file for each year."""
    for year, part in dataset.sel(time=slice(None, end)).groupby("time.year"):
        part.to_netcdf(f"x{year}.nc")


def events_of(rule):
    run(
        {
            "fields": {"x": {"source": "files", "path": "x2*.nc", "variable": "x"}},
            "events": {"e": {"field": "x", **rule}},
        }
    )
    return {path.name: path.read_bytes() for path in Path("results/test/events/e").glob("[!.p]*")}


def afresh(rule):
    shutil.rmtree("fresh", ignore_errors=True)
    Path("fresh").mkdir()
    for path in Path().glob("x2*.nc"):
        shutil.copy(path, "fresh")
    with contextlib.chdir("fresh"):
        return events_of(rule)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"above": "p95"}, {"above": "p99"}),
        ({"below": "p10"}, {"below": "p4", "lasting": "2d"}),
        ({"above": 14}, {"above": 15.5}),
        (
            {"above": "p95", "base": {"end": 2004, "at_least": 1}},
            {"above": "p98", "base": {"end": 2004, "at_least": 1}},
        ),
    ],
)
def test_a_stricter_threshold_reads_no_chunk(before, after, decoded):
    save(weather(0), "2006-12")
    events_of(before)
    decoded.clear()
    found = events_of(after)
    assert not decoded
    assert found == afresh(after)


def test_blocks_that_share_a_chunk_decode_it_once(decoded):
    dataset = weather(1)
    save(dataset, "2007")
    events_of({"above": "p90"})
    assert tails.block_width(len(TIMES) // 10) < 6 and set(decoded.values()) == {1} and len(decoded) == 14
    np.testing.assert_allclose(
        result("events/e/threshold.nc").threshold, np.nanpercentile(dataset.x.astype(float), 90, axis=0)
    )


@pytest.mark.parametrize("rule", [{"above": "p95"}, {"above": "p95", "months": [1, 2, 11, 12]}, {"above": 14}])
def test_one_more_month_reads_only_its_year(rule, decoded):
    dataset = weather(0)
    save(dataset, "2006-11")
    events_of(rule)
    for end in ("2006-12", "2007-01", "2007-02"):
        save(dataset, end)
        decoded.clear()
        found = events_of(rule)
        assert {year for year, *_ in decoded} == {int(end[:4])}
    assert found == afresh(rule)


@pytest.mark.parametrize("seed", range(3))
def test_any_history_of_thresholds_and_data_gives_the_fresh_result(seed, decoded):
    rng, dataset = np.random.default_rng(seed), weather(seed)
    rules = [{"above": "p90"}, {"above": "p95"}, {"above": "p95.2"}, {"above": "p99"}, {"above": 12}, {"above": 16}]
    rules += [{"above": "p95", "months": [1, 2]}, {"above": "p96", "base": {"end": 2005}}]
    for _ in range(4):
        rule = rules[rng.integers(len(rules))]
        if rng.random() < 0.5:
            dataset["x"] = (
                dataset.x * np.where(dataset.time.dt.year == rng.choice([2003, 2006, 2006]), 0.4, 1)[:, None, None]
            )
        save(dataset, f"2006-{rng.integers(1, 13):02}")
        assert events_of(rule) == afresh(rule)


def test_a_looser_threshold_and_a_damaged_shelf_read_the_field_again(decoded):
    save(weather(2), "2006-12")
    events_of({"above": "p99"})
    assert events_of({"above": "p92"}) == afresh({"above": "p92"})
    for path in Path("resources/steps").glob("*/*/*"):
        content = bytearray(path.read_bytes())
        content[len(content) // 3] ^= 0x40
        path.write_bytes(content)
    decoded.clear()
    found = events_of({"above": "p97"})
    assert len(decoded) == 12 and found == afresh({"above": "p97"})


def test_a_record_that_was_replaced_is_not_read_as_the_old_one():
    save(weather(0), "2002")
    events_of({"above": "p90"})
    record = event_store.read_record(Path("results/test/events/e"))
    events_of({"above": "p95"})
    with pytest.raises(StudyError, match="replaced since it was opened"):
        record.blocks[0]


@pytest.mark.parametrize("units", ["Pa", "K"])
def test_frozen_patterns_read_only_the_last_year_and_open_only_the_new_file(units, decoded, monkeypatch):
    """A temperature's warming is removed, and changes the earlier years' features with each month."""
    times = pd.date_range("1991-01-01", "2007-02-28")
    values = np.random.default_rng(0).normal(280, 2, (len(times), 3, 4)) + np.linspace(0, 3, len(times))[:, None, None]
    dataset = grid(values, times, units=units)
    study = {
        "fields": {
            "old": saved(dataset.sel(time=slice("1991", "1992")), "old.nc"),
            "x": {"source": "files", "path": "x[12]*.nc", "variable": "x"},
        },
        "features": {"pcs": {"method": "eof", "fields": "old", "modes": 3}},
        "patterns": {
            "fit": {"method": "kmeans", "features": "pcs", "k": 3, "stability": 0, "composites": ["old"]},
            "now": {"method": "assign", "patterns": "fit", "fields": {"old": "x"}},
        },
    }
    Path(".snakemake").mkdir()
    save(dataset, "2006-11")
    time.sleep(0.06)  # until then, a file's time of change may not move with the next edit
    run(study)
    opened, find_layout = [], files.find_layout
    monkeypatch.setattr(files, "find_layout", lambda *given: opened.append(1) or find_layout(*given))
    for end in ("2006-12", "2007-01"):
        dataset.sel(time=slice(end[:4], end)).to_netcdf(f"x{end[:4]}.nc")
        time.sleep(0.06)
        decoded.clear()
        opened.clear()
        run(study)
        assert len(opened) == 2
        # Where earlier labels change, the composite reads those years again.
        assert all(count <= (units == "K") for (year, *_), count in decoded.items() if year < 2006)
    grown = {path: path.read_bytes() for path in Path("results/test/patterns/now").glob("[!.]*")}
    for folder in ("results", "resources", ".snakemake"):
        shutil.rmtree(folder)
    run(study)
    assert grown == {path: path.read_bytes() for path in grown}
