"""What a variable's name and description tell, in a file or a table."""

import re

from etesian.data.units import measure_of, spelled

_COMPONENT = (
    r"\b([uv] component|(east|north)ward (\w+ ){0,2}(wind|velocity)|[xy] wind|(zonal|meridional) wind|[uv] ?wind)\b"
)
_SPEED = r"\bspeed\b|\bgusts?\b|\bsfcwind\b"


def _words(text: str) -> str:
    return re.sub(r"[_-]", " ", text.lower())


def is_direction(words: str, units: str) -> bool:
    """A temperature can be given in mere `degrees`, and an angle need not go round."""
    words = _words(words)
    if spelled(units) == "degree" or (spelled(units) == "radian" and "direction" in words):
        return not re.search(r"temp|\bt[a-z]{0,3}\d*\b|angle|zenith|elevation|slope|tilt|spread|width|itude", words)
    return not units and bool(re.search(r"\b(from|to|wind|wave) ?dir(ection)?\b", words))


def quantity_of(name: str, words: str, units: str) -> str | None:
    """As `Meta.quantity` has it."""
    words = _words(f"{name} {words}")
    if re.search(r"\bto direction\b", words):
        return "heading"
    if re.search(r"anomal|differen|bias|error", words):
        return None
    if re.search(_COMPONENT, words) or re.fullmatch(r"[uv](\d+m?|as?|wnd)?|\d+[uv]", name.lower()):
        return "component"
    if measure_of(units) == "speed" and re.search(_SPEED, words):
        return "speed"
    return "precipitation" if re.search(r"precip|\brain|\bprcp\b|\btp\b|\bpr\b", words) else None


def height_in(name: str, words: str) -> float | None:
    """Of a wind, as in u100, WS10, 10m_wind_speed, or "10 metre U wind component"."""
    if re.fullmatch(r"[uv]as|sfcwind(max)?", name.lower()):
        return 10
    short = re.fullmatch(r"(?:[uv]|ws|si|fg|wspd|wind)[_ ]?(10|50|75|80|100|120|150|200)m?", name.lower())
    worded = re.search(r"\b(\d{1,3}) ?(?:m|met(?:re|er)s?)\b(?![/ ]s\b)", _words(f"{name} {words}"))
    return float(match[1]) if (match := short or worded) else None
