"""What a reader has dropped, decoded or taken for granted. It all ends in the field's record."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    if (taken := _notes.get()) is not None and text not in taken:
        taken.append(text)


@contextmanager
def taking_notes() -> Iterator[list[str]]:
    taken: list[str] = []
    token = _notes.set(taken)
    try:
        yield taken
    finally:
        _notes.reset(token)
