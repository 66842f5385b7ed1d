"""What can be said of a result, in tables and in maps."""

from enum import StrEnum

import numpy as np

LEVEL = 0.05


class Verdict(StrEnum):
    FEWER = "fewer"
    UNCLEAR = "unclear"
    MORE = "more"
    TOO_FEW = "too few"
    SOUND = "sound"
    POOR_FIT = "poor fit"
    AT_BOUND = "at the bound"
    TOO_RARE = "beyond the record"
    ABOVE_NOISE = "above noise"
    NOISE = "within noise"
    UNMATCHED = "no good analogue"


CODES = {verdict: code for code, verdict in enumerate(Verdict, -1)}
"""How maps hold them: -1 for fewer, 0 for unclear, 1 for more, and so on."""


def coded(verdicts: np.ndarray) -> tuple[np.ndarray, dict]:
    """As numbers, with the CF attributes that explain those."""
    legend = {"flag_values": np.array(list(CODES.values()), float)}
    meanings = " ".join(verdict.replace(" ", "_") for verdict in CODES)
    return np.select([verdicts == str(word) for word in CODES], list(CODES.values())), {
        **legend,
        "flag_meanings": meanings,
    }
