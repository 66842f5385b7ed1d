"""Canonical fields on disk, in yearly Zarr pieces.

Zarr writes the metadata. Chunks pass through this module as bytes, so that each is checked against its
checksum and a missing one is never read as fill values.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any, NoReturn

import numcodecs
import numpy as np
from isal.isal_zlib import crc32

from etesian.data.blocks import require_visible
from etesian.data.codes import Codes
from etesian.data.field import CHUNK_VALUES, Field, Meta, Source, as_slice
from etesian.data.sites import Sites
from etesian.data.times import DAY, Times
from etesian.errors import StudyError, check_format
from etesian.planning.manifests import read_manifest
from etesian.support.atomic import atomically, remove

FORMAT = 2
SLAB_VALUES = 48 * 2**20
"""The most that conversion holds at once: all sites over one chunk's time steps."""
_CODEC = numcodecs.Blosc("lz4", 5, numcodecs.Blosc.BITSHUFFLE)
numcodecs.blosc.use_threads = False  # its pool is global, and would serialise our threads


def _from_format_1(stored: dict, times: Times) -> tuple[Meta, Times]:
    """It had one length for all steps, and could stamp them at their end."""
    meta = {key: stored[key] for key in ("units", "circular", "components", "members", "synthetic")}
    total, mean = stored["accumulated"], stored.get("mean_over")
    if not (total or mean):
        return Meta(**meta), times
    starts = times.seconds - (total if stored["stamped_at_end"] else 0)
    times = Times(starts, times.calendar, np.full(len(times), mean or total))
    if total and mean in (None, total):
        return Meta(**meta, kind="total"), times
    return Meta(**meta, total_over=total), times


class _Manifested(Field):
    is_stored = True

    def __init__(self, path: Path, manifest: dict) -> None:
        # Absolute, for workers in other directories.
        self.path, self.manifest = path.absolute(), manifest
        index = path.parent / manifest["index"]
        try:
            with np.load(index) as arrays:
                self.arrays = dict(arrays)
        except Exception:  # zipfile, zlib and NumPy each have their own
            self.discard(index)
        self.sites = Sites.from_arrays(self.arrays)
        self.times = Times(self.arrays["time"], manifest["calendar"], self.arrays.get("spans"))
        if manifest["format"] == 1:
            self.meta, self.times = _from_format_1(manifest["meta"], self.times)
        else:
            self.meta = Meta(**manifest["meta"])

    def __setstate__(self, state: dict) -> None:
        """On a worker, a folder that is out of sight must not pass for a damaged store."""
        require_visible(state["path"].parent)
        vars(self).update(state)

    def discard(self, damaged: Path) -> NoReturn:
        remove(damaged)
        remove(self.path)
        raise StudyError(f"the field store {damaged} was damaged or incomplete; run again to rebuild it")


class StoredField(_Manifested):
    def __init__(self, path: Path, manifest: dict) -> None:
        super().__init__(path, manifest)
        self._rows = [
            (piece, row, min(piece["chunks"][0], piece["steps"] - start))
            for piece in manifest["pieces"]
            for row, start in enumerate(range(0, piece["steps"], piece["chunks"][0]))
        ]
        self.row_edges = np.cumsum([0] + [length for _, _, length in self._rows])
        self.column_edges = np.append(np.arange(0, self.width, self._rows[0][0]["chunks"][1]), self.width)

    def chunk(self, row: int, column: int) -> np.ndarray:
        piece, row, length = self._rows[row]
        folder = self.path.parent / piece["path"]
        try:
            packed = (folder / "values" / f"{row}.{column}").read_bytes()
        except FileNotFoundError:
            self.discard(folder)
        if crc32(packed) != piece["checksums"][row][column]:
            self.discard(folder)
        values = np.empty(piece["chunks"], np.float32)
        _CODEC.decode(packed, values)
        return values[:length, : self.column_edges[column + 1] - self.column_edges[column]]

    def origin(self, steps: np.ndarray) -> Any:
        rows = np.unique(np.searchsorted(self.row_edges, steps, side="right") - 1)
        return sorted({self._rows[row][0]["path"] for row in rows})


class UsersArray(Field):
    """A user's own Zarr array that is already in canonical order. `steps` are those of the array that it has."""

    def __init__(self, like: Source, place: dict, steps: np.ndarray) -> None:
        from etesian.storage.strict_zarr import Bands, Guard

        self.sites, self.times, self.meta, self.place, self.steps = like.sites, like.times, like.meta, place, steps
        self.bands = Bands(
            place["path"], Guard(place["variable"], place.get("time_dim", ""), place.get("sparse", False))
        )
        self.codes = Codes(**place.get("codes", {"units": "", "declared": []}))
        (self.length, band, *_), shape = self.bands.array.chunks, self.bands.array.shape
        boundaries = np.flatnonzero(np.diff(self.steps // self.length)) + 1
        self.row_edges = np.concatenate([[0], boundaries, [len(self.steps)]])
        self.column_edges = np.append(np.arange(0, self.width, band * math.prod(shape[2:])), self.width)

    def chunk(self, row: int, column: int) -> np.ndarray:
        rows, steps = np.divmod(self.steps[self.row_edges[row] : self.row_edges[row + 1]], self.length)
        values = self.bands.read(int(rows[0]), column)[as_slice(steps)].reshape(len(steps), -1)
        return self.codes.blanked(values, lambda: values[:0], self.place["path"])

    def chunks(self, rows: Sequence[int], column: int) -> Iterator[np.ndarray]:
        for row, following in zip_longest(rows, rows[1:]):
            if following is not None:
                self.bands.announce(int(self.steps[self.row_edges[following]]) // self.length, column)
            yield self.chunk(row, column)


class InPlaceField(_Manifested, UsersArray):
    def __init__(self, path: Path, manifest: dict) -> None:
        _Manifested.__init__(self, path, manifest)
        UsersArray.__init__(self, self, manifest["in_place"], self.arrays["steps"])

    def origin(self, steps: np.ndarray) -> Any:
        return [self.place["state"], self.place["variable"], self.manifest.get("identity")]


def open_field(path: Path) -> Field:
    manifest = read_manifest(path)
    check_format(path, manifest["format"], FORMAT)
    return (InPlaceField if "in_place" in manifest else StoredField)(path, manifest)


def write_manifest(path: Path, source: Source, entries: dict, **arrays: np.ndarray) -> None:
    index = path.with_suffix(".npz")
    with atomically(index) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **source.times.arrays(), **source.sites.arrays(), **arrays)
    manifest = {
        "format": FORMAT,
        "calendar": source.times.calendar,
        "meta": asdict(source.meta),
        "index": index.name,
        "shape": [len(source.times), source.width],
    }
    with atomically(path) as scratch:
        scratch.write_text(json.dumps(manifest | entries))


def _even(total: int, limit: int) -> int:
    """The part size that splits `total` evenly into parts of at most `limit`."""
    return math.ceil(total / math.ceil(total / max(1, limit)))


def chunk_shape(source: Source, steps: int) -> tuple[int, int]:
    """Chunks for a piece. The width does not depend on `steps`, so that columns line up across years."""
    full_year = 366 * DAY // min(source.times.step, DAY)
    length = _even(full_year, min(SLAB_VALUES // source.width, 8784))
    width = CHUNK_VALUES // length
    if 4 * length < full_year:
        # A few thousand sites are read at a time, and would decode a short, wide chunk again and again.
        width = min(width, max(2048, width // 8))
    return _even(steps, length), _even(source.width, width)


def slabs_by_year(source: Source) -> dict[int, list[np.ndarray]]:
    """The steps of each row of chunks, in each yearly piece."""
    years, slabs = source.times.year, {}
    for year in np.unique(years).tolist():
        steps = np.flatnonzero(years == year)
        length, _ = chunk_shape(source, len(steps))
        slabs[year] = np.split(steps, range(length, len(steps), length))
    return slabs


def write_slab(folder: Path, row: int, values: np.ndarray, chunks: tuple[int, int]) -> list[int]:
    """Write one row of chunks, and return their checksums."""
    (folder / "values").mkdir(parents=True, exist_ok=True)
    checksums, chunk = [], np.empty(chunks, np.float32)
    for column, start in enumerate(range(0, values.shape[1], chunks[1])):
        part = values[:, start : start + chunks[1]]
        chunk[len(part) :] = chunk[:, part.shape[1] :] = np.nan
        chunk[: len(part), : part.shape[1]] = part
        packed = _CODEC.encode(chunk)
        (folder / "values" / f"{row}.{column}").write_bytes(packed)
        checksums.append(crc32(packed))
    return checksums


def seal_piece(
    folder: Path, source: Source, times: Times, chunks: tuple[int, int], checksums: list, tally: dict
) -> None:
    """Add the metadata that makes written chunks a Zarr group, which xarray can open too."""
    import zarr

    record: dict[str, Any] = {"steps": len(times), "chunks": chunks, "checksums": checksums, "tally": tally}
    # A worker that died may have left some of it.
    for part in [*folder.glob(".z*"), *folder.glob("values/.z*"), folder / "time", folder / "lat", folder / "lon"]:
        remove(part)
    group = zarr.open_group(folder, mode="a", zarr_format=2, attributes={"format": FORMAT, "piece": record})
    attributes: dict[str, Any] = {
        "_ARRAY_DIMENSIONS": ["time", "site"],
        "units": source.meta.units,
        "coordinates": "lat lon",
    }
    shape = (len(times), source.width)
    group.create_array(
        "values",
        shape=shape,
        chunks=chunks,
        dtype="<f4",
        compressors=_CODEC,
        fill_value=np.nan,
        attributes=attributes,
    )
    coordinates = {
        "time": times.coordinate(),
        "lat": ("site", np.resize(source.sites.lat, source.width), {"units": "degrees_north"}),
        "lon": ("site", np.resize(source.sites.lon, source.width), {"units": "degrees_east"}),
    }
    for name, (dim, values, more) in coordinates.items():
        labelled: dict[str, Any] = {"_ARRAY_DIMENSIONS": [dim], **more}
        group.create_array(name, data=values, fill_value=None, attributes=labelled, config={"write_empty_chunks": True})


def piece_record(folder: Path) -> dict | None:
    """A finished piece's entry for the manifest; None if it is absent or has lost files."""
    try:
        record = json.loads((folder / ".zattrs").read_text())["piece"]
    except OSError, ValueError:
        return None
    whole = len(list((folder / "values").glob("[0-9]*"))) == np.size(record["checksums"])
    return record if whole else None
