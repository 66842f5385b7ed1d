"""A job: one call of one stage, and all that decides its result."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from etesian.errors import StudyError
from etesian.study.fingerprints import canonical, digest
from etesian.study.inputs import files_state, user_paths
from etesian.study.schema import NODE_TYPES


@dataclass
class Job:
    stage: str
    """The module in `etesian.stages` that does the work."""
    label: str
    """Names the node in messages. It is no part of the fingerprint: stores are shared between names."""
    target: str
    """The folder of results, or the one file, that the job writes."""
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    """Where the results of other nodes lie, by kind and name."""
    depends: dict[str, Any] = field(default_factory=dict)
    """Digests of code, files and earlier jobs."""
    needs: list[str] = field(default_factory=list)
    """The files that Snakemake must provide first."""
    log: str = ""
    size: float = 0
    """A rough estimate of the bytes that it works through."""
    fields: list[str] = field(default_factory=list)
    """The manifests of all fields that it stems from."""

    @cached_property
    def spec(self) -> str:
        return canonical({key: getattr(self, key) for key in ("stage", "target", "settings", "inputs", "depends")})

    @property
    def is_shared(self) -> bool:
        """Whether it writes one file in `resources/`, which other studies use too."""
        return self.stage in ("fields", "download")

    @property
    def stamp(self) -> str:
        """A file that exists only while the results belong to this very spec.

        Snakemake forgets old params with its `.snakemake` folder, and would then keep stale results.
        """
        return self.target if self.is_shared else f"{self.target}/.{self.stage}-{digest(self.spec)}"

    @property
    def rule(self) -> str:
        return self.label if self.label.startswith(self.stage) else f"{self.stage}.{self.label}"

    def files(self, *names: str) -> list[str]:
        return [*(f"{self.target}/{name}" for name in names), self.stamp]

    def input(self, kind: str, name: str) -> Path:
        return Path(self.inputs[kind][name])

    def node(self) -> Any:
        """The node's checked settings."""
        return TypeAdapter(NODE_TYPES[self.stage]).validate_python(self.settings)

    def check_inputs(self) -> None:
        """The user's files must be those that the job is named after, and so must stores that are read in place."""
        expected = [(user_paths(self.node()), self.depends["files"])] if self.depends.get("files") else []
        for path in self.inputs.get("fields", {}).values():
            if place := read_manifest(Path(path)).get("in_place"):
                expected.append(([place["path"]], place["state"]))
        for paths, state in expected:
            if files_state(paths) != state:
                names = paths[0] + f" or another of {len(paths)} files" * (len(paths) > 1)
                raise StudyError(f"{names} changed during the run; run again when it is complete")


def stamped_files(stamp: Path) -> list[Path]:
    return [stamp.parent / Path(name).name for name in stamp.read_text().splitlines()]


def read_manifest(path: Path) -> dict:
    """A damaged one is removed, so that the next run makes it again."""
    try:
        return json.loads(path.read_text())
    except ValueError:
        path.unlink(missing_ok=True)
    except FileNotFoundError:
        pass
    raise StudyError(f"the field store {path} was damaged or removed; run again to rebuild it")


def manifest_parts(manifest: dict) -> list[str]:
    """What a field's manifest needs beside it: its index and its pieces."""
    return [manifest["index"], *(piece["path"] for piece in manifest.get("pieces", []))]
