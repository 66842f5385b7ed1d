"""Others' Zarr stores, read so that an absent chunk is an error. Zarr itself would return fill values."""

from typing import Any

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

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        found = await super().get(key, *arguments, **options)
        if not key.lower().startswith(f"{self.variable.lower()}/") or key.endswith(_METADATA):
            return found
        if found is None and not self.sparse:
            raise StudyError(
                f"{self.name} lacks the chunk {key}; restore it, or, if chunks that hold only fill values were left "
                "out on purpose, set sparse: true"
            )
        # Blosc trusts the length in its header, and would read on past the end of a file that was cut short.
        if self.blosc and found is not None and len(found) < max(16, int.from_bytes(found[12:16].to_bytes(), "little")):
            raise StudyError(f"{self.name} has a damaged chunk, {key}; restore it")
        return found
