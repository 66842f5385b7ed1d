"""Compares a plan with what lies on disk, and moves aside the results that no longer hold."""

import html
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from etesian.config.kinds import KINDS
from etesian.config.scenarios import BROKEN, RUN
from etesian.errors import StudyError
from etesian.planning.job_types import DOWNLOAD, OUTPUTS
from etesian.planning.jobs import Job, all_fetched
from etesian.planning.manifests import manifest_parts, whole_manifest
from etesian.planning.outputs import OUTDATED_REPORT, Record, place_of, written_by
from etesian.planning.places import FIELDS
from etesian.planning.plan import Plan
from etesian.planning.retired import retire
from etesian.planning.states import content_digest
from etesian.support.atomic import atomically, remove, remove_if_empty

log = logging.getLogger(__name__)
_BANNER = (
    '<body>\n<p role="alert" style="background: #fde0dc; border: 2px solid #b3261e; padding: .5rem 1rem">'
    "<strong>Out of date.</strong> {} No run has reached a new report since.</p>"
)


@dataclass(frozen=True)
class Slot:
    """The place of one job's results. A folder can hold those of two stages."""

    folder: Path
    stage: str


def _slots(study: Path) -> Iterator[Slot]:
    """All that a study of any config could have filled."""
    yield from (Slot(study, stage) for stage in ("report", "leaderboard", "inventory", "agreement"))
    yield Slot(study / "figures/leaderboard", "figures")
    for kind in KINDS:
        yield from (Slot(folder, kind) for folder in study.glob(f"{kind}/*/"))
        yield from (Slot(folder, "figures") for folder in study.glob(f"figures/{kind}/*/"))
    yield from (Slot(folder, "composites") for folder in study.glob("patterns/*/"))
    yield from (Slot(folder, "model") for kind in ("patterns", "links") for folder in study.glob(f"{kind}/*/"))
    yield from (Slot(folder, RUN) for folder in study.glob("comparisons/*/runs/*/"))
    yield from (Slot(folder, "bulletin") for folder in study.glob("outlooks/*/"))


def _as_fetched_now(plan: Plan) -> dict[str, str | None]:
    """By stamp, what `Job.fetched` will be. None where a download is missing, which alone outdates nothing."""
    fetched: dict[str, str | None] = {
        str(piece.path): content_digest(str(piece.path)) if piece.path.exists() else None
        for pieces in plan.downloads.values()
        for piece in pieces
    }
    for job in plan.jobs():
        if job.type is not DOWNLOAD:
            parts = [fetched[need] for need in job.needs]
            fetched[job.stamp] = None if None in parts else all_fetched(map(str, parts))
    return fetched


class Review:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.damaged: list[Path] = []
        self._fetched = _as_fetched_now(plan)
        self._planned = {Slot(Path(job.target), job.stage): job for job in plan.jobs() if not job.is_shared}
        self.due = {job.stamp for job in self._planned.values() if not self._is_current(job)}
        """The stamps of results that must be made, or made again."""
        self.outdated = [
            slot
            for slot in _slots(Path(plan.folder))
            if (self._planned[slot].stamp in self.due if slot in self._planned else not self._is_the_users(slot))
            and self._files(slot)
        ]

    @cached_property
    def _folders_read(self) -> set[Path]:
        return {Path(path).resolve().parent for job in self.plan.jobs() for path in job.user_paths()}

    def _is_the_users(self, slot: Slot) -> bool:
        """A copy of another node's folder, or one that the study reads as its input."""
        record = Record.read(slot.folder, slot.stage)
        if record and record.place != place_of(slot.folder):
            return True
        return bool(written_by(slot.folder, slot.stage)) and slot.folder.resolve() in self._folders_read

    def _is_current(self, job: Job) -> bool:
        stamp, record = Path(job.stamp), Record.read(Path(job.target), job.stage)
        if not (record and stamp.exists() and record.stamp == stamp.name):
            return False
        if Path(job.target, BROKEN).exists():
            return False
        damaged = record.damaged(Path(job.target))
        self.damaged += [file for file in damaged if file.exists()]
        return not damaged and self._fetched[job.stamp] in (None, record.fetched)

    def _files(self, slot: Slot) -> list[Path]:
        files = written_by(slot.folder, slot.stage)
        if slot in self._planned and slot.stage != "figures":
            # The job would write over these, whoever put them there.
            files += [file for file in slot.folder.glob("*") if OUTPUTS[slot.stage].allows(file.name)]
        return list(dict.fromkeys(files))

    def is_stored(self, field: Job) -> bool:
        manifest = whole_manifest(Path(field.target))
        return bool(
            manifest
            and self._fetched[field.stamp] in (None, manifest.get("fetched"))
            and all((FIELDS / part).exists() for part in manifest_parts(manifest))
        )

    def drop_broken_manifests(self) -> None:
        """Snakemake then makes each again when a job needs it, from the pieces that still hold."""
        for job in self.plan.jobs("fields"):
            if not self.is_stored(job):
                Path(job.target).unlink(missing_ok=True)

    def retire_outdated(self) -> None:
        if self.plan.report.stamp in self.due:
            mark_report(Path(self.plan.folder), "The study or its inputs have changed.")
        for slot in self.outdated:
            if not OUTPUTS[slot.stage].is_reusable or (slot.folder / BROKEN).exists():
                for file in written_by(slot.folder, slot.stage):
                    remove(file)
                continue
            files = self._files(slot)
            home = retire(files, slot.folder, slot.stage, self._planned.get(slot))
            for file in set(files) & set(self.damaged):
                log.warning(f"{file} is not as it was written, and is made again. The old one is in {home}")
            remove_if_empty(slot.folder, up_to=Path(self.plan.folder))


def mark_report(study: Path, reason: str) -> None:
    """The old report stays at hand under another name, and says that it is out of date."""
    report = study / "report.html"
    if report not in written_by(study, "report"):
        return
    try:
        page = report.read_text(encoding="utf-8", errors="replace")
        with atomically(study / OUTDATED_REPORT) as scratch:
            scratch.write_text(page.replace("<body>", _BANNER.format(html.escape(reason)), 1), encoding="utf-8")
    except OSError as error:
        raise StudyError(f"{study} cannot be written ({error.strerror}); mend that, then run again") from None
    report.unlink()
    (study / "summary.txt").unlink(missing_ok=True)
