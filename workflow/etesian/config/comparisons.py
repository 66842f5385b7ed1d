"""Settings of comparisons: climate models against a reference."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from etesian.config.base import Inputs, MonthsUsed, Name, Node, Period, Reference, Settings, Warming, union_of_months
from etesian.config.definitions import Method
from etesian.config.patterns import AssignedPatterns


class ComparedModel(Settings):
    fields: dict[Name, Name] = Field(description="For each field that the patterns were trained on, the model's.")
    target: Name | None = Field(None, description="The model's field of the target variable.")
    historical: dict[Name, Name] | None = Field(None, description="As `fields`: the run whose bias is removed.")


class ComparisonsNode(Node, Period):
    refers = {"patterns": "patterns", "target": "fields", "events": "events"}
    definition = Method(
        "analysis.comparisons:compare",
        "For {name}, each model's steps were assigned to the patterns {patterns}, and its bias was split into a part "
        "from their frequency and a part within them.",
    )
    patterns: Name = Field(description="The reference's classification.")
    models: dict[Name, ComparedModel] = Field(min_length=1, description="Each model's fields.")
    target: Name | None = Field(None, description="The reference's field whose area mean is compared.")
    events: Name | None = Field(None, description="In place of `target`: events on one series or an area mean.")
    threshold: Literal["reference", "own"] = Field("reference", description="Whose percentile a model's events use.")
    remove_bias: bool = Field(False, description="Remove each model's mean bias of circulation first.")
    warming: Warming = "separate"

    @model_validator(mode="after")
    def _targets_match(self) -> Self:
        if self.target and self.events:
            raise ValueError("give target or events, not both: events bring their own field")
        for name, model in self.models.items():
            if bool(model.target) != bool(self.target or self.events):
                raise ValueError(f"model '{name}' and the comparison must both have a target (or events), or neither")
        return self

    def assignment(self, model: str) -> AssignedPatterns:
        fields, remove_bias = self.models[model].fields, self.models[model].historical or self.remove_bias
        return AssignedPatterns(
            method="assign",
            patterns=self.patterns,
            fields=fields,
            remove_bias=remove_bias,
            warming=self.warming,
            links=[],
        )

    def references(self) -> Iterator[Reference]:
        yield from super().references()
        for key, model in self.models.items():
            names = (*model.fields.values(), *(model.historical or {}).values(), model.target)
            yield from ((f"models.{key}", "fields", name) for name in names if name)

    def modelled_fields(self) -> set[str]:
        return {name for key, _, name in self.references() if key.startswith("models.")}

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        return super().arguments(inputs) | {"fields": {name: inputs["fields"][name] for name in self.modelled_fields()}}

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        events = [study.events[self.events].months_read(study, field)] if self.events else []
        return union_of_months(study.nodes["patterns", self.patterns].months_classified(study), *events)

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        models = [key for name in self.models for key in self.assignment(name).also_reads(study)]
        return models + (study.inputs("events", self.events) if self.events else [])
