"""Stations' names and positions."""

from unicodedata import normalize

import numpy as np
import pandas as pd

from etesian.config.fields import TableField
from etesian.data.notes import note
from etesian.errors import StudyError
from etesian.sources.tables.cells import parse_degrees
from etesian.sources.tables.sheet import Sheet, sheets_in

STATION_NAMES = ("station", "station id", "site", "stations id", "staid", "stn")
FULL_NAMES = ("name", "station name", "station_name", "staname", "stationsname", "nombre", "nom", "naam")
LAT_NAMES, LON_NAMES = ("lat", "latitude"), ("lon", "longitude", "long")


def _listed_in(sheet: Sheet, names: dict) -> pd.DataFrame:
    station, lat, lon = (
        sheet.column(*([names[key]] if names.get(key) else usual))
        for key, usual in (("station", (*STATION_NAMES, "id")), ("lat", LAT_NAMES), ("lon", LON_NAMES))
    )
    sheet.keep((sheet.text(station) != "") & sheet.text(lat).str.contains(r"\d"))
    table = pd.DataFrame(sheet.parse([lat, lon], parse_degrees), sheet.text(station).astype(str), ["lat", "lon"])
    return checked_positions(table, sheet.path)


def checked_positions(table: pd.DataFrame, origin: str) -> pd.DataFrame:
    """Of `lat` and `lon` by station."""
    table = table[~table.reset_index().duplicated().to_numpy()]
    if len(twice := table.index[table.index.duplicated()]):
        raise StudyError(f"{origin} gives station '{twice[0]}' two positions; keep one")
    if len(off := table.index[(table.lat.abs() > 90) | (table.lon.abs() > 360)]):
        raise StudyError(f"{origin} puts station '{off[0]}' off the globe; give lat and lon in degrees")
    return table


def _sites_sheet(path: str, field: TableField) -> Sheet:
    anchors = [field.site_columns["lat"]] if "lat" in field.site_columns else LAT_NAMES
    return sheets_in(path, anchors, field.encoding)[0]


def positions_in(names: pd.Index, sheets: list[Sheet], sites_path: str | None, field: TableField) -> pd.DataFrame:
    if sites_path:
        return _listed_in(_sites_sheet(sites_path, field), field.site_columns)
    if sheets and all(sheet.find(*LAT_NAMES) is not None for sheet in sheets) and list(names) != ["series"]:
        positions = pd.concat([_listed_in(sheet, {"station": field.station}) for sheet in sheets])
        return positions[~positions.index.duplicated()]
    return pd.DataFrame({"lat": np.nan, "lon": np.nan}, names)


def full_names(sites_path: str, field: TableField) -> dict[str, str]:
    """By each station's code, if the file of sites has a column of names."""
    sheet = _sites_sheet(sites_path, field)
    code = sheet.column(
        *([field.site_columns["station"]] if field.site_columns.get("station") else (*STATION_NAMES, "id"))
    )
    column = next((place for place, heading in enumerate(sheet.header) if _spelling(heading) in FULL_NAMES), None)
    return {} if column is None else dict(zip(sheet.text(code), sheet.text(column), strict=True))


def _spelling(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split()).rstrip(".")


def located(names: pd.Index, positions: pd.DataFrame, origin: str) -> pd.DataFrame:
    """The `station`, `lat` and `lon` behind each name. Letter case parts only names that lie apart."""
    positions = positions.sort_index()
    alike: dict[str, list[str]] = {}
    for name in positions.index:
        alike.setdefault(_spelling(name), []).append(name)
    stations = []
    for name in names:
        candidates = alike.get(_spelling(name), [])
        lie_apart = len(candidates) > 1 and len(positions.loc[candidates].drop_duplicates()) > 1
        if not candidates or (lie_apart and name not in candidates):
            raise StudyError(f"{origin} gives no position for station '{name}'; add its lat and lon")
        stations.append(name if lie_apart else candidates[0])
    if renamed := sorted((name, station) for name, station in zip(names, stations, strict=True) if name != station):
        note(
            "names that differ in letter case, spacing or a full stop are one station, as '{}' and '{}' are".format(
                *renamed[0]
            )
        )
    return positions.loc[stations].rename_axis("station").reset_index()
