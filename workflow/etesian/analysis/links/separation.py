"""How few of the steps hold how many of the events."""

import numpy as np
import pandas as pd

from etesian.analysis.links.pairing import Pairing
from etesian.config.links import LinksNode
from etesian.methods.statistics.contingency import Counts, ratio


def separation_table(settings: LinksNode, pair: Pairing, regional: Counts) -> pd.DataFrame:
    """Cumulative shares of all sites' steps and events, with the patterns taken by falling rate in each period."""
    tables = []
    for steps in [pair.times.steps_within(period) for period in settings.periods] or [np.arange(len(pair.times))]:
        total = Counts(*(part[steps, -1:] for part in regional.parts())).by(pair.labels[steps], pair.count)
        count, events = np.bincount(pair.labels[steps], minlength=pair.count), total.events[:, 0]
        order = np.argsort(-ratio(events, total.observed[:, 0]), kind="stable")
        order = order[count[order] > 0]
        shares = {
            "step_share": count[order].cumsum() / len(steps),
            "event_share": ratio(events[order].cumsum(), events.sum()),
        }
        tables.append(pd.DataFrame({"pattern": order + 1, **shares, "period": pair.times[steps].span()}))
    return pd.concat(tables, ignore_index=True)
