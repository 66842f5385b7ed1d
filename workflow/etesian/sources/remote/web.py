"""Downloads that need no account: whole files, and subsets of Zarr stores."""

import logging
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import netCDF4
import numpy as np
import requests
import xarray as xr

from etesian.config.base import Area
from etesian.config.era5 import past_hours
from etesian.data.sites import Selection, select_sites
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.planning.downloads import Unfinished, preliminary_marker
from etesian.planning.user_files import without_secrets
from etesian.sources.gridded.attributes import valid_range
from etesian.sources.gridded.containers import RAW, opened, unpacked
from etesian.sources.gridded.files import read_steps
from etesian.sources.gridded.layout import Layout, find_layout
from etesian.sources.remote.retry import Transient, with_retries
from etesian.storage.result_files import writing_netcdf
from etesian.support.atomic import atomically

log = logging.getLogger(__name__)
PARALLEL_READS = 4
_DESCRIBING = ("units", "long_name", "standard_name", "cell_methods", "GRIB_stepType")


def download_file(url: str, target: Path) -> None:
    with atomically(target) as scratch:
        with_retries(lambda: _get(url, scratch))
        _check_opens(scratch, url)
    log.info(f"received {target.stat().st_size / 1e6:.1f} MB from {without_secrets(url)}")


def _get(url: str, path: Path) -> None:
    try:
        with requests.get(_over_https(url), stream=True, timeout=(30, 600)) as reply, path.open("wb") as file:
            if reply.status_code >= 500 or reply.status_code in (408, 429):
                raise Transient(f"{without_secrets(url)} answers HTTP {reply.status_code}")
            if not reply.ok:
                reason = re.sub(r"<[^>]*>", " ", reply.text)[:200]
                raise StudyError(
                    f"{without_secrets(url)} answers {reply.status_code} ({reason}); check path, start and end"
                )
            for block in reply.iter_content(2**20):
                file.write(block)
    except requests.RequestException as error:
        raise Transient(f"{without_secrets(url)} is out of reach or broke off ({type(error).__name__})") from None


def _check_opens(path: Path, url: str) -> None:
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            for member in unpacked(str(path), Path(folder)):
                with opened(member):
                    pass
    except StudyError:
        with path.open("rb") as file:
            start = file.read(150)
        raise StudyError(
            f"{without_secrets(url)} sent no whole NetCDF or GRIB file, but {start!r}…; check the address"
        ) from None


def _over_https(url: str) -> str:
    """Public Google buckets answer plain HTTPS, which needs no further library or account."""
    return re.sub("^gs://", "https://storage.googleapis.com/", url)


@dataclass
class ZarrSubset:
    dataset: xr.Dataset
    layout: Layout
    selection: Selection

    @property
    def dated(self) -> Times:
        """A moment within each step. Running totals all begin together, so theirs is the last."""
        times = self.layout.times
        return times if np.diff(times.seconds).all() else Times(times.ends - 1, times.calendar)

    def steps(self, piece: dict[str, Any]) -> np.ndarray:
        times, attrs = self.dated, self.dataset.attrs
        keep = (
            (times.year == piece["year"]) & np.isin(times.month, piece["months"]) & (times.day <= (piece["days"] or 31))
        )
        if piece["hours"] and times is self.layout.times:
            keep &= np.isin(times.hour, piece["hours"])
        # ARCO's time axis reaches far beyond its data.
        first, last = (
            attrs.get(f"valid_time_{key}", default) for key, default in (("start", "0"), ("stop", "99999999"))
        )
        keep &= (times.date >= int(first[:10].replace("-", ""))) & (times.date <= int(last[:10].replace("-", "")))
        return np.flatnonzero(keep)

    def first_day_lacking(self) -> str:
        """The day in which the store's data end."""
        times, stop = self.dated, int(self.dataset.attrs.get("valid_time_stop", "99999999")[:10].replace("-", ""))
        # The store may not say that a total ends at its stamp.
        ends = times.seconds if past_hours(self.layout.variable) and times.spans is None else times.cover[1]
        next_due = ends[times.date <= stop].max(keepdims=True, initial=times.seconds.min())
        return Times(next_due, times.calendar).text()[0][:10]

    def transfer(self, steps: np.ndarray) -> int:
        """Bytes in the chunks that these steps touch, once decoded."""
        encoding, layout = self.layout.encoding, self.layout
        touched = {layout.time_dim: steps}
        touched |= {
            dim: np.arange(i.min(), i.max() + 1)
            for dim, i in zip(layout.space_dims, self.selection.indices, strict=True)
        }
        size = np.dtype(encoding["dtype"]).itemsize
        for dim, chunk in encoding["preferred_chunks"].items():
            size *= chunk * (len(np.unique(touched[dim] // chunk)) if dim in touched else 1)
        return int(size)


def _open_store(store: Any) -> xr.Dataset:
    return xr.open_dataset(store, engine="zarr", consolidated=True, **RAW)  # type: ignore[arg-type]


def _subset(piece: dict[str, Any]) -> ZarrSubset:
    from etesian.storage.strict_zarr import Guard, StrictStore

    url = _over_https(piece["url"])
    try:
        with _open_store(StrictStore.at(url)) as dataset:
            layout = find_layout([dataset], piece["variable"], piece["level"], piece["select"])
        dataset = _open_store(StrictStore.at(url, Guard(layout.variable, layout.time_dim, piece.get("sparse", False))))
    except StudyError:
        raise
    except Exception as error:  # aiohttp, fsspec, Zarr and the codecs each have their own
        if getattr(error, "status", 0) >= 500:
            raise Transient(f"the server answers HTTP {getattr(error, 'status', 0)}") from None
        raise StudyError(
            f"it cannot be read as a consolidated Zarr store ({type(error).__name__}); "
            "check the address and the connection, then run again: finished years are kept"
        ) from None
    area = Area(**piece["area"]) if piece["area"] else None
    return ZarrSubset(dataset, layout, select_sites(layout.lat, layout.lon, layout.names, area))


@contextmanager
def open_subset(piece: dict[str, Any]) -> Iterator[ZarrSubset]:
    """Errors inside the block name the store."""
    try:
        subset = with_retries(lambda: _subset(piece))
        with subset.dataset:
            yield subset
    except StudyError as error:
        raise StudyError(f"{without_secrets(piece['url'])}: {error}") from None


def _mark_if_unfinished(piece: dict[str, Any], lacks: str, target: Path) -> None:
    if lacks > f"{piece['year']:04}-{piece['months'][-1]:02}-{piece['days'] or 31:02}":
        preliminary_marker(target).unlink(missing_ok=True)
        return
    with atomically(preliminary_marker(target)) as scratch:
        scratch.write_text(" ".join(Unfinished(date.today().isoformat(), lacks, piece["end"])))


def download_zarr(piece: dict[str, Any], target: Path) -> None:
    with (
        open_subset(piece) as subset,
        atomically(target) as scratch,
        writing_netcdf(target),
        netCDF4.Dataset(scratch, "w") as file,
    ):
        steps, layout, sites = subset.steps(piece), subset.layout, subset.selection.sites
        if sites.grid_lat is None or layout.members:
            raise StudyError("only grids without ensemble members can be read remotely; copy the store, or use select")
        # The hour after a record's end may be asked for, to close an accumulation.
        needed = set(piece["months"]) if piece["days"] != 1 else set()
        if absent := needed - set(subset.dated.month[steps].tolist()):
            raise StudyError(f"it has no data for {piece['year']}-{min(absent):02}; change start, end or hours")
        _mark_if_unfinished(piece, subset.first_day_lacking(), target)
        values = _create(file, subset, steps)
        chunk = layout.encoding["preferred_chunks"][layout.time_dim]
        batches = np.split(np.arange(len(steps)), np.flatnonzero(np.diff(steps // chunk)) + 1) if len(steps) else []
        log.info(f"reading {subset.transfer(steps) / 1e9:.2f} GB of chunks for {piece['year']}")

        def fetch(rows: np.ndarray) -> np.ndarray:
            return with_retries(lambda: _read(subset, steps[rows]))

        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            for start in range(0, len(batches), 4 * PARALLEL_READS):
                group = batches[start : start + 4 * PARALLEL_READS]
                for rows, block in zip(group, pool.map(fetch, group), strict=True):
                    values[rows[0] : rows[-1] + 1] = sites.on_grid(block)


def _read(subset: ZarrSubset, steps: np.ndarray) -> np.ndarray:
    block = np.empty((len(steps), len(subset.selection.sites)), np.float32)
    try:
        read_steps(subset.dataset, subset.layout, subset.selection, steps, block)
    except StudyError:
        raise
    except Exception as error:  # as in `_subset`
        raise Transient(f"a chunk could not be read ({type(error).__name__})") from None
    return block


def _create(file: netCDF4.Dataset, subset: ZarrSubset, steps: np.ndarray) -> Any:
    sites, layout = subset.selection.sites, subset.layout
    assert sites.grid_lat is not None and sites.grid_lon is not None
    for dim, size in zip(("time", "row", "column"), (len(steps), *sites.grid_lat.shape), strict=True):
        file.createDimension(dim, size)
    times = layout.times[steps]
    file.createVariable("time", "i8", ("time",))[:] = layout.stamps[steps]
    file["time"].setncatts(times.coordinate()[2])
    if times.spans is not None:
        file.createDimension("side", 2)
        file.createVariable("time_bnds", "i8", ("time", "side"))[:] = np.column_stack([times.seconds, times.ends])
    for name, dim, grid, axis in zip(
        ("lat", "lon"), ("row", "column"), (sites.grid_lat, sites.grid_lon), sites.axes or (None, None), strict=True
    ):
        file.createVariable(name, "f8", ("row", "column") if axis is None else (dim,))[:] = (
            grid if axis is None else axis
        )
    values = file.createVariable(layout.variable, "f4", ("time", "row", "column"), fill_value=np.nan)
    values.setncatts({key: str(layout.attrs[key]) for key in _DESCRIBING if key in layout.attrs})
    if valid := valid_range(layout):
        values.valid_range = np.array(valid)
    if layout.height:
        file.createVariable("height", "f8")[...] = layout.height
    return values
