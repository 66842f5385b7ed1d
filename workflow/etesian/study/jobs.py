"""A job: one call of one stage, and all that decides its result."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from etesian.study.fingerprints import canonical, digest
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

    @cached_property
    def spec(self) -> str:
        return canonical({key: getattr(self, key) for key in ("stage", "target", "settings", "inputs", "depends")})

    @property
    def stamp(self) -> str:
        """A file that exists only while the results belong to this very spec.

        Snakemake forgets old params with its `.snakemake` folder, and would then keep stale results.
        """
        if self.stage in ("fields", "download"):
            return self.target
        return f"{self.target}/.{self.stage}-{digest(self.spec)}"

    @property
    def rule(self) -> str:
        return self.label if self.label.startswith(self.stage) else f"{self.stage}.{self.label}"

    @property
    def threads(self) -> int:
        """Small jobs are mostly start-up, and are better run side by side. Snakemake caps this at --cores."""
        return 1 if self.size < 50e6 else 8

    def files(self, *names: str) -> list[str]:
        return [*(f"{self.target}/{name}" for name in names), self.stamp]

    def input(self, kind: str, name: str) -> Path:
        return Path(self.inputs[kind][name])

    def node(self) -> Any:
        """The node's checked settings."""
        return TypeAdapter(NODE_TYPES[self.stage]).validate_python(self.settings)
