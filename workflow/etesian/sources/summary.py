"""Each field's record: what it is, where it comes from, and what was done to it on the way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from etesian.data.field import CHUNK_VALUES, Field, Meta, Source, extremes_of
from etesian.data.notes import taking_notes
from etesian.data.times import pace_text
from etesian.data.units import measure_of, possible_ranges
from etesian.methods.numerics.parallel import ordered_map

_KINDS = {"instant": "instants", "mean": "means", "total": "totals", "max": "maxima", "min": "minima", None: "values"}
SAMPLED_CHUNKS = (4, 24)
"""At least and at most."""


@dataclass(frozen=True)
class Tally:
    """Of some of a field's values."""

    values: int = 0
    missing: int = 0
    impossible: int = 0
    lowest: float | None = None
    highest: float | None = None
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: Tally) -> Tally:
        known = [tally for tally in (self, other) if tally.lowest is not None]
        return Tally(
            self.values + other.values,
            self.missing + other.missing,
            self.impossible + other.impossible,
            min((tally.lowest or 0.0 for tally in known), default=None),
            max((tally.highest or 0.0 for tally in known), default=None),
            list(dict.fromkeys(self.notes + other.notes)),
        )


def _possible(meta: Meta, highest: float) -> tuple[float, float]:
    ranges = possible_ranges(meta.units)
    if not ranges or meta.is_difference:
        return -np.inf, np.inf
    if measure_of(meta.units) == "kelvin":
        return ranges[0] if highest > ranges[1][1] else ranges[1]
    # Packed values come a little below zero.
    return (-1e-3 * abs(highest), ranges[-1][1]) if meta.quantity in ("precipitation", "speed") else ranges[-1]


def read_and_tally(source: Source, steps: np.ndarray) -> tuple[np.ndarray, Tally]:
    return _tallied(partial(source.read, steps), source.meta)


def _tallied(read: Callable[[], np.ndarray], meta: Meta) -> tuple[np.ndarray, Tally]:
    with taking_notes() as notes:
        values = read()
    lowest, highest, missing = float(values.min()), float(values.max()), 0
    if np.isnan(lowest):
        missing, (lowest, highest) = int(np.isnan(values).sum()), map(float, extremes_of(values))
    if missing == values.size:
        return values, Tally(values.size, missing, notes=notes)
    low, high = _possible(meta, highest)
    impossible = 0 if low <= lowest and highest <= high else int(((values < low) | (values > high)).sum())
    return values, Tally(values.size, missing, impossible, lowest, highest, notes)


def sampled_tally(source: Source, values: int = 2**22) -> Tally:
    """Of all of a small field, and of a few stretches of a large one, where all would take as long as the study."""
    steps = np.arange(len(source.times))
    if len(steps) * source.width > values:
        length = max(1, values // source.width // 4)
        steps = np.unique(np.linspace(0, len(steps) - length, 4).astype(int)[:, None] + np.arange(length))
    stretches = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
    return sum(
        (read_and_tally(source, stretch[rows])[1] for stretch in stretches for rows in source.batches(len(stretch))),
        Tally(),
    )


def tally_of_chunks(field: Field) -> Tally:
    """Of all of a small field, and else of a few chunks from its first sites and steps to its last."""
    rows, columns = len(field.row_edges) - 1, len(field.column_edges) - 1
    if len(field.times) * field.width <= CHUNK_VALUES:
        chosen = list(np.ndindex(rows, columns))
    else:
        along = np.linspace(0, 1, np.clip(columns, *SAMPLED_CHUNKS))[:, None] * [rows - 1, columns - 1]
        chosen = np.unique(along.round().astype(int), axis=0).tolist()
    return sum(ordered_map(lambda place: _tallied(partial(field.chunk, *place), field.meta)[1], chosen), Tally())


def record_of(source: Source, notes: Iterable[str], tally: Tally) -> dict[str, Any]:
    times, meta = source.times, source.meta
    first, last = times[[0, -1]].text(with_clock=times.step < 86400)
    return {
        "units": meta.units,
        "kind": "direction" if meta.circular else meta.kind or "",
        "step": pace_text(times.pace),
        "start": first,
        "end": last,
        "calendar": times.calendar,
        "steps": len(times),
        "sites": source.sites.describe(),
        "members": len(meta.members),
        "missing": tally.missing / tally.values,
        "lowest": tally.lowest,
        "highest": tally.highest,
        "impossible": tally.impossible,
        "examined": tally.values / (len(times) * source.width),
        "notes": list(dict.fromkeys([*notes, *tally.notes])),
    }


def summary(record: dict[str, Any]) -> str:
    kind = "directions" if record["kind"] == "direction" else _KINDS[record["kind"] or None]
    facts = [
        f"{record['steps']:,} steps, {record['start'][:10]} to {record['end'][:10]}",
        f"{kind} {record['step']}, {'in ' + record['units'] if record['units'] else 'without units'}",
        f"{record['calendar']} calendar" if record["calendar"] != "standard" else "",
        record["sites"],
        f"{record['members']} members" if record["members"] else "",
    ]
    return "; ".join(filter(None, facts))


def remarks(record: dict[str, Any]) -> list[str]:
    """What a user must know of the values."""
    found = list(record["notes"])
    if record["impossible"]:
        found.append(
            f"{record['impossible']:,} values are physically impossible in {record['units']}, and are kept: the field "
            f"runs from {record['lowest']:g} to {record['highest']:g}. Check its units, or list codes under missing"
        )
    return found
