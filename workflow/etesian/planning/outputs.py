"""The record that vouches for the files that a job has written."""

import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from etesian.planning.job_types import OUTPUTS
from etesian.planning.places import RESULTS
from etesian.planning.states import content_digest
from etesian.support.atomic import atomically

OUTDATED_REPORT = "report.outdated.html"
_STAMP = re.compile(rf"\.({'|'.join(OUTPUTS)})-[0-9a-f]{{16}}")


def stage_of(stamp: Path) -> str | None:
    """None for a file that is no stamp."""
    match = _STAMP.fullmatch(stamp.name)
    return match[1] if match else None


def place_of(folder: Path) -> str:
    return "/".join(folder.relative_to(RESULTS).parts[1:])


@dataclass(frozen=True)
class Record:
    """What one job wrote in its folder. It lies beside the stamp, which Snakemake deletes before a job."""

    place: str
    """Its folder within the study's. A copy elsewhere is the user's."""
    stamp: str
    identity: str
    fetched: str
    """A digest of the downloads behind it, whose content no plan can know beforehand."""
    libraries: str
    files: dict[str, str]
    """The digest of each."""

    @staticmethod
    def path(folder: Path, stage: str) -> Path:
        return folder / f".{stage}.json"

    @classmethod
    def read(cls, folder: Path, stage: str) -> Record | None:
        """None if it is absent or damaged."""
        with suppress(OSError, ValueError, TypeError):
            record = cls(**json.loads(cls.path(folder, stage).read_bytes()))
            if all(map(OUTPUTS[stage].allows, record.files)):
                return record
        return None

    def write(self, folder: Path, stage: str) -> None:
        with atomically(self.path(folder, stage)) as scratch:
            scratch.write_text(json.dumps(asdict(self), indent=1))

    def is_whole(self, file: Path) -> bool:
        return file.is_file() and content_digest(str(file)) == self.files[file.name]

    def damaged(self, folder: Path) -> list[Path]:
        """The files that are missing, or not as they were written."""
        return [folder / name for name in self.files if not self.is_whole(folder / name)]


def written_by(folder: Path, stage: str) -> list[Path]:
    """The files in a folder that a job of this stage has provably written, its stamps and record first."""
    stamps = [path for path in folder.glob(f".{stage}-*") if stage_of(path)]
    record = Record.read(folder, stage)
    names = set(record.files) if record else set()
    for stamp in stamps:
        # A stamp names the files too, one on each line.
        names.update(filter(OUTPUTS[stage].allows, stamp.read_text(errors="replace").split()))
    files = [*stamps, Record.path(folder, stage), *(folder / name for name in sorted(names))]
    return [file for file in files if file.is_file()]
