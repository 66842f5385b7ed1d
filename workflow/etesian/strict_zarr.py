"""Others' Zarr stores, read so that an absent chunk is an error. Zarr itself would return fill values."""

import os
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from etesian.errors import StudyError

_METADATA = ("zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata")


def _ends_in_blosc(path: str, variable: str) -> bool:
    array = zarr.open_array(path, path=variable, mode="r")
    return not array.shards and "blosc" in repr(array.compressors[-1:]).lower()


class StrictStore(WrapperStore):
    """Only `variable` is held to this, since a coordinate that equals its fill value is often left out."""

    def __init__(
        self, store: Any, name: str = "", variable: str = "", sparse: bool = False, blosc: bool = False
    ) -> None:
        super().__init__(store)
        self.name, self.variable, self.sparse, self.blosc = name, variable, sparse, blosc

    @classmethod
    def at(cls, path: str, variable: str = "", sparse: bool = False) -> "StrictStore":
        if "://" in path:
            return cls(FsspecStore.from_url(path, read_only=True), "the store", variable, sparse)
        return cls(
            LocalStore(path, read_only=True), path, variable, sparse, bool(variable) and _ends_in_blosc(path, variable)
        )

    def _with_store(self, store: Any) -> "StrictStore":
        return StrictStore(store, self.name, self.variable, self.sparse, self.blosc)

    def check(self, key: str, found: Any) -> None:
        """`found` is a chunk's bytes, or None."""
        if found is None and not self.sparse:
            raise StudyError(
                f"{self.name} lacks the chunk {key}; restore it, or, if chunks that hold only fill values were left "
                "out on purpose, set sparse: true"
            )
        # Blosc trusts the length in its header, and would read on past the end of a file that was cut short.
        if self.blosc and found is not None and len(found) < max(16, int.from_bytes(bytes(found[12:16]), "little")):
            raise StudyError(f"{self.name} has a damaged chunk, {key}; restore it")

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        found = await super().get(key, *arguments, **options)
        if key.lower().startswith(f"{self.variable.lower()}/") and not key.endswith(_METADATA):
            self.check(key, None if found is None else found.as_numpy_array())
        return found


def _only_codec(array: Any) -> Any:
    """The compressor of a float32 array whose chunks are nothing but its values, compressed; else None."""
    if array.shards or array.filters or len(array.compressors) != 1 or array.chunks[2:] != array.shape[2:]:
        return None
    if array.metadata.zarr_format == 2:
        return array.compressors[0] if array.order == "C" and array.dtype.str == "<f4" else None
    is_little = array.serializer.to_dict() == {"name": "bytes", "configuration": {"endian": "little"}}
    name = array.compressors[0].to_dict()["name"]
    return numcodecs.get_codec({"id": name}) if is_little and name in ("zstd", "blosc") else None


class Bands:
    """A local float32 array, read in its chunks along the first two dimensions."""

    def __init__(self, path: str, variable: str, sparse: bool) -> None:
        self.store = StrictStore.at(os.path.abspath(path), variable, sparse)
        self.array: Any = zarr.open_array(self.store, path=variable, mode="r")
        self.codec = None if sparse else _only_codec(self.array)

    def _decoded(self, row: int, column: int) -> np.ndarray:
        """Zarr would copy each chunk once more, and all of them in one thread."""
        array, index = self.array, (row, column, *[0] * (self.array.ndim - 2))
        key = f"{self.store.variable}/{array.metadata.encode_chunk_key(index)}"
        file = Path(self.store.name, key)
        packed = file.read_bytes() if file.exists() else None
        self.store.check(key, packed)
        values = np.frombuffer(self.codec.decode(packed), "<f4").reshape(array.chunks)  # type: ignore[union-attr]
        return values[: array.shape[0] - row * array.chunks[0], : array.shape[1] - column * array.chunks[1]]

    def read(self, row: int, column: int) -> np.ndarray:
        box = tuple(slice(i * size, (i + 1) * size) for i, size in zip((row, column), self.array.chunks, strict=False))
        try:
            return self._decoded(row, column) if self.codec else self.array[box]
        except (StudyError, MemoryError):
            raise
        except Exception as error:  # each codec has its own
            raise StudyError(f"{self.store.name} has a damaged chunk ({error}); restore it") from None
