"""The report's order: what the weather looks like, where and when, how sure, and then all else."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from etesian.config.kinds import KINDS
from etesian.report.findings import leading_pattern, link_summary
from etesian.report.study import Node, Study
from etesian.report.tables import Table, tables_of


@dataclass(frozen=True)
class Picture:
    caption: str
    path: Path
    """Without a suffix."""
    inches: float


@dataclass(frozen=True)
class Lookup:
    """Drawn by the page's script."""

    what: str
    classification: str = ""
    pattern: int = 1


@dataclass(frozen=True)
class Provenance:
    text: str


@dataclass(frozen=True)
class Section:
    """At the top it has a heading, and within another it folds away."""

    title: str
    parts: list[Part]
    anchors: list[str] = field(default_factory=list)
    is_aside: bool = False
    """On paper it stays as the reader left it."""


type Part = Picture | Table | Lookup | Provenance | Section | str


def anchor(node: Node) -> str:
    return f"{node.kind}-{node.name}"


class Shelf:
    """A node's figures and tables, each of which is taken once."""

    def __init__(self, study: Study, node: Node, most_rows: int) -> None:
        folder = study.root / "figures" / (node.kind or "leaderboard") / node.name
        listed = json.loads((folder / "figures.json").read_text()) if folder.exists() else []
        self.node = node
        self.pictures = {
            entry["name"]: Picture(entry["caption"], folder / entry["name"], entry["inches"]) for entry in listed
        }
        self.tables = tables_of(study, node, most_rows)

    def take(self, *names: str) -> list[Part]:
        """Tables are named with `.csv`."""
        taken = (
            self.tables.pop(name[:-4], None) if name.endswith(".csv") else self.pictures.pop(name, None)
            for name in names
        )
        return [part for part in taken if part]

    def first(self, pictures: int, tables: int = 0) -> list[Part]:
        return self.take(*list(self.pictures)[:pictures], *(f"{stem}.csv" for stem in list(self.tables)[:tables]))

    def rest(self) -> list[Part]:
        return self.first(len(self.pictures), len(self.tables)) + (
            [Provenance(self.node.provenance)] if self.node.kind else []
        )


class Outline:
    def __init__(self, study: Study, most_rows: int) -> None:
        self.study, self.top = study, Shelf(study, study.top, most_rows)
        self.waiting = {node: Shelf(study, node, most_rows) for kind in KINDS for node in study.all(kind)}
        self.classifications: list[Node] = []
        """In the order in which they are shown."""

    def _folded(self, node: Node, title: str) -> list[Part]:
        """What is left of a node."""
        return [Section(title, self.waiting.pop(node).rest(), [anchor(node)])] if node in self.waiting else []

    def _weather(self, patterns: Node, number: int) -> list[Part]:
        if patterns not in self.waiting:
            return []
        self.classifications.append(patterns)
        shown = [Lookup("pattern", patterns.name, number), *self.waiting[patterns].first(1, 1)]
        return shown + self._folded(patterns, f"More maps of ‘{patterns.name}’, and how its patterns behave")

    def _main_link(self, link: Node) -> list[Section]:
        shelf, patterns, events = self.waiting[link], self.study.patterns_of(link), self.study.events_of(link)
        assert patterns
        where = [*shelf.take("rates", "calendar", "timeline", "spell-patterns"), Lookup("date"), Lookup("station")]
        if regions := link.settings["regions"]:
            where += self._folded(self.study.node("regions", regions), f"The regions ‘{regions}’")
        onset = [name for name in shelf.pictures if name.startswith("onset-")]
        worst = [*self.waiting[events].take("footprints", "episodes"), *shelf.take("episodes.csv", "impacts", *onset)]
        self.waiting[events].take("episodes.csv")  # the link's has their patterns too
        if not events.has("spells.csv"):
            where += self._folded(events, f"The events ‘{events.name}’: thresholds and seasons")
        sure = shelf.take("lifts", "table.csv", "lift-maps", "strata", "strata.csv", "without.csv")
        if len(self.study.all("links")) > 1:
            sure += self.top.take(f"skill-{events.name}", "leaderboard.csv")
        sure += self._folded(link, "Reliability, skill by region, change and impacts")
        ranking = [name for name in self.top.tables if name != "fields"]
        sure.append(
            Section(
                "Skill, and the share of events that the patterns hold",
                self.top.take(*self.top.pictures, *(f"{stem}.csv" for stem in ranking)),
            )
        )
        return [
            Section("What that weather looks like", self._weather(patterns, leading_pattern(link)), ["weather"]),
            Section("Where and when", where, ["where"]),
            Section("The worst episodes", worst, ["episodes"]),
            Section("How sure that is", sure, ["sure"]),
        ]

    def _other_link(self, link: Node) -> Section:
        patterns, shelf = self.study.patterns_of(link), self.waiting.pop(link)
        assert patterns
        parts = [
            link_summary(self.study, link),
            *self._weather(patterns, leading_pattern(link)),
            *shelf.take("lifts", "table.csv"),
            *shelf.rest(),
        ]
        return Section(f"‘{link.settings['events']}’ by ‘{patterns.name}’", parts, [anchor(link)], is_aside=True)

    def _opened(self, node: Node) -> list[Part]:
        if node.kind == "patterns":
            return self._weather(node, int(node.maps("patterns").frequency.values.argmax()) + 1)
        shelf = self.waiting[node]
        if node.kind == "cases":
            return shelf.first(3, 3) + self._folded(node, f"More on ‘{node.name}’")
        if node.kind == "outlooks":
            shown = shelf.take("skill", "horizon.csv", "reliability") or shelf.take("chances", "patterns")
            page = f"The latest start is on one page in outlooks/{node.name}/outlook.html."
            return [*shown, page, *self._folded(node, f"More on ‘{node.name}’")]
        shown = shelf.take("spells", "spells.csv", "spells_by_year.csv") or shelf.first(2, node.kind != "events")
        return shown + shelf.take("footprints", "episodes.csv") + self._folded(node, f"More on ‘{node.name}’")

    def _change(self, node: Node) -> list[Part]:
        shown = self.waiting[node].take("change", "agreement.csv", "frequencies", "models", "ranking.csv")
        return shown + self._folded(node, f"Each run of ‘{node.name}’")

    def _of_kind(self, kind: str, opens_first: bool) -> Section:
        nodes = [
            node
            for node in (self.study.ranked_events if kind == "events" else self.study.all(kind))
            if node in self.waiting
        ]
        parts = self._opened(nodes.pop(0)) if nodes and opens_first else []
        for node in nodes:
            if kind == "patterns":
                parts.append(Section(f"‘{node.name}’", self._opened(node), is_aside=True))
            else:
                parts.append(Section(f"‘{node.name}’", self.waiting.pop(node).rest(), [anchor(node)], is_aside=True))
        return Section(KINDS[kind].heading, parts, [kind])

    def sections(self) -> list[Section]:
        links = [link for rivals in self.study.ranked_links for link in rivals]
        change = Section(
            "How it changes", [part for node in self.study.scenarios for part in self._change(node)], ["change"]
        )
        alike = self.top.take("agreement.csv", "overlaps.csv")
        main = self._main_link(links[0]) if links else []
        others: list[Part] = [self._other_link(link) for link in links[1:]]
        kinds = sorted((kind for kind in KINDS if kind != "links"), key=lambda kind: KINDS[kind].place_in_report)
        rest = [self._of_kind(kind, kind != "features" and not (links and kind == "patterns")) for kind in kinds]
        # Without a link the patterns lead; with one, the other links come before the other patterns.
        outlooks, cases, *results, patterns, features = rest
        ordered = (
            [outlooks, change, cases, *main, *results, Section(KINDS["links"].heading, others, ["links"]), patterns]
            if links
            else [outlooks, change, cases, patterns, *results]
        )
        patterns.parts.extend([Section("How far the classifications agree", alike)] * bool(alike))
        sections = [section for section in [*ordered, features] if section.parts]
        if not links:
            sections.insert(1, Section("Look up", [Lookup("date"), Lookup("station")], ["look-up"]))
        return [*sections, Section("The data", self.top.take("fields.csv"), ["data"])]
