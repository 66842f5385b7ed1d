"""The study's answer, in plain sentences."""

import numpy as np
import pandas as pd

from etesian.data.times import months_text
from etesian.methods.statistics.verdicts import Verdict
from etesian.report.climate_words import case_findings, evidence_for_k, scenario_findings
from etesian.report.maps.background import degrees
from etesian.report.outlook_words import outlook_findings
from etesian.report.study import Node, Study
from etesian.report.style import MONTHS
from etesian.report.wording import FORECASTS, counted, listed, moment, quantities

MOST_NAMED = 4
REACHING = {
    "peak": "‘{}’ reach",
    "excess": "‘{}’ depart from the day's threshold by",
    "duration": "a spell of ‘{}’ lasts",
    "deficit": "the deficit of a spell of ‘{}’ reaches",
}


def _overall(link: Node) -> pd.DataFrame:
    table = link.table("table").dropna(subset="lift_adjusted")
    return table[table.region == "all"].sort_values("lift_adjusted", ascending=False, kind="stable")


def leading_pattern(link: Node) -> int:
    """The number of the pattern that the answer speaks of."""
    rows = _overall(link)
    return int([*rows.pattern[rows.verdict == Verdict.MORE], *rows.nlargest(1, "share").pattern, 1][0])


def _interval(row: pd.Series) -> str:
    return f"95% interval {row.lift_low:.1f} to {row.lift_high:.1f}"


def _answer(study: Study, link: Node) -> str:
    events, attrs, rows = link.settings["events"], link.maps("maps").attrs, _overall(link)
    if rows.empty:
        return f"The events ‘{events}’ never occur in the time that ‘{attrs['patterns']}’ covers."
    best = rows.set_index("pattern", drop=False).loc[leading_pattern(link)]
    description = study.descriptions(link)[best.pattern - 1]
    if best.verdict != Verdict.MORE:
        text = (
            f"No pattern of ‘{attrs['patterns']}’ is shown to bring more of the events ‘{events}’. Pattern "
            f"{best['name']} holds the most, {best.share:.0%}"
        )
        if best.verdict == Verdict.TOO_FEW:
            return (
                f"{text}, but with {counted(best.episodes, 'episode')} in "
                f"{counted(attrs['years'], 'season')} there are too few to judge."
            )
        return (
            f"{text}: {best.lift_adjusted:.1f} times as many as usual ({_interval(best)}), with the verdict "
            f"‘{best.verdict}’."
        )
    text = (
        f"The events ‘{events}’ come {best.lift_adjusted:.1f} times as often as usual ({_interval(best)}) in pattern "
        f"{best['name']} of ‘{attrs['patterns']}’"
    )
    text += f": {description}. " if description else ". "
    time_share = best.steps / rows.steps.sum()
    return (
        f"{text}It holds {time_share:.{int(time_share < 0.1)}%} of the time and {best.share:.0%} of the events. "
        f"That rests on {counted(best.episodes, 'separate episode')}."
    )


def _others(study: Study, link: Node) -> list[str]:
    is_cross_fitted = "fold_labels" in study.node("patterns", link.maps("maps").attrs["patterns"]).maps("patterns")
    table, rows = link.table("table"), _overall(link)
    raising = [
        f"{row['name']} ({row.lift_adjusted:.1f} times)" for _, row in rows[rows.verdict == Verdict.MORE].iterrows()
    ]
    sentences = []
    if others := raising[1:]:
        named = others[:MOST_NAMED] + [f"{len(others) - MOST_NAMED} more"] * (len(others) > MOST_NAMED)
        sentences.append(f"They are also more frequent in pattern{'s' * (len(others) > 1)} {listed(named)}.")
    elif raising:
        sentences.append("No other pattern is shown to bring more.")
    if len(local := table[(table.region != "all") & (table.verdict == Verdict.MORE)]):
        best = local.loc[local.lift_adjusted.idxmax()]
        sentences.append(
            f"The strongest link in one region is that of pattern {best['name']} in region {best.region}: "
            f"{best.lift_adjusted:.1f} times ({_interval(best)})."
        )
    if is_cross_fitted:
        sentences.append(
            "These patterns were fitted to the events, so each year's events are counted with a fit that left it out. "
            "The maps and lists of days show the full fit, and differ a little."
        )
    if link.has("sweep.csv"):
        sentences.append(
            "The number of patterns was picked on the same events, which flatters these ratios but not the skill."
        )
    return sentences


def _skill(study: Study, rivals: list[Node]) -> str:
    best = rivals[0].table("skill").iloc[-1]
    if _overall(rivals[0]).empty:
        return ""
    if best.verdict == Verdict.TOO_FEW:
        return "The record is too short to test the patterns on other years."
    score = f"Brier skill {best.brier_skill:.3f}, 95% interval {best.skill_low:.3f} to {best.skill_high:.3f}"
    if best.verdict == Verdict.ABOVE_NOISE:
        text = (
            "In years left out of the fit, knowing the pattern cuts the error of forecasting the events by "
            f"{best.brier_skill:.1%} ({score})."
        )
    else:
        text = (
            "In years left out of the fit, knowing the pattern is not clearly better than knowing the season "
            f"({score})."
        )
    if len(rivals) > 1:
        pairs, second = study.top.table("differences"), rivals[1].maps("maps").attrs["patterns"]
        lead = pairs[(pairs.link == rivals[0].name) & (pairs.rival == rivals[1].name)].iloc[0]
        text += f" That is the best of {len(rivals)} classifications, "
        text += f"and clearly ahead of ‘{second}’." if lead.low > 0 else f"but not clearly ahead of ‘{second}’."
        if not lead.same_steps:
            text += " The two cover different dates, so compare them with care."
    return text


def _direct(rivals: list[Node]) -> list[str]:
    """What the regression behind targeted patterns reaches, and which field that rests on."""
    link = next((link for link in rivals if "brier_skill_direct" in link.table("skill")), None)
    if link is None or not (best := link.table("skill").iloc[-1]).direct_low > 0:
        return []
    texts = [f"Without classes, each site's own chance has a skill of {best.brier_skill_direct:.3f}."]
    if link.has("without.csv") and len(rows := link.table("without").query("region == 'all' and high < 0")):
        falls = (
            f"{row.brier_skill_direct:.3f} without ‘{row.field}’" for row in rows.sort_values("change").itertuples()
        )
        texts.append(f"That falls to {listed(falls)}.")
    return texts


def _what_counts(study: Study, link: Node) -> str:
    rate, period = link.table("steps").event_share.mean(), link.maps("maps").attrs["period"]
    definition = study.events_of(link).maps("threshold").definition
    who = "a site has one" if link.maps("maps")["rate"][0].size > 1 else "they occur"
    return f"The events are {definition}. In {period}, {who} on {rate:.1%} of the patterns' time steps."


def _month(date: str) -> str:
    return f"{MONTHS[int(date[5:7]) - 1]} {date[:4]}"


def _change(link: Node) -> list[str]:
    if not link.has("change.csv") or _overall(link).empty:
        return []
    parts = link.table("change").query("region == 'all'").set_index("part")
    total, points = parts.loc["total"], 100 * parts[["change", "low", "high"]]
    periods = " and ".join("–".join(map(_month, total[key].split(" to "))) for key in ("before", "after"))
    if total.verdict == Verdict.TOO_FEW:
        return []
    size = "{:+.2f} percentage points, 95% interval {:+.2f} to {:+.2f}".format(*points.loc["total"])
    if total.verdict == Verdict.UNCLEAR:
        return [f"Between {periods}, no change in their rate is shown ({size})."]
    return [
        f"Between {periods}, their rate {'rose' if total.change > 0 else 'fell'} ({size}). Of that, "
        f"{points.change['frequency']:+.2f} comes from how often the patterns occur, and the rest from within them."
    ]


def _strata(link: Node) -> list[str]:
    if not link.has("strata.csv"):
        return []
    table, texts = link.table("strata").query("region == 'all'"), []
    for stratum, rows in table.groupby("stratum", sort=False):
        if len(raising := rows[rows.verdict == Verdict.MORE]):
            best = raising.loc[raising.lift_adjusted.idxmax()]
            texts.append(f"pattern {best['name']} for ‘{stratum}’ ({best.lift_adjusted:.1f} times)")
        else:
            texts.append(f"none for ‘{stratum}’")
    return [f"In parts of the record, the strongest link shown is {listed(texts)}."]


def _worst(study: Study, events: Node, link: Node | None = None) -> list[str]:
    if (episodes := (link or events).table("episodes")).empty:
        return []
    worst = episodes.iloc[0]
    (peak,), units = quantities([worst.peak], events.maps("threshold")["threshold"].units)
    when = (
        f"on {moment(worst.start)}"
        if worst.start == worst.end
        else f"from {moment(worst.start)} to {moment(worst.end)}"
    )
    text = f"The worst episode came {when}"
    if "sites" in worst:
        text += f" and reached {worst.extent:.0%} of the {'stations' if 'site' in worst else 'area'}"
    if not events.settings["any_of"]:
        text += f", with a peak of {peak}{units}" + (f" at {study.station(worst.site)}" if "site" in worst else "")
    if link and pd.notna(worst.pattern):
        name = study.pattern_names(link)[int(worst.pattern) - 1]
        text += f". At its worst, on {moment(worst.worst_time)}, the pattern was {name}"
    return [f"{text}."]


def _impact(link: Node) -> list[str]:
    rows = link.table("impacts").query("region == 'all'")
    if not rows.total.any():
        return []
    most = rows.loc[rows.share.idxmax()]
    time_share = most.steps / rows.steps.sum()
    return [
        f"Pattern {most['name']} holds the largest share of the severity: {most.share:.0%}, in "
        f"{time_share:.{int(time_share < 0.1)}%} of the time."
    ]


def link_summary(study: Study, link: Node) -> str:
    return " ".join([_answer(study, link), *_others(study, link), *_strata(link)])


def _of_links(study: Study, rivals: list[Node], is_first: bool) -> list[str]:
    best = rivals[0]
    if not is_first:
        return [f"{_answer(study, best)} {_skill(study, rivals)}"]
    texts = [
        _answer(study, best),
        " ".join([*_others(study, best), *_strata(best)]),
        " ".join(filter(None, [_skill(study, rivals), *_direct(rivals)])),
        " ".join([_what_counts(study, best), *_change(best)]),
        " ".join([*_worst(study, study.events_of(best), best), *_impact(best)]),
    ]
    return list(filter(None, texts))


def _events(study: Study, events: Node) -> str:
    maps = events.maps("threshold")
    text = f"The events ‘{events.name}’ ({maps.definition}) make up {maps.event_rate:.2%} of observed steps."
    if not events.has("spells.csv") or (spells := events.table("spells")).empty:
        return " ".join([text, *_worst(study, events)])
    longest, yearly = spells.loc[spells.hours.idxmax()], 1 / events.table("spell_periods").years.iloc[0]
    months = events.table("monthly").dropna(subset="rate").month
    season = f" in {months_text(months)}" if len(months) < 12 else ""
    length = f"{longest.hours:g} h" if "T" in longest.start else counted(longest.hours / 24, "day")
    return (
        f"{text} They come in {counted(len(spells), 'spell')}, {yearly:.4g} a year{season}. "
        f"The longest began on {moment(longest.start)} and lasted {length}."
    )


def _levels(study: Study, node: Node) -> str:
    table, events = node.table("levels").dropna(subset="peaks"), study.events_of(node)
    rows, attrs = table.dropna(subset="level"), node.maps("levels").attrs
    if rows.empty:
        return f"The return periods of ‘{node.name}’ are shorter than the time between two peaks."
    sound = rows[rows.verdict == Verdict.SOUND]
    rows = (sound if len(sound) else rows).query("years == years.max()")
    top = rows.loc[(attrs["sign"] * rows.level).idxmax()]
    (level, low, high), units = quantities([top.level, top.low, top.high], node.maps("levels")["level"].units)
    is_station = "site" in node.maps("levels").dims
    place = (
        study.station(top.site)
        if is_station
        else f"{degrees(round(top.lat, 2), 'N', 'S')} {degrees(round(top.lon, 2), 'E', 'W')}"
    )
    where = f" at the most extreme site, {place}" if table.site.nunique() > 1 else ""
    text = (
        f"Once in {top.years:g} years, {REACHING[attrs['of']].format(events.name)} {level}{units}{where} (95% "
        f"interval {low} to {high})."
    )
    doubts = table.verdict[table.verdict != Verdict.SOUND].value_counts()
    if len(doubts):
        text += (
            f" Of {counted(len(table), 'level')}, "
            f"{listed(f'{count:,} {"are" if count > 1 else "is"} marked ‘{word}’' for word, count in doubts.items())}."
        )
    return text


def _comparison(study: Study, node: Node) -> str:
    ranking, bias = node.table("ranking"), node.table("bias")
    best, patterns = ranking.iloc[0], node.settings["patterns"] or node.settings["model"]
    text = (
        f"The model ‘{best.model}’ puts {best.frequency_error:.0%} of the time in other patterns of ‘{patterns}’ "
        "than the reference"
    )
    text += f", the least of {len(ranking)} models." if len(ranking) > 1 else "."
    if best.verdict == Verdict.TOO_FEW:
        text += " The records are too short to tell that from chance."
    else:
        text += f" Chance alone gives about {best.frequency_noise:.0%}, and up to {best.noise_high:.0%}"
        text += ", so no error is shown." if best.verdict == Verdict.NOISE else "."
    if len(parts := bias[(bias.model == best.model) & (bias.quantity == "mean")]):
        numbers = [*parts.iloc[0][["value", "low", "high"]], *parts.value.iloc[1:]]
        (total, low, high, circulation, within), units = quantities(numbers, node.maps("legend").attrs["units"], True)
        text += (
            f" Its mean is off by {total}{units} (95% interval {low} to {high}): {circulation} from circulation "
            f"and {within} within patterns."
        )
    return text


def _forecast(study: Study, node: Node) -> str:
    errors = node.table("errors").query("method != 'quantization'").sort_values("test").fillna({"units": ""})
    sizes, units = quantities(errors.test, errors.units.iloc[0], True)
    ranked = listed(
        f"{size.lstrip('+')}{units} by {FORECASTS[method]}" for method, size in zip(errors.method, sizes, strict=True)
    )
    return f"In the test period, the forecast ‘{node.name}’ has a typical (RMS) error of {ranked}."


def _groups(study: Study, node: Node) -> str:
    row = node.table("quality").iloc[0]
    clarity = f"silhouette {row.silhouette:.2f}, against {row.silhouette_noise:.2f} for shuffled stations"
    which = f" by ‘{node.name}’" * (len(study.all("regions")) > 1)
    if row.verdict != Verdict.ABOVE_NOISE:
        return f"No groups of stations are shown{which} beyond chance ({clarity})."
    text = f"The stations fall into {row.groups:.0f} groups{which}, with {row.ungrouped:.0f} left over ({clarity}). "
    text += f"On a scale from 0 for chance to 1, another random seed agrees at {row.across_seeds:.2f}."
    if np.isfinite(row.across_halves):
        text += (
            f" The record's two halves agree at {row.across_halves:.2f} with that number of groups, and at "
            f"{row.across_halves_own_k:.2f} when each picks its own."
        )
    return text


def _classification(study: Study, node: Node) -> str:
    frequency, names = node.maps("patterns").frequency.values, study.pattern_names(node)
    description = study.descriptions(node)[most := int(frequency.argmax())]
    text = (
        f"‘{node.name}’ has {counted(len(names), 'pattern')}. The most frequent is {names[most]}, at "
        f"{frequency[most]:.0%} of the time"
    )
    return f"{text}: {description}." if description else f"{text}."


def _distinct(study: Study) -> list[Node]:
    """Of comparisons that differ only in their classification, that of the best."""
    ranked = [link.maps("maps").attrs["patterns"] for rivals in study.ranked_links for link in rivals]
    distinct: dict[str, Node] = {}
    for node in sorted(
        study.all("comparisons"), key=lambda node: [*ranked, node.settings["patterns"]].index(node.settings["patterns"])
    ):
        distinct.setdefault(str({**node.settings, "patterns": ""}), node)
    return list(distinct.values())


def findings(study: Study) -> list[str]:
    """The main answer comes first."""
    found = [one for place, rivals in enumerate(study.ranked_links) for one in _of_links(study, rivals, place == 0)]
    explained = [study.events_of(rivals[0]) for rivals in study.ranked_links]
    events = [
        node
        for node in study.ranked_events
        if node.name not in study.serving_events and (node not in explained or node.has("spells.csv"))
    ]
    for describe, nodes in (
        (_classification, [] if found else study.all("patterns")[:MOST_NAMED]),
        (evidence_for_k, [node for node in study.all("patterns") if node.has("classifiability.csv")]),
        (_groups, [node for node in study.all("regions") if node.has("quality.csv")]),
        (_forecast, [node for node in study.all("forecasts") if node.has("errors.csv")]),
        (_comparison, _distinct(study)),
        (_events, events),
        (_levels, study.all("levels")),
    ):
        found += [describe(study, node) for node in nodes]
    # Whoever asks for an outlook, scenarios or a case comes for that.
    first = [text for node in study.all("outlooks") for text in outlook_findings(node)]
    first += [text for node in study.scenarios for text in scenario_findings(node)]
    return first + [text for node in study.all("cases") for text in case_findings(node)] + found
