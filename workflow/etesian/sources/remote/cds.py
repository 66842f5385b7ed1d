"""ERA5 from the Climate Data Store: one piece, through queues, refusals and restarts."""

import calendar
import json
import logging
import os
import re
import time
from datetime import date
from pathlib import Path
from typing import Any

import cdsapi
import numpy as np
import requests
import xarray as xr
from ecmwf.datastores.processing import DownloadError, ProcessingFailedError

from etesian.config.base import Area
from etesian.config.era5 import can_be_empty
from etesian.data.times import DAY, HOUR, Times
from etesian.errors import StudyError
from etesian.planning.downloads import ERA5_FINAL_AFTER, preliminary_marker
from etesian.planning.identity import digest
from etesian.sources.gridded.containers import opened, unpacked
from etesian.sources.gridded.layout import find_layout, find_variable, read_box
from etesian.sources.remote.retry import Transient, pause, with_retries
from etesian.storage.result_files import writing_netcdf
from etesian.support.atomic import atomically, remove

log = logging.getLogger(__name__)
WEBSITE = "https://cds.climate.copernicus.eu"


def _patience() -> float:
    return float(os.environ.get("ETESIAN_QUEUE_HOURS", 24)) * HOUR


class TooLarge(StudyError):
    pass


def build_request(piece: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    levels = "single-levels" if piece["level"] is None else "pressure-levels"
    request: dict[str, Any] = {
        "product_type": ["reanalysis"],
        "variable": [piece["variable"]],
        "year": [str(piece["year"])],
        "month": [f"{month:02}" for month in piece["months"]],
        "day": [f"{day:02}" for day in range(1, (piece["days"] or 31) + 1)],
    }
    if piece["level"] is not None:
        request["pressure_level"] = [f"{piece['level']:g}"]
    if area := piece["area"]:
        # Snapped outward to the native grid, or the service would interpolate to the box's corner.
        west = (area["west"] + 180) % 360 - 180
        east = west + Area(**area).unbroken_east - area["west"]
        north, east = (float(np.ceil(edge * 4) / 4) for edge in (area["north"], east))
        south, west = (float(np.floor(edge * 4) / 4) for edge in (area["south"], west))
        request["area"] = [north, west, south, east]
    if piece["daily"]:
        statistic = {"min": "minimum", "max": "maximum"}.get(piece["daily"], piece["daily"])
        request |= {
            "product_type": "reanalysis",
            "year": str(piece["year"]),
            "daily_statistic": f"daily_{statistic}",
        }
        return f"derived-era5-{levels}-daily-statistics", request | {
            "time_zone": "utc+00:00",
            "frequency": "1_hourly",
        }
    hours = [f"{hour:02}:00" for hour in piece["hours"] or range(24)]
    return f"reanalysis-era5-{levels}", request | {
        "time": hours,
        "data_format": "netcdf",
        "download_format": "unarchived",
    }


def _expected(request: dict[str, Any]) -> np.ndarray:
    year = int(np.ravel(request["year"])[0])
    stamps = [
        f"{year}-{month}-{day}T{clock}"
        for month in request["month"]
        for day in request["day"]
        if int(day) <= calendar.monthrange(year, int(month))[1]
        for clock in request.get("time", ["00:00"])
    ]
    return Times.from_dates(stamps).seconds


def _check_reply(path: str, request: dict[str, Any]) -> None:
    """Every requested step must be there and decode to values."""
    with opened(path) as datasets:
        layout = find_layout(datasets, None, None, {}, use_bounds=False)
        got = layout.times.seconds if "time" in request else layout.times.seconds // DAY * DAY
        expected = _expected(request)
        # Forecast variables begin at 07:00 on ERA5's first day.
        expected = expected[expected >= Times.from_dates(["1940-01-02"]).seconds[0]]
        if len(absent := np.setdiff1d(expected, got)):
            raise StudyError(f"it lacks {len(absent)} of {len(expected)} steps, from {Times(absent).span()}")
        dataset, _ = find_variable(datasets, layout.variable)
        batch = layout.encoding.get("preferred_chunks", {}).get(layout.time_dim, 1)
        batch *= max(1, 24 // batch)
        for start in range(0, len(got), batch):
            values = read_box(dataset, layout, slice(start, start + batch), (slice(None), slice(None)))
            is_empty = np.isnan(values).reshape(len(values), -1).all(axis=1)
            is_empty &= np.isin(got[start : start + batch], expected)
            if is_empty.any() and not can_be_empty(request["variable"][0]):
                raise StudyError("some of its steps are empty")


class Retrieval:
    """Keeps request IDs and finished parts in `folder`, from where a later run takes them up."""

    def __init__(self, dataset: str, folder: Path) -> None:
        self.dataset, self.folder = dataset, folder
        self.url, self.key = credentials()
        self.deadline = time.monotonic() + _patience()
        self._client: Any = None

    @property
    def client(self) -> Any:
        # The client's own defaults would retry an outage for 16 hours.
        self._client = self._client or cdsapi.Client(
            self.url,
            self.key,
            quiet=True,
            progress=False,
            retry_max=3,
            sleep_max=pause(),
            wait_until_complete=False,
        )
        return self._client

    def fetch(self, request: dict[str, Any]) -> list[Path]:
        """The checked files that together answer a request, halving it while the service finds it too large."""
        part = self.folder / f"{digest(request)}.nc"
        split = part.with_suffix(".split")
        if not len(_expected(request)):
            return []
        if not part.exists() and not split.exists():
            try:
                with_retries(lambda: self._try(request, part))
            except TooLarge:
                split.touch()
        if part.exists():
            return [part]
        key = next((key for key in ("month", "day") if len(request[key]) > 1), None)
        if key is None:
            split.unlink()
            raise StudyError("the CDS finds even one day too large; choose fewer hours or a smaller area")
        middle = len(request[key]) // 2
        halves = (request[key][:middle], request[key][middle:])
        return [path for half in halves for path in self.fetch(request | {key: half})]

    def _try(self, request: dict[str, Any], part: Path) -> None:
        ticket = part.with_suffix(".request")
        try:
            if ticket.exists():
                remote = self.client.client.get_remote(json.loads(ticket.read_text())["id"])
            else:
                remote = self.client.retrieve(self.dataset, request)
                with atomically(ticket) as scratch:
                    scratch.write_text(json.dumps({"id": remote.request_id}))
            self._wait(remote)
            self._receive(remote, request, part, ticket)
        except requests.HTTPError as error:
            raise self._explain(error, ticket) from None
        except ProcessingFailedError as error:
            remove(ticket)
            raise Transient(self._redact(f"the CDS dropped the request ({error})")) from None
        except (requests.RequestException, DownloadError) as error:
            raise Transient(self._redact(f"the CDS at {self.url} is out of reach or broke off ({error})")) from None

    def _wait(self, remote: Any) -> None:
        wait, shown = min(1, pause()), None
        while (status := remote.status) in ("accepted", "running"):
            if status != shown:
                log.info(f"CDS request {remote.request_id} is {'queued' if status == 'accepted' else status}")
            if time.monotonic() > self.deadline:
                raise StudyError(f"request {remote.request_id} still waits at the CDS; run again later to take it up")
            time.sleep(wait)
            wait, shown = min(1.5 * wait, pause()), status

    def _receive(self, remote: Any, request: dict[str, Any], part: Path, ticket: Path) -> None:
        reply = self.folder / "reply"
        try:
            remote.download(str(reply))
        except AssertionError as error:  # multiurl's way to report a short transfer
            raise DownloadError(error) from None
        try:
            members = unpacked(str(reply), self.folder / "unpacked")
            if len(members) != 1:
                raise StudyError(f"it holds {len(members)} files")
            _check_reply(members[0], request)
        except StudyError as error:
            remove(ticket)
            raise Transient(f"the CDS sent an incomplete reply ({error})") from None
        os.replace(members[0], part)
        log.info(f"received {part.stat().st_size / 1e6:.1f} MB for months {', '.join(request['month'])}")

    def _redact(self, text: object) -> str:
        return re.sub(r"\s+", " ", str(text).replace(self.key, "***"))[:400]

    def _explain(self, error: requests.HTTPError, ticket: Path) -> StudyError:
        status = error.response.status_code if error.response is not None else 0
        text = self._redact(str(error).split("\n", 1)[-1])
        if status == 401:
            return StudyError(f"the CDS refused the key; copy the token from {WEBSITE}/profile to ~/.cdsapirc")
        if "licence" in text.lower():
            return StudyError(f"accept the licence at {WEBSITE}/datasets/{self.dataset}?tab=download, then run again")
        if "cost limits" in text.lower() or "too large" in text.lower():
            remove(ticket)
            return TooLarge(text)
        if status >= 500 or status in (408, 429):
            return Transient(f"the CDS is out of service (HTTP {status})")
        known = ticket.exists()
        remove(ticket)
        if "temporarily limited" in text:
            return Transient("the CDS limits queued requests just now")
        if status in (403, 404) and known:
            return Transient("the request has expired at the CDS")
        return StudyError(f"the CDS refused the request ({text}); check variable and level against {self.dataset}")


def credentials() -> tuple[str, str]:
    try:
        url, key, _ = cdsapi.api.get_url_key_verify(None, None, None)
    except Exception:  # cdsapi raises the base class
        raise StudyError(
            f"no CDS key: put url and key in ~/.cdsapirc, or set CDSAPI_URL and CDSAPI_KEY (see {WEBSITE}/how-to-api). "
            "source: weatherbench needs no account"
        ) from None
    if not re.fullmatch(r"[\w-]+", key, re.ASCII):
        raise StudyError(
            f"the CDS key is of the retired UID:key kind, or malformed; copy the token from {WEBSITE}/profile"
        )
    return url, key


def download(piece: dict[str, Any], target: Path) -> None:
    dataset, request = build_request(piece)
    # Named without the day of a refresh, so that tomorrow's run finds today's ticket.
    folder = target.with_name(f".{digest(request)}.parts")
    retrieval = Retrieval(dataset, folder)
    folder.mkdir(parents=True, exist_ok=True)
    parts = retrieval.fetch(request)
    preliminary = False
    for part in parts:
        with opened(str(part)) as datasets:
            layout = find_layout(datasets, None, None, {})
            preliminary |= bool(layout.preliminary.any()) or "expver" in datasets[0].dims
            unmarked = "expver" not in datasets[0].variables
    # Daily statistics do not say whether they are final, so their age must.
    age = date.today() - date.fromisoformat(layout.times[[-1]].text()[0])
    if preliminary or (unmarked and age < ERA5_FINAL_AFTER):
        with atomically(preliminary_marker(target)) as scratch:
            scratch.write_text(date.today().isoformat())
    if len(parts) == 1:
        os.replace(parts[0], target)
    else:
        options = {
            "combine": "nested",
            "concat_dim": layout.time_dim,
            "data_vars": "minimal",
            "coords": "minimal",
        }
        whole = xr.open_mfdataset(parts, compat="override", **options)  # type: ignore[arg-type]
        with whole, atomically(target) as scratch, writing_netcdf(target):
            whole.drop_encoding().to_netcdf(scratch, engine="netcdf4", encoding={layout.variable: {"zlib": True}})
    remove(folder)
