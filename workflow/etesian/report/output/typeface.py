"""Sets the usual letters of the usual font, for pixels and PDF alike. It needs kerning, and no other shaping."""

import io
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from os.path import basename

import numpy as np
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.ft2font import FT2Font, Kerning, LoadFlags
from matplotlib.path import Path

LETTERS = "".join(map(chr, [*range(0x20, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)])) + "–—‘’“”…−≤≥⁰⁴⁵⁶⁷⁸⁹⁻"
_LETTERS = frozenset(LETTERS)
_FILES = "DejaVuSans.ttf", "DejaVuSans-Bold.ttf"
_SIZE = 1024
"""Pixels to the em at which glyphs are read."""


class Typeface:
    """All lengths are in ems."""

    def __init__(self, file: str) -> None:
        with open(file, "rb") as opened:  # forked jobs would share an open file's position
            self.file, self.face = file, FT2Font(io.BytesIO(opened.read()))
        self.face.set_size(_SIZE, 72)
        self.advances: dict[str, float] = {}
        self._glyphs: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for letter in LETTERS:
            glyph = self.face.load_char(ord(letter), LoadFlags.NO_HINTING)
            points, codes = self.face.get_path()
            self.advances[letter] = glyph.linearHoriAdvance / 2**16 / _SIZE
            self._glyphs[letter] = points / _SIZE, codes
        self.kerning, self.outline = cache(self._kerning), lru_cache(4096)(self._outline)
        self.extent = lru_cache(4096)(self._extent)

    def _kerning(self, first: str, second: str) -> float:
        left, right = (self.face.get_char_index(ord(letter)) for letter in (first, second))
        return self.face.get_kerning(left, right, Kerning.UNSCALED) / self.face.units_per_EM

    def _starts(self, text: str) -> list[float]:
        steps = (self.advances[first] + self.kerning(first, second) for first, second in pairwise(text))
        return list(accumulate(steps, initial=0.0))

    def _outline(self, text: str) -> Path:
        points, codes = zip(*(self._glyphs[letter] for letter in text), strict=True)
        joined = np.concatenate(points)
        joined[:, 0] += np.repeat(self._starts(text), [len(own) for own in codes])
        return Path(joined, np.concatenate(codes))

    def _extent(self, text: str) -> tuple[float, float, float]:
        """Width, height, and depth below the baseline."""
        heights = np.asarray(self.outline(text).vertices)[:, 1]
        top, bottom = float(heights.max(initial=0)), float(heights.min(initial=0))
        return self._starts(text)[-1] + self.advances[text[-1]], top - bottom, -bottom


@cache
def _in_file(file: str) -> Typeface | None:
    return Typeface(file) if basename(file) in _FILES else None


def typeface(properties: FontProperties) -> Typeface | None:
    """None for any other font."""
    return _in_file(findfont(properties).path)


def can_set(text: str) -> bool:
    return bool(text) and _LETTERS.issuperset(text)
