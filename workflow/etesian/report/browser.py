"""What the report's pattern browser shows beside the panels that it cuts from the figures."""

from pathlib import Path
from typing import Any

import pandas as pd

from etesian.report.style import MONTHS
from etesian.storage.result_files import read_csv, read_netcdf

TYPICAL = 5


def _typical(labels: pd.DataFrame) -> pd.Series:
    """The days nearest each pattern's centre; without distances, the middles of its longest spells."""
    spell = labels.groupby((labels.pattern.diff() != 0).cumsum()).pattern
    depth = pd.concat([spell.cumcount(), spell.cumcount(ascending=False)], axis=1).min(axis=1)
    ranked = labels.assign(day=labels.time.str[:10], rank=labels.distance.fillna(-depth)).sort_values(
        "rank", kind="stable"
    )
    return ranked.drop_duplicates(["pattern", "day"]).groupby("pattern").head(TYPICAL).groupby("pattern").time.agg(list)


def browser(root: Path, name: str, linked: dict[str, str]) -> dict[str, Any]:
    """`linked` gives each link's patterns."""
    folder = root / "patterns" / name
    legend, months = read_netcdf(folder / "patterns.nc"), read_csv(folder / "monthly.csv")
    typical = _typical(read_csv(folder / "labels.csv"))
    return {
        "sections": [f"patterns-{name}", *(f"links-{link}" for link, patterns in linked.items() if patterns == name)],
        "patterns": [
            {
                "name": label,
                "days": typical.get(number, []),
                "months": [
                    (MONTHS[row.month - 1], row.frequency) for row in months[months.pattern == number].itertuples()
                ],
            }
            for number, label in enumerate(legend["name"].values.tolist(), 1)
        ],
    }
