"""numba, with its machine code kept on disk wherever that can be done."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable, **options: Any) -> Any:
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:
        # Neither the installation nor a home can be written to, so each process compiles for itself.
        return njit(nogil=True, **options)(function)


def inlined(function: Callable) -> Any:
    """For a few lines within an inner loop, where a call would cost more than they do."""
    return compiled(function, inline="always")
