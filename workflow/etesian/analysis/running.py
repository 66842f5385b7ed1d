"""The one way into the analysis, for the workflow and for Python."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from etesian.analysis.result import Result
from etesian.config.base import Inputs, Node
from etesian.config.definitions import code_named
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.parallel import one_blas_thread

Arrays = dict[str, np.ndarray]
Remember = Callable[[Any, Callable[[], Arrays]], Arrays]
"""Takes all that some arrays depend on, as JSON, and what computes them. A later job may get them back."""


class Shelf(Protocol):
    """Named sets of arrays that outlast a job. Any may be gone, and tasks in other processes can use it."""

    def get(self, name: str) -> Arrays | None: ...

    def put(self, name: str, arrays: Arrays) -> None: ...


Shelves = Callable[[Any], Shelf]
"""Takes, as JSON, what a shelf is for."""


@dataclass(frozen=True)
class Workspace:
    """Room for what need not fit in memory."""

    name: str
    keep: Callable[[Iterable[Exceedances]], Sequence[Exceedances]]
    """Takes the blocks of an event record as they come."""
    scratch: Path
    """A folder, made on use. A training that finds its checkpoint there goes on from it."""
    remember: Remember
    shelves: Shelves | None = None


def refuse_members(name: str, members: list[str]) -> None:
    if members:
        raise StudyError(f"'{name}' has {len(members)} ensemble members; pick one with the field's select key")


def analyse(settings: Node, inputs: Inputs, workspace: Workspace | None, given: Any = None) -> Result:
    """`given` is the content of the user's own file, for a method that reads one."""
    method, arguments = settings.definition, settings.arguments(inputs)
    if not method.takes_ensembles:
        for name, field in inputs.get("fields", {}).items():
            refuse_members(name, field.meta.members)
        for name, patterns in inputs.get("patterns", {}).items():
            refuse_members(name, patterns.classification.members)
    if method.needs_workspace:
        arguments["workspace"] = workspace
    if method.reader:
        arguments["given"] = given
    code = code_named(method.code)
    try:
        with one_blas_thread():
            result = code(settings, **arguments)
            result.inputs = inputs
            for path in settings.afterwards():
                result = code_named(path)(result, given)
    except UnfitInput as error:
        raise StudyError(str(error)) from None
    return result
