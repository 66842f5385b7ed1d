"""The report: one HTML file that works alone, offline and on paper."""

import json
import logging
from pathlib import Path
from typing import NamedTuple

import jinja2

from etesian.report.gallery import Gallery
from etesian.report.lookup import lookup_data
from etesian.report.methods_text import methods
from etesian.report.outline import Lookup, Outline, Part, Picture, Section
from etesian.report.study import Study
from etesian.report.tables import packed

log = logging.getLogger(__name__)
MOST_BYTES = 9_800_000


class Thrift(NamedTuple):
    pixels: int
    """The most across a figure, and 0 for no figure."""
    aside_pixels: int
    """To which folded figures shrink, as many as need be."""
    rows: int
    cells: int
    """Of each set of maps that the page draws."""
    classifications: int


THRIFTS = [
    Thrift(4000, 800, 2000, 50_000, 40),
    Thrift(4000, 800, 1000, 25_000, 20),
    Thrift(900, 500, 300, 10_000, 10),
    Thrift(900, 0, 60, 10_000, 2),
]
"""They are tried in turn until the page fits."""


def _beside_answer(sections: list[Section]) -> Part | None:
    """The map of the pattern that the answer speaks of, or else the first figure."""
    first = next((part for part in sections[0].parts if isinstance(part, Lookup | Picture)), None)
    if isinstance(first, Lookup):
        return Lookup("answer", first.classification, first.pattern) if first.what == "pattern" else None
    if first:
        sections[0].parts.remove(first)
    return first


def _render(study: Study, findings: list[str], title: str, synthetic: list[str], thrift: Thrift) -> str:
    outline, here, gallery = Outline(study, thrift.rows), Path(__file__), Gallery(thrift.pixels, thrift.aside_pixels)
    sections = outline.sections()
    data = lookup_data(study, outline.classifications[: thrift.classifications], thrift.cells)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.globals |= {
        "kind_of": lambda part: type(part).__name__,
        "image": gallery.placeholder,
        "path_of": lambda picture: picture.path.relative_to(study.root).as_posix(),
    }
    html, style, script = (here.with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".html", ".css", ".js"))
    page = environment.from_string(html).render(
        title=title,
        synthetic=synthetic,
        findings=findings,
        beside=_beside_answer(sections),
        sections=sections,
        methods=methods(study),
        thrift=thrift,
        folder=study.root.name,
        data=packed(json.dumps(data, separators=(",", ":"), allow_nan=False).encode()),
        style=style,
        script=script,
    )
    return gallery.filled(page, MOST_BYTES)


def render(study: Study, findings: list[str], title: str, synthetic: list[str]) -> str:
    for thrift in THRIFTS:
        page = _render(study, findings, title, synthetic, thrift)
        if len(page.encode()) <= MOST_BYTES:
            return page
    log.warning(f"the report takes {len(page.encode()) / 1e6:.0f} MB even in short; split the study to make it smaller")
    return page
