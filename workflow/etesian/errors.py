"""Failures that the user can mend."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class StudyError(ValueError):
    """Names the key, file or value at fault and the way out. Shown as one line, without a traceback."""


@contextmanager
def naming(where: str) -> Iterator[None]:
    """Puts the key or file at fault before the message of any error inside."""
    try:
        yield
    except StudyError as error:
        raise StudyError(f"{where}: {error}") from None


def suggest(wrong: object, valid: Iterable[object]) -> str:
    """The nearest valid name as a question, or else a list of them."""
    names = sorted(map(str, valid))
    by_lower = {name.lower(): name for name in names}
    if close := get_close_matches(str(wrong).lower(), by_lower, n=1):
        return f"did you mean '{by_lower[close[0]]}'?"
    if not names:
        return "there are none"
    return "choose from " + ", ".join(names[:30]) + (", …" if len(names) > 30 else "")


def check_format(path: object, found: int, known: int) -> None:
    if found > known:
        raise StudyError(f"{path} has format {found}, from a later release; upgrade Etesian")


def error_line(message: object) -> str:
    return "error: " + " ".join(str(message).split())


@contextmanager
def leaving_on_error() -> Iterator[None]:
    """For code that Snakemake calls, which would add a traceback: one line on the terminal, and exit status 1."""
    try:
        yield
    except (StudyError, OSError) as error:
        print(error_line(error), file=sys.stderr)
        raise SystemExit(1) from None
