"""An outlook on one page, to be sent on as it is."""

import base64
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.colors import to_hex

from etesian.config.figures import Figures
from etesian.report.figures.outlooks import chance_maps, chances_chart, patterns_chart, shown_patterns
from etesian.report.glyphs import mend_glyphs
from etesian.report.look import looking
from etesian.report.outlook_words import Latest, percent
from etesian.report.output.canvas import draw
from etesian.report.output.images import png
from etesian.report.style import Drawing, category_colours

DPI = 170
PAGE = {"width": "18.5cm", "font_size": 8, "dpi": DPI}
CHART_INCHES = 1.8
MOST_WEEKS, MOST_REGIONS, MOST_DESCRIBED = 4, 6, 6


def _picture(drawing: Drawing) -> dict[str, str]:
    mend_glyphs(drawing.figure)
    content = png(draw(drawing.figure, DPI).image, DPI)
    return {"caption": drawing.caption, "data": base64.b64encode(content).decode()}


def _weeks(latest: Latest) -> dict[str, Any] | None:
    if (table := latest.table("weeks")) is None or table.empty:
        return None
    table = table[table.week <= MOST_WEEKS].dropna(subset="probability")
    riskiest = table[table.region != "all"].groupby("region").probability.max().nlargest(MOST_REGIONS).index
    rows = {
        "all sites" if region == "all" else f"region {region}": [
            f"{percent(row.probability)} (usual {percent(row.climatology)})" for row in own.itertuples()
        ]
        for region, own in table[table.region.isin(["all", *riskiest])].groupby("region", sort=False)
    }
    overall = table[table.region == "all"]
    if latest.has_sites:
        rows["anywhere"] = list(map(percent, overall.anywhere))
    return {"headings": [f"from {latest.day(time)}" for time in overall.time], "rows": rows}


def _patterns(latest: Latest) -> list[tuple[str, str, str]]:
    """The colour, name and weather of the likeliest."""
    if latest.shares is None:
        return []
    numbers = shown_patterns(latest)
    likeliest = latest.shares[numbers].mean().loc[lambda share: share > 0].nlargest(MOST_DESCRIBED).index
    return [
        (to_hex(colour), latest.names[number - 1], latest.weather[number - 1])
        for number, colour in zip(numbers, category_colours(len(numbers)), strict=True)
        if number in likeliest and latest.weather[number - 1]
    ]


def bulletin(folder: Path, title: str, is_synthetic: bool, figures: Figures) -> str:
    latest = Latest(folder)
    with looking(figures.model_copy(update=PAGE)):
        drawn = [
            *chances_chart(latest, CHART_INCHES),
            *chance_maps(latest, CHART_INCHES),
            *patterns_chart(latest, CHART_INCHES),
        ]
        pictures = {drawing.name: _picture(drawing) for drawing in drawn}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).render(
        title=title,
        latest=latest,
        is_synthetic=is_synthetic or latest.legend.attrs["synthetic"],
        pictures=pictures,
        weeks=_weeks(latest),
        patterns=_patterns(latest),
        version=version("etesian"),
    )
