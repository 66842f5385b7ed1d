"""A job: one call of one stage, and all that decides its result."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from etesian.config.base import Node
from etesian.config.definitions import JobType, Method, Reader, module_of
from etesian.config.loading import load_node
from etesian.errors import StudyError
from etesian.planning.identity import canonical, digest
from etesian.planning.job_types import JOB_TYPES
from etesian.planning.manifests import read_manifest
from etesian.planning.outputs import Record, stage_of
from etesian.planning.places import DOWNLOADS
from etesian.planning.states import content_digest, marks_of, state_of
from etesian.planning.user_files import files_state, named, user_paths

_SENT = ("stage", "target", "settings", "inputs", "identity", "stamp", "files", "code", "forecasts", "missing")


@dataclass
class Job:
    stage: str
    """Its name in `JOB_TYPES`."""
    label: str
    """Names the node in messages."""
    target: str
    """The folder of results, or the one file, that the job writes."""
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    """Where the results of other nodes lie, by kind and name."""
    identity: str = ""
    """Equal for jobs with equal results, in any study and directory, given the same downloads."""
    stamp: str = ""
    """The file that it writes last. Its name holds the identity, and the places of all inputs."""
    files: str = ""
    """A digest of the user's files that it reads."""
    needs: list[str] = field(default_factory=list)
    """The stamps that Snakemake must provide first."""
    rule: str = ""
    log: str = ""
    size: float = 0
    """A rough estimate of the bytes that it works through."""
    fields: list[str] = field(default_factory=list)
    """The manifests of all fields that it stems from."""
    code: list[str] = field(default_factory=list)
    """What its stage loads by name."""
    forecasts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The `settings` and `downloads` of each forecast field. These have no store, and the job reads them itself."""
    missing: dict[str, str] = field(default_factory=dict)
    """The runs that a comparison lacks, and why. It fails only when the others are done."""
    definition: Method | Reader | None = None

    def __post_init__(self) -> None:
        # As another process would get them: the order of keys must decide nothing.
        self.settings = json.loads(canonical(self.settings))

    @cached_property
    def spec(self) -> str:
        return canonical({key: getattr(self, key) for key in _SENT})

    @property
    def type(self) -> JobType:
        return JOB_TYPES[self.stage]

    @property
    def name(self) -> str:
        """Of its node."""
        return self.label.partition(".")[2]

    def modules(self) -> list[str]:
        """Where the code begins that it runs."""
        return [module_of(path) for path in (f"stages.{self.type.stage}", *self.code)]

    @property
    def is_shared(self) -> bool:
        """Whether it writes one file in `resources/`, which other studies use too."""
        return not self.type.files

    def input(self, kind: str, name: str) -> Path:
        return Path(self.inputs[kind][name])

    def node(self) -> Any:
        """The node's checked settings."""
        return load_node(self.stage, self.name, self.settings)

    def _nodes_with_files(self) -> list[Node]:
        return [
            self.node(),
            *(load_node("fields", name, own["settings"]) for name, own in sorted(self.forecasts.items())),
        ]

    def user_paths(self) -> list[str]:
        return [path for node in self._nodes_with_files() for path in user_paths(node)] if self.files else []

    def has_changed_files(self) -> bool:
        return bool(self.files) and files_state(*self._nodes_with_files()).digest != self.files

    def fetched(self) -> str:
        """A digest of the downloads behind its inputs, as they lie on disk."""
        return all_fetched(map(_fetched_for, self.needs))

    def _read_in_place(self) -> list[dict]:
        manifests = (read_manifest(Path(path)) for path in self.inputs.get("fields", {}).values())
        return [manifest["in_place"] for manifest in manifests if "in_place" in manifest]

    @cached_property
    def _first_marks(self) -> dict[str, Any]:
        paths = self.user_paths()
        return {path: marks_of(path) for path in [*paths, *(place["path"] for place in self._read_in_place())]}

    def check_inputs(self) -> None:
        """The user's files must be those that the job is named after, and untouched since this was first asked."""
        changed = [path for path, marks in self._first_marks.items() if marks_of(path) != marks]
        changed += [place["path"] for place in self._read_in_place() if state_of(place["path"]) != place["state"]]
        if self.has_changed_files():
            changed.append(named(self.user_paths()))
        if changed:
            raise StudyError(f"{changed[0]} changed during the run; run again when it is complete")


def all_fetched(parts: Iterable[str]) -> str:
    """Empty where nothing was downloaded."""
    downloaded = [part for part in parts if part]
    return digest(downloaded) if downloaded else ""


def _fetched_for(need: str) -> str:
    """Also makes sure that earlier results are as they were written."""
    path = Path(need)
    if path.is_relative_to(DOWNLOADS):
        return content_digest(need)
    if (stage := stage_of(path)) is None:
        return read_manifest(path)["fetched"]
    record = Record.read(path.parent, stage)
    if record is None or record.stamp != path.name:
        raise StudyError(f"{path.parent} was removed or replaced during the run; run again")
    if damaged := record.damaged(path.parent):
        raise StudyError(f"{damaged[0]} is no longer as it was written; run again to restore it")
    return record.fetched
