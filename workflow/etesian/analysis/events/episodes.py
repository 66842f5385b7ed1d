"""The catalogue of episodes: each storm, heat wave or drought, with its dates, its size and how rare that is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import maximum_filter1d

from etesian.analysis.events.coverage import event_area, least_observed, observed_weight
from etesian.analysis.events.severity import Severity
from etesian.config.base import seconds
from etesian.config.events import EventsNode
from etesian.data.calendars import timeline_of
from etesian.data.exposure import record_years, return_periods
from etesian.data.labelled import on_sites
from etesian.data.sites import Sites
from etesian.data.times import DAY, HOUR, Times
from etesian.methods.events.episodes import Joiner, Traits, add_to_courses, describe, earlier_neighbours, lulls
from etesian.methods.events.exceedances import Exceedances

LULL = 4
"""Among stations, a second storm begins where their share with an event has fallen and risen by this factor."""
MOST_LISTED, FOOTPRINTS = 50_000, 20
HELD_LABELS = 2**26
"""In bytes. More go to disk."""


class Joined(NamedTuple):
    labels: Callable[[], Iterator[np.ndarray]]
    """For each block, those of its events."""
    episode: np.ndarray
    """Of each label; -1 for none."""
    severity: np.ndarray
    """Of each episode."""
    words: str


class Catalogue(NamedTuple):
    table: pd.DataFrame
    footprints: xr.Dataset


def _reach(settings: EventsNode, times: Times) -> np.ndarray:
    """For each step, the last that joins it. Clocks may jitter by a tenth of a step."""
    (starts, _), timeline = times.cover, timeline_of(times)
    apart = seconds(settings.separation) if settings.separation else 0 if settings.has_spells else DAY
    near = np.searchsorted(starts, starts + apart + min(times.step, DAY) // 10, side="right") - 1
    return np.maximum(near, np.arange(len(times)) + np.append(timeline.holes[1:] <= timeline.bridge, False))


def _wraps(sites: Sites) -> bool:
    lon = sites.axes[1] if sites.axes else np.zeros(0)
    return len(lon) > 2 and lon[0] + 360 - lon[-1] < 1.5 * np.diff(lon).max()


@contextmanager
def _on_a_grid(severity: Severity, reach: np.ndarray) -> Iterator[Joined]:
    record, sites = severity.record, severity.record.sites
    assert sites.cells is not None and sites.grid_lat is not None
    joiner = Joiner(earlier_neighbours(sites.cells, sites.grid_lat.shape, _wraps(sites)), reach)
    with SpooledTemporaryFile(HELD_LABELS) as file:
        blocks = record.map(lambda columns, events: (events, severity.of_events(columns, events)))
        sizes = [file.write(joiner.add(events, sizes).data) for events, sizes in blocks]

        def labels() -> Iterator[np.ndarray]:
            file.seek(0)
            return (np.frombuffer(file.read(size), np.int32) for size in sizes)

        yield Joined(labels, *joiner.finish(), "form an episode if they lie at the same or neighbouring points.")


def _background(by_day: np.ndarray) -> float:
    """The share of the stations with an event that most days reach. In a large network it never falls to zero."""
    usual = float(np.quantile(by_day, 0.5, method="lower"))
    return usual if usual < by_day.max() else 0


@contextmanager
def _in_time(settings: EventsNode, severity: Severity, reach: np.ndarray, observed: np.ndarray) -> Iterator[Joined]:
    record = severity.record
    shares = event_area(record) / np.maximum(observed, least_observed(observed[:, None]))
    # Its highest within a day, so that a night is no lull.
    by_day = maximum_filter1d(shares, max(1, DAY // record.times.step))
    busy, episode = np.flatnonzero(shares > 0), np.full(len(shares), -1)
    begins, words = busy > np.append(-1, reach[busy[:-1]])[: len(busy)], ""
    if len(record.sites) > 1 and not settings.separation:
        words = f"A new one begins where the share of stations with an event falls and then rises by a factor of {LULL}"
        if background := _background(by_day[observed > 0]):
            begins[1:] |= np.diff(by_day[busy] > background + 1e-9)
            words += f", and where it crosses {100 * background:.2g}%, the share of the median day"
        begins |= lulls(by_day[busy], begins, LULL - 1e-9)
        words += "."
    episode[busy] = np.cumsum(begins) - 1
    sizes = np.bincount(episode[busy], np.nan_to_num(severity.by_step(np.ones((len(record.sites), 1)))[busy, 0]))
    yield Joined(lambda: (events.steps for events in record.blocks), episode, sizes, f"form an episode. {words}")


def _worst_steps(severity: Severity, joined: Joined, ranks: np.ndarray, traits: Traits) -> np.ndarray:
    """The step at which each episode's severity is greatest; of equal ones, the first."""
    lengths = traits.last - traits.first + 1
    starts, courses = np.cumsum(lengths) - lengths, np.zeros(lengths.sum())
    blocks = severity.record.map(lambda columns, events: (events.steps, severity.of_events(columns, events)))
    for (steps, sizes), labels in zip(blocks, joined.labels(), strict=True):
        add_to_courses(steps, sizes, labels, ranks, starts - traits.first, courses)
    rounded = courses.astype(np.float32)
    tops = np.flatnonzero(rounded == np.repeat(np.maximum.reduceat(rounded, starts), lengths))
    return tops[np.searchsorted(tops, starts)] - starts + traits.first


def _worst(severity: np.ndarray) -> np.ndarray:
    """Sums that differ by their rounding alone are equal, and then keep their order."""
    rounded = -severity.astype(np.float32)
    least = np.partition(rounded, MOST_LISTED - 1)[MOST_LISTED - 1] if len(rounded) > MOST_LISTED else np.inf
    listed = np.flatnonzero(rounded <= least)
    return listed[np.argsort(rounded[listed], kind="stable")[:MOST_LISTED]]


def _table(
    severity: Severity, traits: Traits, worst: np.ndarray, sizes: np.ndarray, observed: np.ndarray
) -> pd.DataFrame:
    times, sites = severity.record.times, severity.record.sites
    starts, ends = times.cover
    is_observed = observed[:, None] > 0
    everywhere = Exceedances.of(np.zeros_like(is_observed), is_observed, observed[:, None])
    (years,) = record_years(times, everywhere, np.zeros(len(sizes), int), worst)
    period = return_periods(years, np.searchsorted(-sizes.astype(np.float32), -sizes.astype(np.float32), side="right"))
    most = np.maximum(observed[[traits.first, worst, traits.last]].max(axis=0), traits.area)
    columns = {
        "start": times.text_at(traits.first),
        "end": times.text_at(traits.last),
        "peak_time": times.text_at(traits.peak_step),
        "peak": severity.sign * traits.peak,
        "extent": traits.area / most,
        "severity": sizes,
        "episode": np.arange(len(sizes)) + 1,
        "worst_time": times.text_at(worst),
        "hours": (ends[traits.last] - starts[traits.first]) / HOUR,
        "return_period": period.value,
        "return_low": period.low,
        "return_high": period.high,
    }
    if len(sites) > 1:
        where = traits.peak_site
        columns |= {"sites": traits.sites, "lat": sites.lat[where], "lon": sites.lon[where]}
        columns |= {} if sites.names is None else {"site": sites.names[where]}
    return pd.DataFrame(columns)


def _footprints(severity: Severity, table: pd.DataFrame, peaks: np.ndarray) -> xr.Dataset:
    units, worst = severity.record.units, table.head(len(peaks))
    footprint = on_sites(severity.sign * peaks, severity.record.sites, ["episode"], units=units)
    footprint.attrs["long_name"] = "the most extreme value within the episode"
    variables = {key: ("episode", worst[key].to_numpy(str)) for key in ("start", "end", "worst_time")}
    sizes = ("episode", worst.severity.to_numpy(), {"units": severity.units})
    return xr.Dataset({"footprint": footprint, **variables, "severity": sizes}, {"episode": worst.episode.to_numpy()})


def _in_words(settings: EventsNode, severity: Severity, joined: Joined) -> str:
    apart = settings.separation or ("one step" if settings.has_spells or severity.record.times.step > DAY else "a day")
    measure = severity.in_words()
    words = " ".join(f"Events up to {apart} apart {joined.words} An episode's severity is {measure}.".split())
    if len(joined.severity) > MOST_LISTED:
        words += f" Of {len(joined.severity):,} episodes, the worst {MOST_LISTED:,} are listed."
    return words


def catalogue(settings: EventsNode, severity: Severity) -> Catalogue:
    """The worst come first."""
    record, sites = severity.record, severity.record.sites
    reach, observed = _reach(settings, record.times), observed_weight(record, sites.area[:, None])[:, 0]
    is_grid = sites.cells is not None and len(sites) > 1
    with _on_a_grid(severity, reach) if is_grid else _in_time(settings, severity, reach, observed) as joined:
        listed, rank = _worst(joined.severity), np.full(len(joined.severity) + 1, -1, np.int32)
        rank[listed] = np.arange(len(listed))
        ranks, traits = rank[joined.episode], Traits.of_none(len(listed))
        peaks = np.full((min(FOOTPRINTS, len(listed)), len(sites)), np.nan, np.float32)
        for (columns, events), labels in zip(record.in_turn(), joined.labels(), strict=True):
            arrays = events.offsets, events.steps, events.values, float(severity.sign), labels, ranks
            describe(*arrays, columns.start, sites.area, traits, peaks)
        worst_steps = _worst_steps(severity, joined, ranks, traits)
    table = _table(severity, traits, worst_steps, joined.severity[listed], observed)
    attrs = {"definition": _in_words(settings, severity, joined), "episodes": len(joined.severity)}
    return Catalogue(table, _footprints(severity, table, peaks).assign_attrs(attrs))
