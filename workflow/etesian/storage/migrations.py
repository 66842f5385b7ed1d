"""Results that release 0.2 or earlier stored have no verdicts. They get those that their figures showed."""

import numpy as np
import pandas as pd
import xarray as xr

from etesian.methods.statistics.verdicts import LEVEL, Verdict, coded


def _on_lifts(q: np.ndarray, lift: np.ndarray) -> np.ndarray:
    words = [str(Verdict.TOO_FEW), str(Verdict.UNCLEAR), str(Verdict.MORE)]
    return np.select([np.isnan(q), q >= LEVEL, lift > 1], words, str(Verdict.FEWER))


def migrated_table(table: pd.DataFrame) -> pd.DataFrame:
    if any(str(name).endswith("verdict") for name in table):
        return table
    if "q" in table and "lift_adjusted" in table:
        return table.assign(verdict=_on_lifts(table.q.to_numpy(), table.lift_adjusted.to_numpy()))
    for quantity in (name for name in ("frequency", "mean") if f"{name}_low" in table):
        sides = [table[f"{quantity}_low"] > 0, table[f"{quantity}_high"] < 0]
        table[f"{quantity}_verdict"] = np.select(sides, [str(Verdict.MORE), str(Verdict.FEWER)], str(Verdict.UNCLEAR))
    return table


def migrated_maps(maps: xr.Dataset) -> xr.Dataset:
    if "verdict" in maps or "q" not in maps or "lift_adjusted" not in maps:
        return maps
    codes, legend = coded(_on_lifts(maps["q"].values, maps["lift_adjusted"].values))
    return maps.assign(verdict=(maps["q"].dims, codes, legend))
