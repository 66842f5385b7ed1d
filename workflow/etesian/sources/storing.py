"""From a source to a field that can be read along either axis, with the record of what was read."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from etesian.config.base import Period
from etesian.config.fields import BaseField
from etesian.data.field import MemoryField, Source
from etesian.planning.logic import field_logic
from etesian.sources.summary import Tally, read_and_tally, record_of, remarks, summary, tally_of_chunks
from etesian.sources.temporal import unchanged
from etesian.storage.field_store import UsersArray, chunk_shape, slabs_by_year, write_manifest

log = logging.getLogger(__name__)


def _said(source: Source, notes: list[str], tally: Tally) -> dict[str, Any]:
    record = record_of(source, notes, tally)
    log.info(summary(record))
    for remark in remarks(record):
        log.warning(remark)
    return record


def store(
    source: Source,
    field: BaseField,
    notes: list[str],
    manifest: Path,
    entries: dict[str, Any],
    check_inputs: Callable[[], None] = lambda: None,
    in_turn: bool = False,
) -> None:
    """Write the manifest, with `entries` among its own, and beside it the pieces that are lacking."""
    innermost, steps = unchanged(source)
    if place := innermost.in_place():
        tally = tally_of_chunks(UsersArray(source, place, steps))
        check_inputs()
        write_manifest(
            manifest, source, entries | {"in_place": place, "record": _said(source, notes, tally)}, steps=steps
        )
        return
    from etesian.sources.convert import convert

    # Each piece's own name says which steps it holds.
    settings = {key: value for key, value in field.choices().items() if key not in Period.model_fields}
    pieces = convert(source, field_logic(field), settings, manifest.parent, check_inputs, in_turn)
    tally = sum((Tally(**piece["tally"]) for piece in pieces), Tally())
    write_manifest(manifest, source, entries | {"pieces": pieces, "record": _said(source, notes, tally)})


def hold(source: Source, notes: list[str]) -> tuple[MemoryField, dict[str, Any]]:
    """The field and its record. It has a store's chunks, so that sums over it round alike."""
    values, tally = np.empty((len(source.times), source.width), np.float32), Tally()
    slabs = [steps for year in slabs_by_year(source).values() for steps in year]
    for steps in slabs:
        values[steps[0] : steps[-1] + 1], part = read_and_tally(source, steps)
        tally += part
    field = MemoryField(values, source.times, source.sites, source.meta)
    field.row_edges = np.cumsum([0, *map(len, slabs)])
    field.column_edges = np.append(np.arange(0, source.width, chunk_shape(source, 1)[1]), source.width)
    return field, _said(source, notes, tally)
