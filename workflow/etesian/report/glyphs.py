"""Users' names in scripts that the figures' font lacks."""

import logging
from functools import cache

from anyascii import anyascii
from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

log = logging.getLogger(__name__)
USUAL = "DejaVu Sans"


@cache
def _family(character: str) -> str | None:
    """An installed font that has it."""
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != USUAL, font.name, font.fname))
    for font in fonts:
        is_plain = font.style == "normal" and font.weight == 400 and not font.name.startswith(("Last Resort", "cm"))
        if is_plain and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None


def _lacks(text: str) -> bool:
    return any(_family(character) != USUAL for character in text if not character.isascii())


def _mend(text: Text) -> None:
    families = {character: _family(character) for character in text.get_text() if not character.isascii()}
    text.set_fontfamily([USUAL, *sorted({family for family in families.values() if family} - {USUAL})])
    if absent := {character for character, family in families.items() if family is None}:
        log.warning(
            f"no installed font has '{text.get_text()}', so figures spell it in Latin; install one, such as Noto"
        )
        text.set_text("".join(anyascii(letter) if letter in absent else letter for letter in text.get_text()))


def mend_glyphs(figure: Figure) -> None:
    """Take them from another font, or else spell them in Latin letters."""
    for axis in (axis for ax in figure.axes if ax.axison for axis in (ax.xaxis, ax.yaxis)):
        _mend_ticks(axis)
    for text in figure.findobj(Text):
        if _lacks(text.get_text()):
            _mend(text)


def _mend_ticks(axis: Axis) -> None:
    """An axis writes its labels anew at each drawing."""
    labels = axis.get_ticklabels()
    if any(_lacks(label.get_text()) for label in labels):
        for label in labels:
            _mend(label)
        axis.set_ticks(axis.get_ticklocs(), [label.get_text() for label in labels])
