"""Settings of a comparison's runs: a path for all of them, and the job of each."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from etesian.config.base import MonthsUsed, Name, Node, Period, Settings, Warming, union_of_months
from etesian.config.definitions import Method
from etesian.config.fields import FilesField, TableField, is_url
from etesian.config.patterns import MODEL_READER, AssignedPatterns

PLACEHOLDER = re.compile(r"\{(model|experiment|member)\}")
RUN = "run"
"""The type of a run's job, and the kind of its result."""
PROBLEM = "problem"
"""The attribute in which a broken run's result says why."""
BROKEN = "broken.txt"
"""Beside that result. The run is then tried again, since its disk may only have been away."""


def _from_files(raw: Any) -> Any:
    return {"source": "files", **raw} if isinstance(raw, Mapping) else raw


RunField = Annotated[FilesField | TableField, Field(discriminator="source"), BeforeValidator(_from_files)]


class Runs(Settings):
    fields: dict[Name, RunField] = Field(
        min_length=1, description="For each trained field, a field whose path has {model}, {experiment} and {member}."
    )
    target: RunField | None = Field(None, description="Likewise, the target variable.")
    global_temperature: RunField | None = Field(None, description="Likewise: a global mean, or a global field.")

    def by_key(self) -> dict[str, Any]:
        others = {key: getattr(self, key) for key in ("target", "global_temperature") if getattr(self, key)}
        return {f"fields.{name}": field for name, field in self.fields.items()} | others

    def with_paths(self, paths: Mapping[str, list[str]]) -> Runs:
        fields = {key: field.model_copy(update={"path": paths[key]}) for key, field in self.by_key().items()}
        return self.model_copy(update={"fields": {name: fields.pop(f"fields.{name}") for name in self.fields}} | fields)

    def check_templates(self) -> None:
        named = {
            key: {frozenset(PLACEHOLDER.findall(path)) for path in field.path} for key, field in self.by_key().items()
        }
        for key, field in self.by_key().items():
            if any(map(is_url, field.path)) or any("experiment" not in own for own in named[key]):
                raise ValueError(f"runs.{key}.path must be local, and have {{experiment}} where its name stands")
        if len(set().union(*named.values())) > 1:
            raise ValueError("all paths of runs must have the same of {model}, {experiment} and {member}")


class Compares(Node):
    """What a comparison and the jobs of its runs share."""

    refers = {"patterns": "patterns", "target": "fields", "events": "events"}
    reads = ("model",)
    patterns: Name | None = Field(None, description="The reference's classification.")
    model: str | None = Field(None, description="In place of `patterns`: their `model.nc`.")
    target: Name | None = Field(None, description="The reference's field whose area mean is compared.")
    events: Name | None = Field(None, description="In place of `target`: events; for `models`, of one series.")
    threshold: Literal["reference", "own"] | None = Field(
        None, description="Whose threshold a model's events use: by default the reference's, and for `runs` their own."
    )
    warming: Warming = "separate"
    baseline: Period = Field(Period(), description="For `runs`: the part of the baseline experiment that counts.")

    def assigning(self, fields: Mapping[str, str], remove_bias: Any) -> AssignedPatterns:
        origin: dict[str, Any] = {"patterns": self.patterns, "model": self.model, "links": []}
        return AssignedPatterns(
            method="assign", fields=dict(fields), remove_bias=remove_bias, warming=self.warming, **origin
        )

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        if not self.patterns:
            return None
        events = [study.events[self.events].months_read(study, field)] if self.events else []
        return union_of_months(study.nodes["patterns", self.patterns].months_classified(study), *events)

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        return study.inputs("events", self.events) if self.events else []


class RunNode(Compares):
    """One member of one experiment of one model. Nothing in it depends on the other models."""

    definition = Method("analysis.comparisons.run:summarise", "", reader=MODEL_READER, takes_ensembles=True)
    own: Runs
    earlier: Runs | None
    """Its run of the baseline experiment, unless it is that."""

    def file_patterns(self) -> Iterator[tuple[str, str]]:
        yield from super().file_patterns()
        for side, runs in (("own", self.own), ("earlier", self.earlier)):
            for key, field in runs.by_key().items() if runs else ():
                yield from ((f"{side}.{key}.{part}", path) for part, path in field.file_patterns())
