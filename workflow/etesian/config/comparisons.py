"""Settings of comparisons: climate models against a reference."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from etesian.config.base import Name, Node, Period, Reference, Settings
from etesian.config.patterns import AssignedPatterns


class ComparedModel(Settings):
    fields: dict[Name, Name] = Field(description="For each field that the patterns were trained on, the model's.")
    target: Name | None = Field(None, description="The model's field of the target variable.")


class ComparisonsNode(Node, Period):
    patterns: Name = Field(description="The reference's classification.")
    models: dict[Name, ComparedModel] = Field(min_length=1, description="Each model's `fields` and `target`.")
    target: Name | None = Field(None, description="The reference's field whose area mean is compared.")
    events: Name | None = Field(None, description="In place of `target`: events on one series or an area mean.")
    threshold: Literal["reference", "own"] = Field("reference", description="Whose percentile a model's events use.")
    remove_bias: bool = Field(False, description="Remove each model's mean bias of circulation first.")

    @model_validator(mode="after")
    def _targets_match(self) -> Self:
        if self.target and self.events:
            raise ValueError("give target or events, not both: events bring their own field")
        for name, model in self.models.items():
            if bool(model.target) != bool(self.target or self.events):
                raise ValueError(f"model '{name}' and the comparison must both have a target (or events), or neither")
        return self

    def assignment(self, model: str) -> AssignedPatterns:
        fields = self.models[model].fields
        return AssignedPatterns(
            method="assign", patterns=self.patterns, fields=fields, remove_bias=self.remove_bias, links=[]
        )

    def references(self) -> Iterator[Reference]:
        named = [
            ("patterns", "patterns", self.patterns),
            ("target", "fields", self.target),
            ("events", "events", self.events),
        ]
        for key, model in self.models.items():
            named += [(f"models.{key}", "fields", name) for name in (*model.fields.values(), model.target)]
        return ((key, kind, name) for key, kind, name in named if name)

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        models = [key for name in self.models for key in self.assignment(name).also_reads(study)]
        return models + (study.inputs("events", self.events) if self.events else [])
