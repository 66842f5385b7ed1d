"""Which of ECMWF's open ensembles a field needs, and where they are kept: one file for each start."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from etesian.config.fields import OpenDataField
from etesian.errors import StudyError
from etesian.planning.identity import digest
from etesian.planning.places import DOWNLOADS
from etesian.planning.user_files import without_secrets

START_FILE = r"\d{8}T\d\d\.grib2"
_STAMP = "%Y%m%dT%H"
CONTROL_MOVED = datetime(2026, 5, 12, 6)
"""From cycle 50r1 on, the IFS's control run is the former high-resolution forecast, in another stream."""
SOONEST = timedelta(hours=4)
"""No ensemble is complete earlier after its start."""
LOOKS_BACK = timedelta(days=2)
LONGEST_HOURS = 360
PATIENCE = (15, 300)
"""Seconds to connect, and between the parts of a reply."""


def request_of(field: OpenDataField) -> dict[str, Any]:
    """All that decides a start's file. Any server has the same."""
    request = field.model_dump(mode="json", include={"model", "variable", "level", "area", "members"})
    return request | {"steps": field.steps}


def folder_of(field: OpenDataField) -> Path:
    return DOWNLOADS / "ecmwf" / f"{field.variable}-{digest(request_of(field))}"


def file_of(field: OpenDataField, start: datetime) -> Path:
    return folder_of(field) / f"{start:{_STAMP}}.grib2"


def start_of(file: Path) -> datetime:
    return datetime.strptime(file.stem, _STAMP)


def _starts_in(folder: Path, field: OpenDataField) -> list[Path]:
    files = sorted(file for file in folder.glob("*") if re.fullmatch(START_FILE, file.name))
    return [file for file in files if start_of(file).hour in field.hours_of_starts]


def fetched_starts(field: OpenDataField) -> list[Path]:
    """Those of the field's cycles that are at hand."""
    return _starts_in(folder_of(field), field)


def starts_before(field: OpenDataField, newest: Path) -> list[Path]:
    """Also those that were fetched with another `lead`, of which the longest stands in."""
    leads = (field.model_copy(update={"lead": f"{hours}h"}) for hours in range(3, LONGEST_HOURS + 1, 3))
    folders = [*dict.fromkeys(map(folder_of, leads)), folder_of(field)]
    by_name = {file.name: file for folder in folders for file in _starts_in(folder, field)}
    return [by_name[name] for name in sorted(by_name) if name < newest.name]


def starts_left_out(field: OpenDataField, used: list[Path]) -> list[Path]:
    """Earlier ones of its variable that were fetched with other settings."""
    folders, names = sorted(folder_of(field).parent.glob(f"{field.variable}-*")), {file.name for file in used}
    files = (file for folder in folders for file in _starts_in(folder, field))
    return list({file.name: file for file in files if file.name not in names and file.name < max(names)}.values())


def queries(request: dict[str, Any], start: datetime) -> list[dict[str, Any]]:
    """For ECMWF's client: the control run, and the perturbed members."""
    shared = {"date": start.date().isoformat(), "time": start.hour, "param": request["variable"]}
    shared |= {"levtype": "sfc"} if request["level"] is None else {"levtype": "pl", "levelist": int(request["level"])}
    has_moved = request["model"] == "ifs" and start >= CONTROL_MOVED
    control = {"stream": "oper", "type": "fc"} if has_moved else {"stream": "enfo", "type": "cf"}
    perturbed = {"stream": "enfo", "type": "pf", "number": list(range(1, request["members"]))}
    return [shared | control, *[shared | perturbed] * (request["members"] > 1)]


def client_for(server: str, model: str) -> Any:
    """By itself it has no timeout, and tries each request for 16 hours."""
    from ecmwf.opendata import Client

    # Few mirrors take several ranges at once.
    ranges = {"source_accept_ranges": True, "source_accept_multiple_ranges": False} if "://" in server else {}
    client = Client(server, {"ifs": "ifs", "aifs": "aifs-ens"}[model], maximum_retries=1, retry_after=0, **ranges)
    send = client.session.request
    client.session.request = lambda *arguments, **options: send(*arguments, **options | {"timeout": PATIENCE})
    return client


def _due(field: OpenDataField) -> list[datetime]:
    """The starts that could be the latest, newest first."""
    now = datetime.now(UTC).replace(tzinfo=None, minute=0, second=0, microsecond=0)
    hours = (now - timedelta(hours=back) for back in range(int(LOOKS_BACK.total_seconds()) // 3600))
    return [start for start in hours if start.hour in field.cycles and now - start >= SOONEST]


def _ask_for_latest(field: OpenDataField) -> datetime:
    """The newest start whose last step is there, for each kind of member."""
    import requests

    kept = fetched_starts(field)
    way_out = f"set date to {start_of(kept[-1]):%Y-%m-%dT%H}, which is at hand" if kept else "set another server"
    found: list[datetime] = []
    try:
        client = client_for(field.server, field.model)
        for cycle in field.cycles:
            newest = []
            for query in queries(request_of(field), _due(field)[0]):
                undated = {key: value for key, value in query.items() if key != "date"}
                try:
                    newest.append(client.latest(undated | {"time": cycle, "step": field.steps[-1]}))
                except ValueError as error:
                    if isinstance(error, requests.RequestException):
                        raise
                    break
            else:
                found.append(min(newest))
    except requests.RequestException as error:
        raise StudyError(
            f"{server_name(field.server)} cannot be asked for its latest start ({type(error).__name__}); "
            f"check the connection, or {way_out}"
        ) from None
    if not found:
        raise StudyError(f"{server_name(field.server)} has no whole ensemble of today or yesterday; wait, or {way_out}")
    return max(found)


def server_name(server: str) -> str:
    return without_secrets(server) if "://" in server else f"the server '{server}'"


class Latest:
    """Settles each field's start. Fields of one model get the same, even if a new one appears meanwhile."""

    def __init__(self, asks: bool, settled: dict[str, str] | None = None) -> None:
        """One that never `asks` takes what an earlier one has `settled`, or else the newest at hand."""
        self.asks, self.settled = asks, dict(settled or {})

    def start(self, field: OpenDataField) -> datetime:
        if field.date != "latest":
            return datetime.fromisoformat(field.date)
        key, kept = digest([field.server, field.model, field.cycles, field.steps[-1]]), fetched_starts(field)
        if key not in self.settled:
            at_hand, due = start_of(kept[-1]) if kept else None, _due(field)[0]
            start = _ask_for_latest(field) if self.asks and at_hand != due else at_hand or due
            self.settled[key] = start.isoformat()
        return datetime.fromisoformat(self.settled[key])
