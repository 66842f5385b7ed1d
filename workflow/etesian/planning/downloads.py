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
from typing import Any, NamedTuple

from etesian.config.base import seconds, widened
from etesian.config.era5 import has_daily_statistic, past_hours
from etesian.config.fields import BaseField, Era5Field, FilesField, GriddedField, is_url, is_zarr_url
from etesian.errors import StudyError
from etesian.planning.identity import digest
from etesian.planning.places import DOWNLOADS

ERA5_DELAY = timedelta(days=6)
ERA5_FINAL_AFTER = timedelta(days=92)
RETRY_PRELIMINARY_AFTER = timedelta(days=7)
CLOSED_AFTER = timedelta(days=366)
"""A Zarr store whose data end so long before the day on which it is read is not asked again each day."""
PIECE = re.compile(r"(?P<year>\d{4})_(?P<months>[\d-]+)(?:d(?P<days>\d+))?(?:_(?P<revised>\d{8,16}))?\.nc")


@dataclass(frozen=True)
class Download:
    path: Path
    service: str
    request: dict[str, Any]


def _hours_back(field: GriddedField) -> int | None:
    """How many hours before its stamp a step begins; None where only the data can tell."""
    if field.stamp in ("middle", "end") or field.accumulated in ("since-midnight", "since-start"):
        return None
    if field.stamp or field.accumulated is False or field.kind == "instant":
        return 0
    if field.accumulated:
        hours, rest = divmod(seconds(field.accumulated), 3600)
        return None if rest or hours >= 24 else hours
    return past_hours(field.variable)


def _stamp_hours(field: GriddedField) -> list[int] | None:
    """The stamps of the steps that begin in the field's hours."""
    back = _hours_back(field)
    return None if back is None or not field.hours else sorted((hour + back) % 24 for hour in field.hours)


def uses_daily_statistics(field: BaseField) -> bool:
    """Whether the CDS reduces to days for us, which cuts the transfer 24 times."""
    return (
        isinstance(field, Era5Field)
        and field.daily is not None
        and field.hours is None
        and not field.circular
        and has_daily_statistic(field.variable, field.daily)
    )


def downloads_for(field: BaseField, today: date, planned: Sequence[Download] = ()) -> list[Download]:
    """Pieces that are `planned` for other fields count as at hand."""
    if isinstance(field, Era5Field):
        return _era5(field, today, planned)
    if not isinstance(field, FilesField):
        return []
    if is_zarr_url(field.path[0]):
        request = {"url": field.path[0], "select": field.select, **_subset(field)}
        return _monthly_pieces("zarr", request, _days_needed(field), today, planned, str(field.end))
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
    return {"variable": field.variable, "level": field.level, "area": area, "hours": _stamp_hours(field)}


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
    if field.total and field.months:
        wider = field.model_copy(update={"months": widened(tuple(field.months), seconds(field.total))})
        needed = dict.fromkeys(wider.calendar_months())
    if _hours_back(field) != 0 and not uses_daily_statistics(field):
        # The last hour of a month is stamped 00:00 on the first of the next.
        for year, month in list(needed):
            needed.setdefault((year + month // 12, month % 12 + 1), 1)
    return needed


def preliminary_marker(piece: Path) -> Path:
    """Beside a piece that is not final. For ERA5T it holds the day of the download, and else an `Unfinished`."""
    return piece.with_suffix(".preliminary")


class Unfinished(NamedTuple):
    """Of a piece whose Zarr store ended within it. All are ISO dates."""

    fetched: str
    lacks: str
    """The first day that the store did not have whole."""
    asked: str
    """The end of the field that it was fetched for."""

    def serves(self, year: int, month: int, end: str, today: date) -> bool:
        """Whether asking the store again would bring nothing that a field with this end needs."""
        if f"{year:04}-{month:02}" < self.lacks[:7] or end < self.lacks:
            return True
        is_closed = self.lacks < (date.fromisoformat(self.fetched) - CLOSED_AFTER).isoformat()
        return end <= self.asked and (is_closed or today.isoformat() <= self.fetched)


def _outdated_months(piece: Path, year: int, months: list[int], today: date, end: str | None) -> list[int]:
    marker = preliminary_marker(piece)
    if not marker.exists():
        return []
    if end:
        unfinished = Unfinished(*marker.read_text().split())
        return [month for month in months if not unfinished.serves(year, month, end, today)]
    final = date(year, months[-1], calendar.monthrange(year, months[-1])[1]) + ERA5_FINAL_AFTER
    return months if today >= max(final, date.fromisoformat(marker.read_text()) + RETRY_PRELIMINARY_AFTER) else []


def _monthly_pieces(
    service: str,
    request: dict[str, Any],
    needed: dict[tuple[int, int], int | None],
    today: date,
    planned: Sequence[Download],
    end: str | None = None,
) -> list[Download]:
    """Cover the needed months with the pieces at hand, and the rest with one new piece for each year.

    `end` is the field's, where the source can end before it.
    """
    folder = DOWNLOADS / service / f"{_file_name(request['variable'])}-{digest(request)}"
    pieces, missing = [], dict(needed)
    revised: set[tuple[int, int]] = set()

    def add(name: str, year: int, months: list[int], days: int | None) -> None:
        period = {"year": year, "months": months, "days": days} | ({"end": end} if end else {})
        pieces.append(Download(folder / name, service, request | period))

    at_hand = {*folder.glob("*.nc"), *(piece.path for piece in planned if piece.path.parent == folder)}
    found = [match for path in at_hand if (match := PIECE.fullmatch(path.name))]
    # The shortest piece that serves, so that a later, longer one changes no field that is stored.
    for match in sorted(found, key=lambda m: (int(m["days"] or 99), -int(m["revised"] or 0), m[0])):
        year, months = int(match["year"]), [int(month) for month in match["months"].split("-")]
        days = int(match["days"]) if match["days"] else None
        serves = [(year, m) for m in months if (year, m) in missing and (days or 99) >= (missing[year, m] or 99)]
        outdated = _outdated_months(folder / match[0], year, months, today, end) if serves else []
        revised |= {(year, month) for month in outdated}
        if serves := [month for month in serves if month[1] not in outdated]:
            add(match[0], year, months, days)
            missing = {month: length for month, length in missing.items() if month not in serves}
    groups: dict[tuple[int, int | None], list[int]] = {}
    for (year, month), days in sorted(missing.items()):
        groups.setdefault((year, days), []).append(month)
    for (year, days), months in groups.items():
        name = f"{year}_{'-'.join(f'{month:02}' for month in months)}{f'd{days}' if days else ''}"
        is_revised = any((year, month) in revised for month in months)
        add(name + is_revised * f"_{today:%Y%m%d}{(end or '').replace('-', '')}" + ".nc", year, months, days)
    return sorted(pieces, key=lambda piece: piece.path)
