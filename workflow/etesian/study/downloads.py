"""Which pieces a field needs from outside, and where they are kept.

A piece is named by what it holds and by nothing else. One that exists is a plain input that no rule
owns, so neither a change of code nor a forced rerun fetches it again.
"""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from etesian.errors import StudyError
from etesian.study.fields import BaseField, Era5Field, FilesField, GriddedField, is_url, is_zarr_url
from etesian.study.identity import digest
from etesian.study.places import DOWNLOADS

ERA5_DELAY = timedelta(days=6)
ERA5_FINAL_AFTER = timedelta(days=92)
RETRY_PRELIMINARY_AFTER = timedelta(days=7)
PIECE = re.compile(r"(?P<year>\d{4})_(?P<months>[\d-]+)(?:d(?P<days>\d+))?(?:_(?P<revised>\d{8}))?\.nc")
_OVER_THE_PAST_HOUR = re.compile(
    r"radiation|precipitation$|snowfall$|runoff|evaporation$|heat_flux|since_previous_post_processing"
)


@dataclass(frozen=True)
class Download:
    path: Path
    service: str
    request: dict[str, Any]


def covers_past_hour(variable: str) -> bool:
    """Whether ERA5 stamps this variable at the end of the hour that it describes."""
    return bool(_OVER_THE_PAST_HOUR.search(variable))


def uses_daily_statistics(field: BaseField) -> bool:
    """Whether the CDS reduces to days for us, which cuts the transfer 24 times."""
    return (
        isinstance(field, Era5Field)
        and field.daily is not None
        and field.hours is None
        and not field.circular
        and (field.daily != "sum" or covers_past_hour(field.variable))
    )


def downloads_for(field: BaseField, today: date, planned: Sequence[Download] = ()) -> list[Download]:
    """Pieces that are `planned` for other fields count as at hand."""
    if isinstance(field, Era5Field):
        return _era5(field, today, planned)
    if not isinstance(field, FilesField):
        return []
    if is_zarr_url(field.path[0]):
        request = {"url": field.path[0], "select": field.select, **_subset(field)}
        return _monthly_pieces("zarr", request, _days_needed(field), today, planned)
    urls = [
        url.replace("{year}", str(year))
        for url in filter(is_url, field.path)
        for year in ((field.years or []) if "{year}" in url else [0])
    ]
    return [Download(DOWNLOADS / "web" / f"{digest(url)}-{_file_name(url)}", "web", {"url": url}) for url in urls]


def _file_name(url: str) -> str:
    return re.sub(r"[^\w.-]", "_", url.split("?")[0].rsplit("/", 1)[-1])[-60:]


def _subset(field: GriddedField) -> dict[str, Any]:
    area = field.area.model_dump() if field.area else None
    return {"variable": field.variable, "level": field.level, "area": area, "hours": field.hours}


def _era5(field: Era5Field, today: date, planned: Sequence[Download]) -> list[Download]:
    latest = today - ERA5_DELAY
    needed = _days_needed(field)
    if min(field.end, f"{field.end[:7]}-{_month_length(field.end):02}") > latest.isoformat():
        raise StudyError(f"end is {field.end}, but ERA5 reaches only to about {latest}; set an earlier end")
    if (latest.year, latest.month) in needed and latest.day < _month_length(latest.isoformat()):
        needed[latest.year, latest.month] = min(latest.day, int(field.end[8:]) + 1)
    request = {**_subset(field), "daily": field.daily if uses_daily_statistics(field) else None}
    return _monthly_pieces("cds", request, needed, today, planned)


def _month_length(day: str) -> int:
    return calendar.monthrange(int(day[:4]), int(day[5:7]))[1]


def _days_needed(field: GriddedField) -> dict[tuple[int, int], int | None]:
    """Each month that is needed, with None for all of it or the number of its first days."""
    needed: dict[tuple[int, int], int | None] = dict.fromkeys(field.calendar_months())
    if not needed:
        raise StudyError(f"months {field.months} do not occur between {field.start} and {field.end}")
    if covers_past_hour(field.variable) and not uses_daily_statistics(field):
        # The last hour of a month is stamped 00:00 on the first of the next.
        for year, month in list(needed):
            needed.setdefault((year + month // 12, month % 12 + 1), 1)
    return needed


def preliminary_marker(piece: Path) -> Path:
    """Holds the day on which a piece was found to contain ERA5T data."""
    return piece.with_suffix(".preliminary")


def _is_outdated(piece: Path, year: int, last_month: int, today: date) -> bool:
    marker = preliminary_marker(piece)
    if not marker.exists():
        return False
    final = date(year, last_month, calendar.monthrange(year, last_month)[1]) + ERA5_FINAL_AFTER
    return today >= max(final, date.fromisoformat(marker.read_text()) + RETRY_PRELIMINARY_AFTER)


def _monthly_pieces(
    service: str,
    request: dict[str, Any],
    needed: dict[tuple[int, int], int | None],
    today: date,
    planned: Sequence[Download],
) -> list[Download]:
    """Cover the needed months with the pieces at hand, and the rest with one new piece for each year."""
    folder = DOWNLOADS / service / f"{_file_name(request['variable'])}-{digest(request)}"
    pieces, missing, revised = [], dict(needed), set()

    def add(name: str, year: int, months: list[int], days: int | None) -> None:
        pieces.append(Download(folder / name, service, {**request, "year": year, "months": months, "days": days}))

    at_hand = {*folder.glob("*.nc"), *(piece.path for piece in planned if piece.path.parent == folder)}
    found = [match for path in at_hand if (match := PIECE.fullmatch(path.name))]
    # The shortest piece that serves, so that a later, longer one changes no field that is stored.
    for match in sorted(found, key=lambda m: (int(m["days"] or 99), -int(m["revised"] or 0), m[0])):
        year, months = int(match["year"]), [int(month) for month in match["months"].split("-")]
        days = int(match["days"]) if match["days"] else None
        serves = [(year, m) for m in months if (year, m) in missing and (days or 99) >= (missing[year, m] or 99)]
        if serves and _is_outdated(folder / match[0], year, months[-1], today):
            revised.add(year)
        elif serves:
            add(match[0], year, months, days)
            missing = {month: length for month, length in missing.items() if month not in serves}
    groups: dict[tuple[int, int | None], list[int]] = {}
    for (year, month), days in sorted(missing.items()):
        groups.setdefault((year, days), []).append(month)
    for (year, days), months in groups.items():
        name = f"{year}_{'-'.join(f'{month:02}' for month in months)}{f'd{days}' if days else ''}"
        add(name + (f"_{today:%Y%m%d}" if year in revised else "") + ".nc", year, months, days)
    return sorted(pieces, key=lambda piece: piece.path)
