"""What the models say together. Each has one vote, however many members it has."""

import numpy as np
import pandas as pd

from etesian.methods.statistics.judging import on_votes
from etesian.methods.statistics.significance import Estimate, t_quantile

FEWEST_MODELS = 3
"""For an interval from their spread. With fewer it is that of their own years."""


def _together(rows: pd.DataFrame) -> pd.Series:
    by_model = rows.dropna(subset="value").groupby("model")
    votes, members = by_model.value.mean(), by_model.size()
    count, mean = len(votes), np.array(votes.mean())
    if count >= FEWEST_MODELS:
        margin = t_quantile(count - 1) * votes.sem()
    else:
        margins = ((rows.high - rows.value) / rows.model.map(members)).to_numpy()
        margin = np.sqrt((margins**2).sum()) / max(count, 1)
    together = Estimate.around(mean, margin)
    agreeing = float((np.sign(votes) == np.sign(mean)).mean())
    within = (by_model.value.var() * (members - 1)).sum()
    found = {
        "models": count,
        "value": float(mean),
        "low": float(together.low),
        "high": float(together.high),
        "spread": votes.std(),
        "lowest": votes.min(),
        "highest": votes.max(),
        "agreement": agreeing,
        "member_noise": np.sqrt(within / (members - 1).sum()) if (members > 1).any() else np.nan,
        "verdict": on_votes(together, agreeing).item(),
    }
    return pd.Series(found | ({"risk_ratio": by_model.risk_ratio.mean().median()} if "risk_ratio" in rows else {}))


def across_models(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = table.groupby(["experiment", "period", *keys], sort=False)
    return groups.apply(_together).reset_index().infer_objects()
