"""What a settings class says of its method or source, and a kind of its nodes.

Code is named as `module:name` within the package. It loads on use, so that planning imports nothing heavy.
"""

import re
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


def code_named(path: str) -> Any:
    return resolve_name(f"etesian.{path}")


def module_of(path: str) -> str:
    return f"etesian.{path.partition(':')[0]}"


@dataclass(frozen=True)
class Method:
    code: str
    """Takes the settings and `Node.arguments`, and returns a result."""
    sentence: str
    """For the report's methods text, filled in with the settings."""
    references: tuple[str, ...] = ()
    files: str = ""
    """What it may write beside the files of its kind."""
    model: str = ""
    """The class of what it fits, where that can be applied to other data."""
    reader: str = ""
    """Opens the user's file that the node `reads`, if it names one. The code gets what it returns as `given`."""
    takes_ensembles: bool = False
    needs_workspace: bool = False
    memory_mb: int = 0
    minutes: int = 0
    """What it takes even on small fields. Each GB adds as many minutes again."""
    is_always_heavy: bool = False


@dataclass(frozen=True)
class Reader:
    """Of a source of fields."""

    code: str
    """Takes the settings and a `Given`, and returns a source."""
    version: int = 1
    """Raise it when the same settings and input give other values. The test of field logic holds this."""
    selects_sites: bool = False
    """Whether the code itself applies `area` and `stride`."""
    memory_factor: float = 0
    """How many times its files' size it holds at once."""


@dataclass(frozen=True)
class Need:
    """Memory in MB: `base`, and parts that grow with the data's size up to the limits that the analysis keeps."""

    base: float
    held: float = 0
    """The most that is held whatever the threads."""
    each_thread: float = 0
    each_thread_on_series: float = 0
    """Instead, up to the size of all steps of the sites that share a chunk."""
    each_site: float = 0
    """In kB, for the maps that it returns."""
    copies: float = 8
    """Of small fields, it holds at most so many."""
    minutes: float = 10
    minutes_each_gb: float = 1
    threads: int = 8


@dataclass(frozen=True, kw_only=True)
class JobType:
    stage: str = "node"
    """The module in `etesian.stages` that does the work."""
    need: Need
    files: str = ""
    """Those that it always writes in its folder. Without any, it writes one file that studies share."""
    optional_files: str = ""
    """Those that depend on the method or the data, as patterns of a regular expression."""
    is_reusable: bool = True
    """Whether the cache or the retired results can stand in for it."""
    loads_late: tuple[str, ...] = ("netCDF4", "dask.array", "distributed")
    """Libraries that it or xarray imports on use, for the fork server to load beforehand."""

    @property
    def declared(self) -> list[str]:
        return self.files.split()

    @property
    def optional(self) -> str:
        return "|".join(self.optional_files.split()) or "(?!)"

    def allows(self, name: str) -> bool:
        return name in self.declared or bool(re.fullmatch(self.optional, name))


@dataclass(frozen=True, kw_only=True)
class Kind(JobType):
    """A section of the config whose nodes each write a folder of results."""

    settings: Any
    result: str
    figures: str
    heading: str
    place_in_report: int
