"""The link table, calculated plainly with pandas."""

import numpy as np
import pandas as pd


def link_table(values, threshold, labels, region, weight=None):
    """`values` is time × site at any step, `labels` is daily, and `region` maps each site to its region."""
    beyond = values.where(values > threshold)
    day = values.index.normalize()
    seen = values.notna().groupby(day).any()
    days = seen.index.intersection(labels.index)
    seen, labels = seen.loc[days], labels[days]
    event = beyond.notna().groupby(day).any().loc[days]
    total, count = beyond.groupby(day).sum().loc[days], beyond.notna().groupby(day).sum().loc[days]
    expected = event.where(seen).astype(float).groupby(days.month).transform("mean").where(seen, 0)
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
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=1e-5, atol=1e-8)
