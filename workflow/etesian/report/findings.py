"""The study's answer, in plain sentences."""

import json
from pathlib import Path

from etesian.results import read_csv, read_netcdf


def _settings(folder: Path) -> dict:
    return json.loads((folder / "provenance.json").read_text())["settings"]


def _link(folder: Path) -> str:
    settings, table = _settings(folder), read_csv(folder / "table.csv").dropna(subset="lift_adjusted")
    if table.empty:
        return f"No {settings['events']} fall in the time that {settings['patterns']} covers."
    best = table[table.region == "all"].nlargest(1, "lift_adjusted").iloc[0]
    return (
        f"Pattern {best.pattern} of {settings['patterns']} brings {settings['events']} "
        f"{best.lift_adjusted:.1f} times as often as the season would."
    )


def findings(root: Path, nodes: dict[str, list[str]]) -> list[str]:
    sentences = [_link(root / "links" / name) for name in nodes.get("links", [])]
    for name in nodes.get("events", []):
        events = read_netcdf(root / "events" / name / "threshold.nc")
        sentences.append(f"{name} ({events.definition}) make up {events.event_rate:.2%} of the observed steps.")
    return sentences
