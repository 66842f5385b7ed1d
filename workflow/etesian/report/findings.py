"""The study's answer, in plain sentences."""

import json
from pathlib import Path

import pandas as pd

from etesian.methods.statistics.verdicts import Verdict
from etesian.storage.result_files import read_csv, read_netcdf

MOST_NAMED = 4


def _lift(row: pd.Series) -> str:
    interval = f"{row.lift_low:.1f} to {row.lift_high:.1f}"
    return f"{row.lift_adjusted:.1f} times (95% interval {interval}; {row.episodes} episodes)"


def _link(folder: Path) -> str:
    maps, table = read_netcdf(folder / "maps.nc"), read_csv(folder / "table.csv").dropna(subset="lift_adjusted")
    events, patterns = json.loads(maps.attrs["settings"])["events"], maps.attrs["patterns"]
    if table.empty:
        return f"No {events} fall in the time that {patterns} covers."
    table = table.rename(columns={"name": "label"}).sort_values("lift_adjusted", ascending=False)
    overall, regional = table[table.region == "all"], table[table.region != "all"]
    raising, local = (rows[rows.verdict == Verdict.MORE] for rows in (overall, regional))
    if raising.empty:
        best = overall.iloc[0]
        text = f"No pattern of {patterns} is shown to raise {events} overall. Pattern {best.label} has the most, "
        if best.verdict == Verdict.TOO_FEW:
            text += f"but its {best.episodes} episodes in {maps.attrs['years']} seasons are too few to judge."
        else:
            text += f"{_lift(best)} those expected, but that is not significant (q = {best.q:.2f})."
    else:
        named = [f"{_lift(row)} in pattern {row.label}" for _, row in raising.head(MOST_NAMED).iterrows()]
        text = f"Under {patterns}, {events} come more often than expected for the time of year: {'; '.join(named)}."
        if len(raising) > MOST_NAMED:
            text += f" {len(raising) - MOST_NAMED} more patterns raise them significantly."
        else:
            text += " No other pattern raises them significantly."
    if not local.empty:
        best = local.iloc[0]
        text += f" The strongest regional link is pattern {best.label} in region {best.region}: {_lift(best)}."
    if (folder / "sweep.csv").exists():
        text += " This size was picked from a sweep on the same events, which flatters its lifts but not its skill."
    return text


def _rankings(root: Path) -> list[str]:
    board, pairs, sentences = read_csv(root / "leaderboard.csv"), read_csv(root / "differences.csv"), []
    for events, rivals in board.dropna(subset="brier_skill").groupby("events"):
        best = rivals.iloc[0]
        score = f"a Brier skill of {best.brier_skill:.3f} ({best.skill_low:.3f} to {best.skill_high:.3f})"
        verb = "does best for" if len(rivals) > 1 else "is scored on"
        text = f"On held-out years, {best.patterns} {verb} {events}, with {score}"
        text += "." if best.verdict == Verdict.ABOVE_NOISE else ", which is not clearly better than climatology."
        if len(rivals) > 1:
            lead = pairs[(pairs.link == best.link) & (pairs.rival == rivals.link.iloc[1])].iloc[0]
            verdict = "significant" if lead.low > 0 else "not significant"
            text += f" Its lead over {rivals.patterns.iloc[1]} is {verdict}: {lead.low:.3f} to {lead.high:.3f}."
            if not lead.same_steps:
                text += " The two cover different steps, so compare them with care."
        sentences.append(text)
    return sentences


def _comparison(folder: Path) -> str:
    best, bias = read_csv(folder / "ranking.csv").iloc[0], read_csv(folder / "bias.csv")
    text = f"In {folder.name}, {best.model} has the least error in pattern frequency, {best.frequency_error:.0%}."
    if best.verdict == Verdict.TOO_FEW:
        text += " The records are too short to tell that from chance."
    else:
        text += f" Chance alone gives about {best.frequency_noise:.0%}, and up to {best.noise_high:.0%}"
        text += ", so no error is shown." if best.verdict == Verdict.NOISE else "."
    parts = bias[(bias.model == best.model) & (bias.quantity == "mean")]
    if len(parts):
        (total, circulation, within), units = parts.itertuples(), read_netcdf(folder / "legend.nc").attrs["units"]
        text += f" Its mean is off by {total.value:+.2f} {units} ({total.low:+.2f} to {total.high:+.2f}):"
        text += f" {circulation.value:+.2f} from circulation ({circulation.low:+.2f} to {circulation.high:+.2f}) and "
        text += f"{within.value:+.2f} within patterns."
    return text


def _forecast(name: str, errors: pd.DataFrame) -> str:
    errors = errors.query("method != 'quantization'").sort_values("test").fillna({"units": ""})
    ranked = ", ".join(f"{row.method} {row.test:.3g}" for row in errors.itertuples())
    return f"RMS errors of the forecast {name} on held-out steps, best first: {ranked} {errors.units.iloc[0]}."


def _groups(name: str, quality: pd.DataFrame) -> str:
    row = quality.iloc[0]
    clarity = f"silhouette {row.silhouette:.2f}, against {row.silhouette_noise:.2f} for shuffled stations"
    if row.verdict != Verdict.ABOVE_NOISE:
        return f"In {name}, the stations form no groups beyond chance ({clarity})."
    return (
        f"In {name}, the stations form {row.groups:.0f} groups ({clarity}), and {row.ungrouped:.0f} fit none. The "
        f"adjusted Rand index is {row.across_seeds:.2f} across seeds. Across the record's halves it is "
        f"{row.across_halves:.2f} with that number of groups, and {row.across_halves_own_k:.2f} when each picks one."
    )


def _levels(name: str, levels: pd.DataFrame) -> str:
    counts = levels.dropna(subset="peaks").verdict.value_counts()
    return f"The verdicts on the return levels {name}: {', '.join(f'{n} {word}' for word, n in counts.items())}."


def findings(root: Path, nodes: dict[str, list[str]]) -> list[str]:
    sentences = []
    if "links" in nodes:
        sentences = _rankings(root) + [_link(root / "links" / name) for name in read_csv(root / "leaderboard.csv").link]
    sentences += [_comparison(root / "comparisons" / name) for name in nodes.get("comparisons", [])]
    tables = {
        "forecasts": ("errors.csv", _forecast),
        "regions": ("quality.csv", _groups),
        "levels": ("levels.csv", _levels),
    }
    for kind, (file, describe) in tables.items():
        paths = (root / kind / name / file for name in nodes.get(kind, []))
        sentences += [describe(path.parent.name, read_csv(path)) for path in paths if path.exists()]
    for name in nodes.get("events", []):
        events = read_netcdf(root / "events" / name / "threshold.nc")
        sentences.append(f"The events {name} ({events.definition}) make up {events.event_rate:.2%} of observed steps.")
    return sentences
