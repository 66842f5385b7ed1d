"""Arrays that a job has worked out for a part of its input, kept so that its successor need not."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from isal.isal_zlib import crc32

from etesian.planning.identity import identity
from etesian.support.atomic import atomically, remove

Arrays = dict[str, np.ndarray]


class Shelf:
    """A file for each set of arrays: their names, the arrays, and their checksums. Zip's would take twice as long."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def get(self, name: str) -> Arrays | None:
        try:
            with (self.folder / name).open("rb") as file:
                names = np.load(file)
                arrays, checksums = [np.load(file) for _ in names], np.load(file)
        except Exception:  # NumPy has several for a damaged header
            return None
        is_whole = np.array_equal(checksums, _checksums([names, *arrays]))
        return dict(zip(names.tolist(), arrays, strict=True)) if is_whole else None

    def put(self, name: str, arrays: Arrays) -> None:
        records = [np.array(list(arrays)), *arrays.values()]
        with suppress(OSError), atomically(self.folder / name) as scratch, scratch.open("wb") as file:
            for record in [*records, _checksums(records)]:
                np.save(file, record, allow_pickle=False)


def _checksums(arrays: list[np.ndarray]) -> np.ndarray:
    forms = (crc32(f"{array.dtype}{array.shape}".encode()) for array in arrays)
    return np.array([crc32(array.ravel().view(np.uint8), form) for array, form in zip(arrays, forms, strict=True)])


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

    def shelf(self, purpose: Any) -> Shelf:
        folder = self.folder / identity(logic=self.logic, settings=purpose, reads=None)
        self.used.add(folder)
        for abandoned in folder.glob(".*.partial"):
            remove(abandoned)
        return Shelf(folder)

    def drop_unused(self) -> None:
        for path in set(self.folder.glob("*")) - self.used:
            remove(path)
