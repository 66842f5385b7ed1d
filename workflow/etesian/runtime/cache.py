"""Results shared between working directories, under `snakemake --cache`.

An entry is named by its job's identity, the content of the downloads behind it, and the libraries' versions.
Snakemake's own entries hold only declared outputs, which would leave out a field's pieces and the files that depend on
the method.
"""

import json
import logging
import os
import shutil
from functools import cache
from importlib import metadata
from pathlib import Path

from isal.isal_zlib import crc32

from etesian.errors import StudyError
from etesian.planning.downloads import preliminary_marker
from etesian.planning.identity import digest, identity
from etesian.planning.job_types import DOWNLOAD, FIELD
from etesian.planning.jobs import Job
from etesian.planning.manifests import manifest_parts, read_manifest
from etesian.planning.states import members
from etesian.support.atomic import atomically, exclusively, remove

log = logging.getLogger(__name__)
LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "zarr", "dask", "numba", "eofs", "minisom", "matplotlib")
_ALSO_DECISIVE = ("scikit-learn", "torch", "pvlib", "windpowerlib", "pint", "shapely")
_LISTING, _TARGET = "checksums.json", "target"


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@cache
def libraries() -> str:
    return digest(list(map(_version, LIBRARIES + _ALSO_DECISIVE)))


def _key(job: Job) -> str:
    if job.type is DOWNLOAD:
        return job.identity  # whichever libraries fetched it
    return identity(logic=libraries(), settings=job.identity, reads=job.fetched())


def _place(source: Path, target: Path, link: bool) -> None:
    """Stores never change, and so can share their disk space. Results are the user's to edit."""

    def one(file: str | Path, to: str | Path) -> None:
        try:
            os.link(file, to) if link else shutil.copyfile(file, to)
        except OSError:
            shutil.copyfile(file, to)

    with atomically(target) as scratch:
        shutil.copytree(source, scratch, copy_function=one) if source.is_dir() else one(source, scratch)


def _checksum(file: str) -> int:
    total = 0
    with open(file, "rb") as opened:
        while block := opened.read(2**20):
            total = crc32(block, total)
    return total


def _checksums(folder: Path, known: dict[str, int]) -> dict[str, int]:
    files = {os.path.relpath(file, folder): file for file in members(folder)}
    return known | {name: _checksum(file) for name, file in files.items() if name not in known and name != _LISTING}


def _chunk_checksums(manifest: dict) -> dict[str, int]:
    """As they were when written, so that a chunk damaged since then is not taken for whole."""
    return {
        f"{piece['path']}/values/{row}.{column}": checksum
        for piece in manifest.get("pieces", [])
        for row, row_checksums in enumerate(piece["checksums"])
        for column, checksum in enumerate(row_checksums)
    }


class Entry:
    """The place in the cache for what a job writes to `out`: a folder of results, a manifest or a download."""

    def __init__(self, cache: Path, job: Job, out: Path) -> None:
        if not cache.is_dir():
            raise StudyError(f"SNAKEMAKE_OUTPUT_CACHE names {cache}, which is no folder; create it")
        self.job, self.out, self.folder = job, out, cache / f"etesian-{job.stage}-{_key(job)}"

    def _parts(self, target: Path) -> list[str]:
        return manifest_parts(read_manifest(target)) if self.job.type is FIELD else []

    def _is_whole(self) -> bool:
        try:
            return json.loads((self.folder / _LISTING).read_text()) == _checksums(self.folder, {})
        except OSError, ValueError:
            return False

    def fetch(self) -> bool:
        if not self.folder.exists():
            return False
        if not self._is_whole():
            log.warning(f"the cache's {self.folder} is damaged, and is computed again")
            remove(self.folder)
            return False
        if self.out.is_dir():
            for file in set(self.folder.iterdir()) - {self.folder / _LISTING}:
                _place(file, self.out / file.name, link=False)
        else:
            for part in self._parts(self.folder / _TARGET):
                with exclusively(self.out.parent / Path(part).parts[0]):
                    _place(self.folder / part, self.out.parent / part, link=True)
            _place(self.folder / _TARGET, self.out, link=False)
        log.info("taken from the cache")
        return True

    def _files(self) -> dict[str, Path]:
        if self.out.is_dir():
            return {file.name: file for file in self.out.iterdir()}
        return {_TARGET: self.out} | {part: self.out.parent / part for part in self._parts(self.out)}

    def store(self) -> None:
        """A cache that is full or read-only costs the job nothing."""
        manifest = read_manifest(self.out) if self.job.type is FIELD else {}
        if "in_place" in manifest or preliminary_marker(self.out).exists():
            return
        try:
            with atomically(self.folder) as scratch:
                for name, file in self._files().items():
                    _place(file, scratch / name, link=self.job.type is FIELD and name != _TARGET)
                (scratch / _LISTING).write_text(json.dumps(_checksums(scratch, _chunk_checksums(manifest))))
        except OSError as error:
            log.warning(f"the result could not be put in the cache: {error}")
