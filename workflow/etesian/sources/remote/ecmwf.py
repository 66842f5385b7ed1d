"""One start of an open ECMWF ensemble: only the messages of one variable, cut to the field's area."""

import contextlib
import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import eccodes
import numpy as np
import requests

from etesian.config.base import Area
from etesian.data.sites import select_sites
from etesian.errors import StudyError
from etesian.planning.open_data import client_for, queries, server_name, start_of
from etesian.sources.remote.retry import Transient, with_retries
from etesian.support.atomic import atomically, remove, scratch_name
from etesian.support.progress import Progress

log = logging.getLogger(__name__)


def _messages(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        while message := eccodes.codes_grib_new_from_file(file):
            try:
                yield message
            finally:
                eccodes.codes_release(message)


def _cut(message: Any, area: Area) -> None:
    """In place. The open data lie on a regular grid, row by row."""
    columns, rows = (eccodes.codes_get(message, key) for key in ("Ni", "Nj"))
    corners = [f"{axis}Of{end}GridPointInDegrees" for axis in ("latitude", "longitude") for end in ("First", "Last")]
    north, south, west, _ = (eccodes.codes_get(message, key) for key in corners)
    spacing = eccodes.codes_get(message, "iDirectionIncrementInDegrees")
    lat, lon = np.linspace(north, south, rows), west + spacing * np.arange(columns)
    kept_rows, kept_columns = select_sites(lat, lon, None, area).indices
    kept_rows = np.sort(kept_rows)
    values = eccodes.codes_get_values(message).reshape(rows, columns)[np.ix_(kept_rows, kept_columns)]
    edges = [*lat[kept_rows[[0, -1]]], *lon[kept_columns[[0, -1]]] % 360]
    for key, value in zip(("Nj", "Ni", *corners), (*values.shape, *edges), strict=True):
        eccodes.codes_set(message, key, value)
    eccodes.codes_set_values(message, values.ravel())


def _retrieve(client: Any, query: dict[str, Any], part: Path, server: str) -> bool:
    """Whether the index lists any such message."""
    try:
        # The client prints ECMWF's terms and a progress bar for each request.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            client.retrieve(query, str(part))
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else 500
        if status >= 500 or status in (408, 429):
            raise Transient(f"{server} answers HTTP {status}") from None
        raise StudyError(
            f"{server} answers HTTP {status} for step {query['step']} of {query['date']} {query['time']:02} "
            "UTC. A start "
            "appears about 8 h later, and ECMWF keeps it for a few days; set another date, or server: aws "
            "for older ones"
        ) from None
    except (requests.RequestException, AssertionError) as error:
        raise Transient(f"{server} is out of reach or broke off ({type(error).__name__})") from None
    except ValueError as error:
        if "Cannot find index entries" not in str(error):
            raise Transient(f"{server} sent no whole index or file") from None
        return False
    return True


def _refuse_other_forecast(message: Any, query: dict[str, Any], server: str) -> None:
    """A stale mirror, or an index that does not fit its file, sends sound messages of something else."""
    date, time, step = (eccodes.codes_get(message, key, int) for key in ("dataDate", "dataTime", "endStep"))
    if (date, time, step) != (int(query["date"].replace("-", "")), 100 * query["time"], query["step"]):
        raise Transient(
            f"{server} sent step {step} of {date} {time // 100:02} UTC in place of step {query['step']} of "
            f"{query['date']} {query['time']:02} UTC"
        )


def _step(client: Any, query: dict[str, Any], part: Path, request: dict[str, Any]) -> bytes:
    server = server_name(request["server"])
    if not _retrieve(client, query, part, server):
        if query["step"] == 0:  # as for extremes since the last step
            return b""
        hint = (
            "; the IFS's ensemble has heights as gh" if (request["variable"], request["model"]) == ("z", "ifs") else ""
        )
        raise StudyError(
            f"{server} has no '{request['variable']}' at {request['level'] or 'the surface'} in step {query['step']}"
            f"{hint}; check variable and level against ECMWF's list of open data"
        )
    messages, members = [], set()
    try:
        for message in _messages(part):
            _refuse_other_forecast(message, query, server)
            members.add(eccodes.codes_get(message, "number", int) if "number" in query else 0)
            if request["area"]:
                _cut(message, Area(**request["area"]))
            messages.append(eccodes.codes_get_message(message))
    except eccodes.GribInternalError as error:
        raise Transient(f"{server} sent a damaged message for step {query['step']} ({error})") from None
    # The client passes over members that the index lacks.
    wanted = set(query.get("number", [0]))
    if members != wanted or len(messages) != len(wanted):
        raise Transient(f"{server} sent {len(members & wanted)} of {len(wanted)} members for step {query['step']}")
    return b"".join(messages)


def download(request: dict[str, Any], target: Path) -> None:
    """Finished steps wait beside the target, so that a broken transfer goes on from them."""
    logging.getLogger("ecmwf.opendata").setLevel(logging.ERROR)
    asked = [query | {"step": step} for step in request["steps"] for query in queries(request, start_of(target))]
    parts, progress = target.with_name(f".{target.name}.parts"), Progress("fetching", len(asked))
    parts.mkdir(parents=True, exist_ok=True)
    client, raw = client_for(request["server"], request["model"]), scratch_name(target)
    try:
        for number, query in enumerate(asked):
            if not (parts / str(number)).exists():
                content = with_retries(lambda query=query: _step(client, query, raw, request))  # type: ignore[misc]
                with atomically(parts / str(number)) as scratch:
                    scratch.write_bytes(content)
            progress.step()
    finally:
        remove(raw)
    with atomically(target) as scratch, scratch.open("wb") as file:
        file.writelines((parts / str(number)).read_bytes() for number in range(len(asked)))
    remove(parts)
    log.info(f"kept {os.path.getsize(target) / 1e6:.1f} MB of ECMWF's open data, which are under CC BY 4.0")
