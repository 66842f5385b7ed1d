"""An outlook in plain sentences."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from etesian.data.labelled import off_sites
from etesian.data.times import DAY
from etesian.methods.statistics.verdicts import Verdict
from etesian.report.descriptions import descriptions
from etesian.report.study import Node
from etesian.report.style import MONTHS
from etesian.report.wording import counted, moment

WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
NOTABLE_CHANGE, NOTABLE_UNUSUAL = 0.01, 0.1


def percent(chance: float) -> str:
    return "under 1%" if chance < 0.005 else "over 99%" if chance > 0.995 else f"{chance:.0%}"


def lead_in_words(hours: float) -> str:
    return f"{hours:g} h" if hours < 48 else f"{hours / 24:.3g} days"


class Latest:
    """An outlook's newest start."""

    def __init__(self, folder: Path) -> None:
        self.node = Node(folder.parent, "", folder.name)
        self.legend, self.row = self.node.maps("legend"), self.node.table("starts").iloc[-1]
        self.names: list[str] = self.legend["name"].values.tolist() if "name" in self.legend else []

    def table(self, stem: str) -> pd.DataFrame | None:
        return self.node.last_rows(stem, "start", self.row.start) if self.node.has(f"{stem}.csv") else None

    @cached_property
    def events(self) -> pd.DataFrame | None:
        table = self.table("events")
        return None if table is None or table.probability.isna().all() else table

    @cached_property
    def shares(self) -> pd.DataFrame | None:
        """Times × patterns."""
        table = self.table("patterns")
        return None if table is None else table.pivot(index="time", columns="pattern", values="probability")

    @cached_property
    def weather(self) -> list[str]:
        places = off_sites(self.node.maps("sites")["probability"]).sites if self.node.has("sites.nc") else None
        return descriptions(self.legend, len(self.names), places)

    def day(self, time: str) -> str:
        has_weekdays = self.legend.attrs["calendar"] == "standard"
        weekday = f"{WEEKDAYS[pd.Timestamp(time).weekday()]} " if has_weekdays else ""
        hour = f", {time[11:13]} UTC" if self.legend.attrs["step"] < DAY else ""
        return f"{weekday}{int(time[8:10])} {MONTHS[int(time[5:7]) - 1]}{hour}"

    @property
    def start(self) -> str:
        return f"{moment(f'{self.row.start}T00:00')} UTC"

    def risk(self) -> str:
        if self.events is None:
            return self.leading()
        rows = self.events[self.events.region == "all"]
        peak, where = rows.loc[rows.probability.idxmax()], " at a typical site" * self.has_sites
        text = f"The chance of an event ({self.legend.attrs['events']}){where}"
        if not (rows.probability > rows.climatology).any():
            stays = "stays below" if (rows.probability < rows.climatology).all() else "stays at or below"
            return (
                f"{text} {stays} the usual throughout: at most {percent(peak.probability)}, against "
                f"{percent(peak.climatology)}."
            )
        return (
            f"{text} peaks at {percent(peak.probability)} on {self.day(peak.time)}, against the usual "
            f"{percent(peak.climatology)}."
        )

    @cached_property
    def has_sites(self) -> bool:
        return len(off_sites(self.node.maps("sites")["probability"]).sites) > 1

    def leading(self) -> str:
        """The likeliest pattern at the peak of the risk, or else in all."""
        if self.shares is None:
            return ""
        shares, when = self.shares.mean(), "Over all leads"
        if self.events is not None:
            rows = self.events[self.events.region == "all"]
            shares, when = self.shares.loc[rows.time[rows.probability.idxmax()]], "Then"
        weather = self.weather[number := int(shares.to_numpy().argmax())]
        who = f"{shares.max():.0%} of the members have" if self.row.members > 1 else "the only member has"
        mostly = " most often" * bool(self.row.members == 1 and self.events is None)
        return f"{when} {who} pattern {self.names[number]}{mostly}" + (f": {weather}." if weather else ".")

    def change(self) -> str:
        if not self.node.has("changes.csv"):
            return "There is no earlier start to compare with." if self.events is not None else ""
        table = self.node.table("changes").dropna(subset="change")
        if table.empty:
            return "The start before shares no step with this one."
        since = f"Since the start of {moment(f'{table.previous.iloc[0]}T00:00')} UTC"
        if table.change.abs().max() < NOTABLE_CHANGE:
            return f"{since}, no chance has moved by as much as one point."
        row = table.loc[table.change.abs().idxmax()]
        where = "" if row.region == "all" else f" in region {row.region}"
        verb = "rose" if row.change > 0 else "fell"
        return (
            f"{since}, the largest change is on {self.day(row.time)}{where}, where the chance {verb} from "
            f"{percent(row.before)} to {percent(row.probability)}."
        )

    def cautions(self) -> list[str]:
        found: list[str] = json.loads(self.legend.attrs.get("cautions", "[]"))
        if later := int(self.legend.attrs["later_starts"]):
            found.append(
                f"This is not the newest forecast: {counted(later, 'later start')} had no values within the "
                "training's season."
            )
        if self.row.unusual > NOTABLE_UNUSUAL:
            found.append(
                f"{self.row.unusual:.0%} of the members' maps are unlike anything in training, so these "
                "chances are less sure."
            )
        if self.row.members == 1:
            found.append("The forecast has a single member, so these chances leave out how unsure it is.")
        if self.row.fewest_members < self.row.members:
            found.append(f"Some leads have only {counted(self.row.fewest_members, 'member')}.")
        return found

    def skill(self) -> str:
        if not self.node.has("horizon.csv"):
            return ""
        horizon = self.node.table("horizon").query("region == 'all'").set_index("against")
        scores = self.node.table("scores").query("region == 'all'")
        reach, text = horizon.loc["climatology"], f"Over {counted(scores.starts.max(), 'start')}"
        if reach.verdict != Verdict.ABOVE_NOISE:
            return f"{text}, " + (
                "there are too few events to judge the skill."
                if reach.verdict == Verdict.TOO_FEW
                else "no lead is shown to beat climatology."
            )
        first = scores[scores.lead == reach.first_lead].iloc[0]
        text += (
            f", the Brier skill at a lead of {lead_in_words(first.lead)} is {first.brier_skill:.2f} (95% interval "
            f"{first.skill_low:.2f} to {first.skill_high:.2f}). It beats climatology up to "
            f"{lead_in_words(reach.last_lead)}"
        )
        text += ", its last lead" * bool(np.isnan(reach.ends))
        if (over := horizon.loc["persistence"]).verdict == Verdict.ABOVE_NOISE:
            return (
                f"{text}, and persistence at "
                f"{' to '.join(dict.fromkeys(map(lead_in_words, (over.first_lead, over.last_lead))))}."
            )
        return f"{text}, and is not shown to beat persistence."


def outlook_findings(node: Node) -> list[str]:
    latest = Latest(node.folder)
    if skill := latest.skill():
        return [f"Outlook ‘{node.name}’: {skill}"]
    return [" ".join([f"Outlook ‘{node.name}’ from {latest.start}: {latest.risk()}", *latest.cautions()])]
