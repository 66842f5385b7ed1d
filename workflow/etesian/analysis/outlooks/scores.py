"""The tables of a verification."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from etesian.analysis.outlooks.cases import hours
from etesian.analysis.outlooks.sites import SitePass
from etesian.analysis.result import Tables
from etesian.data.labelled import long_table
from etesian.errors import StudyError
from etesian.methods.statistics.chances import BIN_EDGES
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import above_noise
from etesian.methods.statistics.significance import Estimate, half_width
from etesian.methods.statistics.verdicts import Verdict
from etesian.methods.statistics.verification import ERROR, EVENTS, USUAL_ERROR, WEIGHT, Roc, Scored, persistence_errors

ROC_CHANCES = np.array(
    [0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.75, 0.9, 1]
)


class Sums(NamedTuple):
    """Blocks × anything."""

    error: np.ndarray
    usual_error: np.ndarray
    weight: np.ndarray
    events: np.ndarray

    def skill(self, reference: np.ndarray) -> Estimate:
        """It has an interval if at least two blocks hold an event."""
        error, other = self.error.sum(axis=0), reference.sum(axis=0)
        left_out = np.where(self.weight > 0, 1 - ratio(error - self.error, other - reference), np.nan)
        margin = np.where((self.events > 0).sum(axis=0) > 1, half_width(left_out), np.nan)
        return Estimate.around(1 - ratio(error, other), margin)


def _by_block(scored: Scored) -> Sums:
    """Blocks × leads × regions."""
    return Sums(*(scored.sums[:, :, quantity].swapaxes(0, 1) for quantity in (ERROR, USUAL_ERROR, WEIGHT, EVENTS)))


def _named(estimate: Estimate, name: str, ends: str = "") -> dict[str, np.ndarray]:
    return {name: estimate.value, f"{ends or name}_low": estimate.low, f"{ends or name}_high": estimate.high}


def _scores(passed: SitePass, scored: Scored, target: Scored | None, credit: np.ndarray | None) -> pd.DataFrame:
    cases, sums = passed.cases, _by_block(scored)
    weight, persisting = sums.weight.sum(axis=0), np.stack(list(map(persistence_errors, scored.sums)), axis=1)
    skill, over_persistence = sums.skill(sums.usual_error), sums.skill(persisting)
    if credit is not None:
        skill = Estimate(*(part - credit for part in skill))
    starts = np.zeros(weight.shape, int)
    np.add.at(starts, cases.of_lead, passed.sums.outcome[1][cases.step] > 0)
    columns = {
        **_named(skill, "brier_skill", "skill"),
        "roc_area": Roc.of(scored.ranked).area(),
        "verdict": above_noise(skill.low, 0),
        "starts": starts,
        "event_rate": ratio(sums.events.sum(axis=0), weight),
        "brier": ratio(sums.error.sum(axis=0), weight),
        "brier_climatology": ratio(sums.usual_error.sum(axis=0), weight),
        "brier_persistence": ratio(persisting.sum(axis=0), weight),
        **_named(over_persistence, "over_persistence"),
        "persistence_verdict": above_noise(over_persistence.low, 0),
    }
    if credit is not None:
        columns["date_credit"] = credit
    if target:
        theirs = _by_block(target)
        is_paired = np.isclose(theirs.weight.sum(axis=0), weight)
        columns |= _named(theirs.skill(theirs.usual_error), "brier_skill_target", "target")
        columns["roc_area_target"] = Roc.of(target.ranked).area()
        columns["brier_target"] = ratio(theirs.error.sum(axis=0), theirs.weight.sum(axis=0))
        columns |= _named(Estimate(*np.where(is_paired, sums.skill(theirs.error), np.nan)), "over_target")
    table = long_table({"lead": hours(cases.leads), "region": passed.fits.weights.names}, **columns)
    return table[weight.ravel() > 0].reset_index(drop=True)


def _horizon(scores: pd.DataFrame) -> pd.DataFrame:
    """The first unbroken run of leads whose interval lies above zero."""
    rows = []
    for region, own in scores.groupby("region", sort=False):
        leads = np.append(own.lead.to_numpy(float), np.nan)
        for against, verdicts in (("climatology", own.verdict), ("persistence", own.persistence_verdict)):
            has_skill = np.append(verdicts == Verdict.ABOVE_NOISE, False)
            first = has_skill.argmax()
            end = first + has_skill[first:].argmin()
            run = leads[[first, end - 1, end]] if has_skill.any() else np.full(3, np.nan)
            verdict = (
                Verdict.ABOVE_NOISE
                if has_skill.any()
                else Verdict.TOO_FEW
                if (verdicts == Verdict.TOO_FEW).all()
                else Verdict.NOISE
            )
            rows.append((region, against, *run, str(verdict)))
    return pd.DataFrame(rows, columns=["region", "against", "first_lead", "last_lead", "ends", "verdict"])


def _reliability(leads: np.ndarray, scored: Scored) -> pd.DataFrame:
    weight, chance, events = np.moveaxis(scored.binned, (3, 1), (0, 1))
    total, came = weight.sum(axis=0), events.sum(axis=0)
    left_out = np.where(weight > 0, ratio(came - events, total - weight - 1e-9), np.nan)
    # The rule of three holds where no event, or no year, differs.
    occurred = Estimate.around(ratio(came, total), np.fmax(half_width(left_out), ratio(np.array(3), total)))
    value, low, high = np.clip(occurred, 0, 1)
    table = long_table(
        {"lead": leads, "from": BIN_EDGES[:-1]},
        to=BIN_EDGES[1:],
        share=ratio(total, total.sum(axis=1, keepdims=True)),
        forecast=ratio(chance.sum(axis=0), total),
        occurred=value,
        low=low,
        high=high,
    )
    return table[total.ravel() > 0]


def _roc(leads: np.ndarray, scored: Scored) -> pd.DataFrame:
    curve = Roc.of(scored.ranked[:, -1]).at(ROC_CHANCES)
    table = long_table({"lead": leads, "chance": ROC_CHANCES}, hit_rate=curve.hits, false_alarm_rate=curve.false_alarms)
    return table.dropna()


def week_scores(weeks: pd.DataFrame) -> pd.DataFrame:
    """Each site is scored with its region's chance."""
    weeks = weeks.dropna(subset=["observed", "probability", "climatology"])

    def errors(chance: pd.Series) -> pd.Series:
        return weeks.weight * (chance**2 - 2 * chance * weeks.observed + weeks.observed)

    parts = Sums(errors(weeks.probability), errors(weeks.climatology), weeks.weight, weeks.weight * weeks.observed)
    rows = []
    for (week, region), own in pd.DataFrame(parts._asdict()).groupby([weeks.week, weeks.region], sort=False):
        sums = Sums(*own.groupby(weeks.block).sum().to_numpy().T)
        skill = sums.skill(sums.usual_error)
        rows.append((week, region, *map(float, skill), above_noise(skill.low, 0).item(), len(own)))
    table = pd.DataFrame(
        rows, columns=["week", "region", "brier_skill", "skill_low", "skill_high", "verdict", "starts"]
    )
    return table.sort_values("week", kind="stable", ignore_index=True)


def verification(passed: SitePass, credit: np.ndarray | None) -> Tables:
    """`credit` is the skill that a regression has by the date alone, which a link does not count either."""
    sums, leads = passed.sums, hours(passed.cases.leads)
    scored, target = sums.scores.with_all_sites(), sums.target_scores.with_all_sites() if sums.target_scores else None
    if not scored.sums[:, :, WEIGHT].any():
        raise StudyError(f"observed has no value at any lead, {passed.cases.steps.span()}; give events that cover them")
    scores = _scores(passed, scored, target, credit)
    sources = {"patterns" if passed.has_patterns else "target": scored} | ({"target": target} if target else {})
    tables = {"scores": scores, "horizon": _horizon(scores)}
    for name, make in (("reliability", _reliability), ("roc", _roc)):
        tables[name] = pd.concat(
            [make(leads, own).assign(source=key) for key, own in sources.items()], ignore_index=True
        )
    return tables
