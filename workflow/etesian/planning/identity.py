"""The names of stored things. Pieces, results and cache entries all get theirs from `identity`."""

import hashlib
import json
from typing import Any


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


def identity(*, logic: Any, settings: Any, reads: Any) -> str:
    """A name that changes whenever the thing's content could.

    Args:
        logic: The version of the code that makes it; see `etesian.planning.logic`.
        settings: What the user has chosen, without the places where files lie.
        reads: All that it is made from: the states of files, and the identities of other stored things.
    """
    return digest({"logic": logic, "settings": settings, "reads": reads})
