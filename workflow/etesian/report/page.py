"""The report: one HTML file that opens offline."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from etesian.config.kinds import KINDS
from etesian.report.browser import browser
from etesian.report.methods_text import methods
from etesian.storage.result_files import read_csv, read_netcdf

TABLES = {
    "leaderboard.csv": "Classifications by held-out skill",
    "differences.csv": "Paired differences in skill",
    "table.csv": "Events in each pattern and region",
    "skill.csv": "Held-out skill",
    "sweep.csv": "Sizes that were tried",
    "change.csv": "Change in the event rate, from pattern frequency and within patterns",
    "ranking.csv": "Models by their error in pattern frequency",
    "bias.csv": "Bias, from circulation and within patterns",
    "errors.csv": "RMS errors",
    "veering.csv": "Correlation of the targets with the predictors, and their turn clockwise, in the test",
    "pairs.csv": "The joint map's patterns against those of the targets alone",
    "orderings.csv": "Orders of the matrix",
    "spells_by_year.csv": "Spells in each year",
    "stress.csv": "Stress of the map",
    "quality.csv": "Quality",
    "persistence.csv": "Persistence",
    "trends.csv": "Trends in frequency",
    "patterns.csv": "Patterns of the rarest peaks",
}
MAX_ROWS = 1000


@dataclass(frozen=True)
class Table:
    title: str
    link: str
    header: list[str]
    rows: list[list[tuple[str, Any]]]
    """Each cell as it is shown, and as it sorts."""
    hidden: int


def _cell(value: Any) -> tuple[str, Any]:
    if pd.isna(value):
        return "", ""
    return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}") if isinstance(value, float) else str(
        value
    ), value


def _table(title: str, path: Path, root: Path) -> Table:
    table = read_csv(path)
    rows = [[_cell(value) for value in row] for row in table.head(MAX_ROWS).itertuples(index=False)]
    return Table(title, path.relative_to(root).as_posix(), list(table.columns), rows, len(table) - len(rows))


def _tables(folder: Path, root: Path) -> list[Table]:
    return [_table(title, folder / file, root) for file, title in TABLES.items() if (folder / file).exists()]


def _figures(folder: Path, root: Path) -> list[dict[str, str]]:
    return [
        {
            "caption": entry["caption"],
            "boxes": entry["boxes"],
            "data": base64.b64encode((folder / f"{entry['name']}.png").read_bytes()).decode(),
            "link": (folder / entry["name"]).relative_to(root).as_posix(),
        }
        for entry in json.loads((folder / "figures.json").read_text())
    ]


def render(root: Path, nodes: dict[str, list[str]], sentences: list[str], title: str, synthetic: list[str]) -> str:
    linked = {link: read_netcdf(root / "links" / link / "maps.nc").attrs["patterns"] for link in nodes.get("links", [])}
    sections: list[dict[str, Any]] = [
        {
            "id": f"{kind}-{name}",
            "heading": f"{KINDS[kind].heading}: {name}",
            "figures": _figures(root / "figures" / kind / name, root),
            "tables": _tables(root / kind / name, root),
            "browser": browser(root, name, linked) if kind == "patterns" else None,
            "provenance": (root / kind / name / "provenance.json").read_text(),
        }
        for kind in sorted(KINDS, key=lambda kind: KINDS[kind].place_in_report)
        for name in nodes.get(kind, [])
    ]
    if "links" in nodes:
        board = {"id": "leaderboard", "heading": "Leaderboard", "tables": _tables(root, root)}
        sections.insert(
            0, board | {"figures": _figures(root / "figures/leaderboard", root), "provenance": "", "browser": None}
        )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    paragraph, references = methods(root, nodes)
    texts = {
        "title": title,
        "synthetic": synthetic,
        "findings": sentences,
        "methods": paragraph,
        "references": references,
    }
    return template.render(**texts, sections=sections)
