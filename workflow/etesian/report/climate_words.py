"""Scenarios, cases and the evidence for regimes in plain sentences."""

import numpy as np
import pandas as pd

from etesian.methods.statistics.verdicts import LEVEL, Verdict
from etesian.report.study import Node, Study
from etesian.report.wording import counted, listed, moment, quantities

MOST_SCENARIOS = 3
_SHOWN = (Verdict.MORE, Verdict.FEWER)


def _strongest_first(agreement: pd.DataFrame) -> list[pd.DataFrame]:
    groups = [rows for _, rows in agreement.groupby(["experiment", "period"], sort=False)]
    return sorted(groups, key=lambda rows: -abs(np.nan_to_num(rows.value.iloc[0])))


def _agreeing(row: pd.Series) -> str:
    return f"; {row.agreement * row.models:.0f} of {row.models:.0f} models agree on the sign" * bool(row.models > 1)


def _part(value: str, row: pd.Series) -> str:
    return value if row.verdict in _SHOWN else f"{value} (not shown to differ from none)"


def _scenario(rows: pd.DataFrame, legend: dict) -> str:
    where, sentences = f"In {rows.experiment.iloc[0]}, {rows.period.iloc[0]},", []
    rate, mean = (rows[rows.quantity == quantity].set_index("part") for quantity in ("event_rate", "mean"))
    if len(rate) and np.isfinite(rate.risk_ratio["total"]):
        total, (ratio, circulation, within) = (
            rate.loc["total"],
            (f"{value:.{2 if value < 2 else 1}f}" for value in rate.risk_ratio),
        )
        how = (
            f"come {ratio} times as often"
            if total.verdict in _SHOWN
            else f"are not shown to change (risk ratio {ratio})"
        )
        sentences.append(
            f"the events ‘{legend['events']}’ {how} ({100 * total.value:+.1f} percentage points, 95% interval "
            f"{100 * total.low:+.1f} to {100 * total.high:+.1f}{_agreeing(total)}). Circulation gives a factor of "
            f"{_part(circulation, rate.loc['circulation'])}, and the weather within patterns one of "
            f"{_part(within, rate.loc['within'])}."
        )
    if len(mean):
        total = mean.loc["total"]
        (change, circulation, within, low, high), units = quantities(
            [*mean.value, total.low, total.high], legend["units"], True
        )
        sentences.append(
            f"{'The' if sentences else 'the'} mean of ‘{legend['variable']}’ changes by {change}{units} (95% "
            f"interval {low} to "
            f"{high}{_agreeing(total)}): {_part(circulation, mean.loc['circulation'])} from circulation, and "
            f"{_part(within, mean.loc['within'])} within patterns."
        )
    shifts = rows[(rows.quantity == "frequency") & rows.verdict.isin(_SHOWN)].sort_values(
        "value", key=np.abs, ascending=False
    )
    moved = listed(f"{row['name']} ({100 * row.value:+.1f} points)" for _, row in shifts.head(3).iterrows())
    frequency = (
        f"the frequency changes most for the pattern{'s' * (len(shifts) > 1)} {moved}."
        if moved
        else "no pattern's frequency is shown to change."
    )
    return " ".join([where, *sentences, frequency[0].upper() + frequency[1:] if sentences else frequency])


def scenario_findings(node: Node) -> list[str]:
    scenarios, legend = _strongest_first(node.table("agreement")), node.attrs("legend")
    found = [_scenario(rows, legend) for rows in scenarios[:MOST_SCENARIOS]]
    if len(scenarios) > MOST_SCENARIOS:
        found[-1] += (
            f" These are the {MOST_SCENARIOS} of {len(scenarios)} scenarios that change most; agreement.csv has all."
        )
    return found


def evidence_for_k(study: Study, node: Node) -> str:
    table, k = node.table("classifiability"), len(study.pattern_names(node))
    by_index, by_gap = (listed(map(str, table.k[table[p] <= LEVEL])) for p in ("p", "gap_p"))
    if not (by_index or by_gap):
        return (
            f"No k from 2 to {table.k.max()} stands out from red noise, so the {k} patterns of ‘{node.name}’ are "
            "not shown to be more than parts of a continuum."
        )
    return (
        f"‘{node.name}’ has {counted(k, 'pattern')}. k-means finds its centres again more surely than in red noise for "
        f"{f'k = {by_index}' if by_index else 'no k'}, and its clusters are tighter for "
        f"{f'k = {by_gap}' if by_gap else 'no k'}."
    )


def _difference(row: pd.Series, key: str) -> str:
    (value, low, high), units = quantities(
        [row[key], row.low, row.high], row.units if pd.notna(row.units) else "", True
    )
    return f"{value}{units} (95% interval {low} to {high})"


def _case(node: Node) -> str:
    case = node.table("case").iloc[0]
    text = f"The case ‘{node.name}’, {' to '.join(dict.fromkeys(map(moment, (case.start, case.end))))},"
    facts = [f"had the pattern {case['name']}"] if "name" in case else []
    if "extent" in case and np.isfinite(case.extent):
        facts.append(f"brought events to {case.extent:.0%} of the sites")
    if "rank" in case:
        facts.append(f"lies in the episode that ranks {case['rank']} of {case.episodes:,} in {case.years:g} years")
    if not facts and np.isfinite((weather := node.table("weather").iloc[0]).rarity):
        facts.append(f"had a higher mean of ‘{weather.field}’ than {weather.rarity:.0%} of its season in other years")
    text += f" {listed(facts) or 'has its analogues in analogues.csv'}."
    if case.verdict == Verdict.UNMATCHED:
        text += (
            f" It has no good analogue: {case.better_matched:.0%} of its season's spans have closer ones, so "
            "theirs is a weak guide to its weather."
        )
    return text


def _between_periods(node: Node) -> str:
    table, (first, second) = node.table("change"), node.table("analogues").period.unique()
    means = table[table.quantity == "mean"].head(MOST_SCENARIOS)
    changes = (
        f"‘{row.field}’ {'changed by' if row.verdict in _SHOWN else 'is not shown to change, at'} "
        f"{_difference(row, 'change')}"
        for _, row in means.iterrows()
    )
    verdicts = table.set_index("quantity").verdict
    common = {Verdict.MORE: "became more common", Verdict.FEWER: "became rarer"}.get(
        verdicts["frequency"], "is not shown to have become more or less common"
    )
    close = {Verdict.MORE: " Its analogues became less close.", Verdict.FEWER: " Its analogues became closer."}.get(
        verdicts["distance"], ""
    )
    return f"In its analogues from {first} to {second}, {'; '.join(changes)}. Such a circulation {common}.{close}"


def _trends(node: Node) -> str:
    table = node.table("trends")
    rows = table[table.field == table.field.iloc[0]].set_index("part")
    total, circulation = rows.loc["total"], rows.loc["circulation"]
    text = (
        f"By the analogues of ‘{node.name}’, circulation explains {total.explained:.0%} of the variance of "
        f"‘{total.field}’ at a typical site."
    )
    if np.isnan(total.low):
        return text
    return (
        f"{text} In a decade its mean changes by {_difference(total, 'per_decade')}, and its part from "
        f"circulation by {_difference(circulation, 'per_decade')}."
    )


def case_findings(node: Node) -> list[str]:
    if node.has("trends.csv"):
        return [_trends(node)]
    return [" ".join([_case(node), *([_between_periods(node)] if node.has("change.csv") else [])])]
