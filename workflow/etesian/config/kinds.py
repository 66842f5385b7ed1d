"""The kinds of nodes that are computed from fields."""

from typing import Any

from etesian.config.base import models_in
from etesian.config.cases import CasesNode
from etesian.config.comparisons import ComparisonsNode
from etesian.config.definitions import Kind, Need
from etesian.config.events import EventsNode
from etesian.config.features import FeaturesNode
from etesian.config.fields import FieldNode
from etesian.config.forecasts import ForecastsNode
from etesian.config.levels import LevelsNode
from etesian.config.links import LinksNode
from etesian.config.outlooks import OutlooksNode
from etesian.config.patterns import PatternsNode
from etesian.config.regions import RegionsNode


def _kind(settings: Any, files: str, **rest: Any) -> Kind:
    classes: list[Any] = list(models_in(settings))
    optional = dict.fromkeys(name for one in classes for name in f"{one.definition.files} {one.further_files}".split())
    return Kind(settings=settings, files=f"{files} provenance.json", optional_files=" ".join(optional), **rest)


KINDS = {
    "features": _kind(
        FeaturesNode,
        files="features.nc variance.csv",
        result="analysis.features.result:Features",
        figures="report.figures.features:features",
        heading="What was classified",
        place_in_report=7,
        need=Need(700, held=2500, each_thread=500, each_site=8, minutes_each_gb=5),
    ),
    "patterns": _kind(
        PatternsNode,
        files="patterns.nc labels.csv quality.csv persistence.csv transitions.csv monthly.csv yearly.csv trends.csv",
        result="analysis.patterns.result:Patterns",
        figures="report.figures.patterns:patterns",
        heading="Classifications",
        place_in_report=6,
        need=Need(900, held=2500, each_thread=200, minutes_each_gb=5),
    ),
    "events": _kind(
        EventsNode,
        files="threshold.nc monthly.csv seasonal.csv yearly.csv yearly.nc episodes.csv footprints.nc record.npz",
        result="analysis.events.result:Events",
        figures="report.figures.events:events",
        heading="The events",
        place_in_report=4,
        need=Need(600, held=300, each_thread=450, each_thread_on_series=1700, each_site=1),
    ),
    "regions": _kind(
        RegionsNode,
        files="regions.csv regions.nc",
        result="analysis.regions.result:Regions",
        figures="report.figures.regions:regions",
        heading="Groups of sites",
        place_in_report=1,
        need=Need(800, held=1200, each_thread=150, each_site=1),
    ),
    "links": _kind(
        LinksNode,
        files="table.csv maps.nc skill.csv folds.csv steps.csv separation.csv "
        "probabilities.csv reliability.csv chances.nc odds.nc episodes.csv impacts.csv onset.csv",
        result="analysis.links.result:Link",
        figures="report.figures.links:links",
        heading="Other classifications and events",
        place_in_report=0,
        need=Need(700, held=300, each_thread=300, each_site=6),
    ),
    "levels": _kind(
        LevelsNode,
        files="levels.csv levels.nc curves.csv peaks.csv",
        result="analysis.result:Result",
        figures="report.figures.levels:levels",
        heading="How rare",
        place_in_report=5,
        need=Need(600, each_thread=200, each_site=6),
    ),
    "comparisons": _kind(
        ComparisonsNode,
        files="classes.csv bias.csv ranking.csv legend.nc",
        result="analysis.result:Result",
        figures="report.figures.comparisons:comparisons",
        heading="Models against the reference",
        place_in_report=3,
        need=Need(900, held=1500, each_site=4, minutes_each_gb=5),
    ),
    "forecasts": _kind(
        ForecastsNode,
        files="forecast.nc steps.csv",
        result="analysis.result:Result",
        figures="report.figures.forecasts:forecasts",
        heading="Forecasts",
        place_in_report=2,
        need=Need(900, held=12_000, copies=25, minutes_each_gb=30),
    ),
    "cases": _kind(
        CasesNode,
        files="maps.nc",
        result="analysis.result:Result",
        figures="report.figures.cases:cases",
        heading="Cases and analogues",
        place_in_report=-1,
        need=Need(900, held=5000, each_thread=300, each_site=4, minutes_each_gb=5),
    ),
    "outlooks": _kind(
        OutlooksNode,
        files="starts.csv legend.nc",
        result="analysis.result:Result",
        figures="report.figures.outlooks:outlooks",
        heading="Outlooks",
        place_in_report=-2,
        need=Need(1200, held=600, each_thread=400, each_site=4, minutes_each_gb=2),
    ),
}
NODE_TYPES: dict[str, Any] = {"fields": FieldNode} | {name: kind.settings for name, kind in KINDS.items()}
FIGURES = {name: kind.figures for name, kind in KINDS.items()} | {
    "leaderboard": "report.figures.leaderboard:leaderboard"
}
