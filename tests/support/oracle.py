"""The link table, calculated plainly with pandas."""

import numpy as np
import pandas as pd
from scipy import linalg, special


def seasons(days):
    """Each day's season, and the months since it began: after the longest run of absent months, or else in July."""
    months = np.unique(days.month)
    first = 7 if len(months) == 12 else months[np.diff(months, prepend=months[-1] - 12).argmax()]
    return np.asarray(days.year + (days.month >= first)), np.asarray((days.month - first) % 12)


def baseline(event):
    """A daily series' chances by Newton's method on the whole design, also on the days that are NaN."""
    (year, month), known = seasons(event.index), event.notna().to_numpy()
    if not event.sum():
        return event.fillna(0)
    place = month + (np.minimum((event.index.day - 1) // 5, 5) + 0.5) / 6
    lines = [(place, np.arange(month.max() + 2))]
    if len(set(year)) > 2:
        knots = np.linspace(year.min(), year.max(), max(1, round(np.ptp(year) / 20)) + 1)
        lines.append((year.clip(year[known].min(), year[known].max()), knots))
    design = np.column_stack([np.interp(at, knots, one) for at, knots in lines for one in np.eye(len(knots))])
    steps = linalg.block_diag(*(np.diff(np.eye(len(knots)), axis=0) for _, knots in lines))
    level = special.logit(event.mean()) * (np.arange(design.shape[1]) < month.max() + 2)
    x, y, weights = design[known], event[known].to_numpy(), level.copy()
    for _ in range(60):
        chance = special.expit(x @ weights)
        slope = x.T @ (y - chance) - 0.05 * steps.T @ steps @ weights - 0.002 * (weights - level)
        bend = x.T * (chance * (1 - chance)) @ x + 0.05 * steps.T @ steps + 0.002 * np.eye(len(weights))
        weights += np.linalg.solve(bend, slope).clip(-1, 1)
    return pd.Series(special.expit(design @ weights), event.index)


def link_table(values, threshold, labels, region, weight=None):
    """`values` is time × site at any step, `labels` is daily, and `region` maps each site to its region."""
    beyond = values.where(values > threshold)
    day = values.index.normalize()
    seen = values.notna().groupby(day).any()
    days = seen.index.intersection(labels.index)
    seen, labels = seen.loc[days], labels[days]
    event = beyond.notna().groupby(day).any().loc[days]
    total, count = beyond.groupby(day).sum().loc[days], beyond.notna().groupby(day).sum().loc[days]
    expected = event.where(seen).astype(float).apply(baseline).where(seen, 0)
    weight = pd.Series(1.0, values.columns) if weight is None else weight
    rows = []
    for pattern in sorted(labels.unique()):
        for name in [*sorted(region.dropna().unique()), "all"]:
            w = weight * ((region == name) | (name == "all")) * seen.any()
            events, observed, inside = event @ w, seen @ w, labels == pattern
            rate = events[inside].sum() / observed[inside].sum()
            rows.append(
                {
                    "pattern": pattern,
                    "region": name,
                    "steps": inside.sum(),
                    "events": events[inside].sum() / w.sum(),
                    "rate": rate,
                    "share": events[inside].sum() / events.sum(),
                    "lift": rate / (events.sum() / observed.sum()),
                    "mean": (total @ w)[inside].sum() / ((count @ w)[inside].sum() or np.nan),
                    "correlation": inside.astype(float).corr(events.astype(float) / observed.astype(float)),
                    "lift_adjusted": events[inside].sum() / (expected @ w)[inside].sum(),
                }
            )
    return pd.DataFrame(rows)


def assert_same_table(found, expected):
    counted = expected.drop(columns="lift_adjusted")
    pd.testing.assert_frame_equal(found[counted.columns], counted, check_dtype=False, rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(found.lift_adjusted, expected.lift_adjusted, rtol=5e-3)
