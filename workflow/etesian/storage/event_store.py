"""An event record as an .npz archive, written and read block by block."""

import io
import os
import struct
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal.isal_zlib import decompress

from etesian.data.event_record import EventRecord
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.errors import StudyError, check_format
from etesian.methods.events.exceedances import Exceedances

FILE, FORMAT = "record.npz", 1


_LOCAL_HEADER = struct.Struct("<14xI8xHH")
"""Of a zip's member: its checksum, and the lengths of the name and the extra field that come before its content."""


class StoredBlocks(Sequence):
    """Members are read where they lie. zipfile's checksums are slow, and the job's record has one."""

    def __init__(self, path: Path, length: int) -> None:
        self.path, self.length = path.absolute(), length
        with zipfile.ZipFile(self.path) as archive:
            self.members = {member.filename: member for member in archive.infolist()}

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: Any) -> Any:
        number = range(self.length)[number]
        members = {key.name: self.members.get(f"{key.name}_{number}.npy") for key in fields(Exceedances)}
        with self.path.open("rb") as file:
            return Exceedances(**{key: _array_of(member, file) for key, member in members.items() if member})


def _array_of(member: zipfile.ZipInfo, file: BinaryIO) -> np.ndarray:
    file.seek(member.header_offset)
    checksum, *lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size))
    if checksum != member.CRC:
        raise StudyError(f"{file.name} has been replaced since it was opened; open the results again")
    file.seek(sum(lengths), os.SEEK_CUR)
    if member.compress_type == zipfile.ZIP_STORED:
        return np.lib.format.read_array(file)
    return np.lib.format.read_array(io.BytesIO(decompress(file.read(member.compress_size), wbits=-15)))


def _put(archive: zipfile.ZipFile, arrays: Mapping[str, Any]) -> None:
    for name, values in arrays.items():
        archive.compression = zipfile.ZIP_DEFLATED if name.startswith("missing") else zipfile.ZIP_STORED
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)


def store_blocks(folder: Path, blocks: Iterable[Exceedances]) -> StoredBlocks:
    length = 0
    with zipfile.ZipFile(folder / FILE, "w", compresslevel=1) as archive:
        for block in blocks:
            _put(archive, {f"{key.name}_{length}": getattr(block, key.name) for key in fields(block)})
            length += 1
    return StoredBlocks(folder / FILE, length)


def store_index(folder: Path, record: EventRecord) -> None:
    """Completes the archive that `store_blocks` began."""
    index = {
        "format": FORMAT,
        "calendar": record.times.calendar,
        "units": record.units,
        "kind": record.kind or "",
        "counts": record.counts,
        "edges": record.edges,
        "is_complete": record.is_complete,
    }
    with zipfile.ZipFile(folder / FILE, "a") as archive:
        _put(archive, index | record.times.arrays() | record.sites.arrays())


def read_record(folder: Path) -> EventRecord:
    with np.load(folder / FILE) as archive:
        check_format(folder / FILE, int(archive.get("format", 1)), FORMAT)
        return EventRecord(
            times=Times(archive["time"], str(archive["calendar"]), archive.get("spans")),
            sites=Sites.from_arrays(archive),
            units=str(archive["units"]),
            kind=str(archive.get("kind", "")) or None,
            counts=archive["counts"],
            edges=archive["edges"],
            blocks=StoredBlocks(folder / FILE, len(archive["edges"]) - 1),
            is_complete=bool(archive.get("is_complete", False)),
        )
