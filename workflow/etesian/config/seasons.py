"""Months by name: `DJF`, `Jan` or `Nov-Mar`."""

import re
from typing import Any

_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_INITIALS = "".join(name[0] for name in _NAMES)


def _month(word: str) -> int | None:
    if word.isdecimal():
        return int(word)
    return next((number for number, name in enumerate(_NAMES, 1) if len(word) >= 3 and name.startswith(word)), None)


def _run(first: int, count: int) -> list[int]:
    return [(first - 1 + later) % 12 + 1 for later in range(count)]


def _named(text: str) -> list[int]:
    word = text.strip().lower()
    if month := _month(word):
        return [month]
    if 2 <= len(word) <= 12 and word in 2 * _INITIALS:
        return _run((2 * _INITIALS).index(word) + 1, len(word))
    ends = [_month(end) or 0 for end in re.split(r" *[-–] *", word)]
    if len(ends) == 2 and all(1 <= end <= 12 for end in ends):
        return _run(ends[0], (ends[1] - ends[0]) % 12 + 1)
    raise ValueError(f"write {text[:40]!r} as months: numbers from 1 to 12, names, initials such as DJF, or Nov-Mar")


def month_numbers(value: Any) -> Any:
    """Anything but text is left for the field's own check."""
    if value is None:
        return None
    items = value if isinstance(value, list | tuple) else [value]
    return [month for item in items for month in (_named(item) if isinstance(item, str) else [item])]


def season_name(months: list[int]) -> str:
    """Initials where the months follow each other, in the order given."""
    if len(months) > 1 and months == _run(months[0], len(months)):
        return "".join(_INITIALS[month - 1] for month in months).upper()
    return "+".join(_NAMES[month - 1][:3].title() for month in months)
