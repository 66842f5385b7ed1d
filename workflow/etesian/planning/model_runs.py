"""The runs that a comparison's paths find, and those that are missing among them."""

import glob
import os
import re
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from etesian.config.comparisons import ComparisonsNode
from etesian.config.scenarios import PLACEHOLDER, RunNode, Runs
from etesian.errors import StudyError, suggest
from etesian.planning.identity import digest

MOST_RUNS = 500
"""The comparison's command line names each."""


class RunName(NamedTuple):
    """A part that the paths do not name is empty."""

    model: str
    experiment: str
    member: str

    def __str__(self) -> str:
        return "/".join(self).strip("/")

    @property
    def folder(self) -> str:
        plain = ".".join(filter(None, self))
        is_safe = all(re.fullmatch(r"[\w-]*", part) for part in self)
        return plain if is_safe else f"{re.sub(r'[^\w-]', '_', plain)[:60]}-{digest(self)[:6]}"


def _expression(template: str) -> re.Pattern:
    """A name that never stands alone between slashes has no underscore, as in CMIP's file names."""
    parts, seen = [], set()
    for piece in re.split(r"(\{(?:model|experiment|member|year)\}|\*\*/?|[*?]|\[[^]]+\])", template):
        if match := PLACEHOLDER.fullmatch(piece):
            letters = "[^/]" if piece in template.split("/") else "[^/_]"
            parts.append(f"(?P={match[1]})" if piece in seen else f"(?P<{match[1]}>{letters}+)")
            seen.add(piece)
        else:
            wild = {"{year}": r"\d{4}", "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
            parts.append(wild.get(piece) or ("[^/]" if re.fullmatch(r"\[[^]]+\]", piece) else re.escape(piece)))
    return re.compile("".join(parts))


def _found_by(template: str) -> set[RunName]:
    template = os.path.normpath(os.path.expanduser(template))
    expression, found = _expression(template), set()
    for path in glob.glob(
        PLACEHOLDER.sub("*", template.replace("{year}", "*"))
        .replace("**/", "\0")
        .replace("**", "*")
        .replace("\0", "**/"),
        recursive=True,
    ):
        if not (match := expression.fullmatch(path)):
            raise StudyError(
                f"{path} fits {template} for no one model, experiment and member; move it, or narrow the path"
            )
        found.add(RunName(*(match.groupdict().get(part, "") for part in RunName._fields)))
    return found


def _is_excluded(run: RunName, pattern: str) -> bool:
    """A pattern may leave out the parts that follow, and those that the paths do not name."""
    parts, named = pattern.strip("/").split("/"), [part for part in run if part]
    return len(parts) <= len(named) and all(map(fnmatchcase, named, parts, strict=False))


class FoundRuns(NamedTuple):
    nodes: dict[RunName, RunNode]
    missing: dict[str, str]
    """Why, by `model/experiment/member`."""


def _paths(runs: Runs, run: RunName) -> Runs:
    def filled(path: str) -> str:
        return PLACEHOLDER.sub(lambda match: glob.escape(getattr(run, match[1])), path)

    return runs.with_paths({key: list(map(filled, field.path)) for key, field in runs.by_key().items()})


def find_runs(settings: ComparisonsNode) -> FoundRuns:
    """Each member of each model must have every experiment and every field, unless it is excluded."""
    assert settings.runs
    fields, baseline = settings.runs.by_key(), settings.baseline_experiment
    held = {key: set.intersection(*map(_found_by, field.path)) for key, field in fields.items()}
    if empty := [key for key, runs in held.items() if not runs]:
        raise StudyError(
            f"runs.{empty[0]}: no file matches {fields[empty[0]].path[0]}; relative paths start in {os.getcwd()}"
        )
    seen = set().union(*held.values())
    if baseline not in (experiments := {run.experiment for run in seen}):
        raise StudyError(f"baseline_experiment: no run is of '{baseline}'; {suggest(baseline, experiments)}")
    due = [
        RunName(model, experiment, member)
        for (model, member), experiment in product({(run.model, run.member) for run in seen}, experiments)
    ]
    for pattern in settings.exclude:
        if not any(_is_excluded(run, pattern) for run in due):
            raise StudyError(
                f"exclude: no run is '{pattern}'; {suggest(pattern, {*map(str, due), *(run.model for run in due)})}"
            )
    due = sorted(run for run in due if not any(_is_excluded(run, pattern) for pattern in settings.exclude))
    if not due or len(due) > MOST_RUNS:
        raise StudyError(
            f"runs: there are {len(due)}, and a comparison takes 1 to {MOST_RUNS}; change exclude or the paths"
        )
    lacking = {run: [key for key in fields if run not in held[key]] for run in due}
    nodes, missing = {}, {}
    for run in due:
        earlier = run._replace(experiment=baseline)
        if lacking[run]:
            missing["/".join(run)] = f"no file matches {_paths(settings.runs, run).by_key()[lacking[run][0]].path[0]}"
        elif earlier not in lacking:
            missing["/".join(run)] = f"its baseline {earlier} is excluded"
        elif not lacking[earlier]:
            nodes[run] = settings.for_run(
                _paths(settings.runs, run), None if run == earlier else _paths(settings.runs, earlier)
            )
    return FoundRuns(nodes, missing)
