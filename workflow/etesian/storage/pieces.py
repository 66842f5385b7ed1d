"""Arrays that a job has worked out for a part of its input, kept so that its successor need not."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from etesian.planning.identity import identity
from etesian.support.atomic import atomically, remove

Arrays = dict[str, np.ndarray]


class Pieces:
    """They only save time: one that is absent or damaged is computed again."""

    def __init__(self, folder: Path, logic: Any = None) -> None:
        self.folder, self.logic, self.used = folder, logic, set[Path]()

    def get(self, reads: Any, compute: Callable[[], Arrays]) -> Arrays:
        path = self.folder / f"{identity(logic=self.logic, settings=None, reads=reads)}.npz"
        self.used.add(path)
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as stored:
            return dict(stored)
        arrays = compute()
        with atomically(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
        return arrays

    def drop_unused(self) -> None:
        for path in set(self.folder.glob("*")) - self.used if self.used else ():
            remove(path)
