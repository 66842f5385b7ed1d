"""Settings of comparisons: climate models against a reference, and their scenarios."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from etesian.config.base import Inputs, Name, Period, Reference, Settings, listed
from etesian.config.definitions import Method
from etesian.config.patterns import MODEL_READER, AssignedPatterns
from etesian.config.scenarios import RUN, Compares, RunNode, Runs

_OF_RUNS = ("baseline_experiment", "baseline", "periods", "warming_levels", "preindustrial", "exclude")
Level = Annotated[float, Field(gt=0, le=15)]


class ComparedModel(Settings):
    fields: dict[Name, Name] = Field(description="For each field that the patterns were trained on, the model's.")
    target: Name | None = Field(None, description="The model's field of the target variable.")
    historical: dict[Name, Name] | None = Field(None, description="As `fields`: the run whose bias is removed.")


class ComparisonsNode(Compares, Period):
    definition = Method(
        "analysis.comparisons.comparing:compare",
        "For {name}, each model's steps were assigned to the patterns {patterns}, and its bias was split into a part "
        "from their frequency and a part within them.{account}",
        files="scenarios.csv agreement.csv frequencies.csv runs.csv warming.csv",
        reader=MODEL_READER,
    )
    models: dict[Name, ComparedModel] = Field({}, description="Each model's fields.")
    remove_bias: bool = Field(False, description="Remove each model's mean bias of circulation first.")
    runs: Runs | None = Field(None, description="In place of `models`: the paths of all models' runs.")
    baseline_experiment: str = Field("historical", description="The experiment from which the others change.")
    periods: Annotated[list[Period], BeforeValidator(listed)] = Field(
        [], max_length=12, description="Parts of the scenarios, each compared on its own."
    )
    warming_levels: Annotated[list[Level], BeforeValidator(listed)] = Field(
        [], max_length=12, description="Or the 20 years around each of these rises of `global_temperature`, in K."
    )
    preindustrial: Period = Field(Period(start="1850", end="1900"), description="From which that rise counts.")
    exclude: Annotated[list[str], BeforeValidator(listed)] = Field(
        [], description="Runs to leave out, as `model`, `model/experiment` or `model/*/member`."
    )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for one, other in (("patterns", "model"), ("models", "runs")):
            if bool(getattr(self, one)) == bool(getattr(self, other)):
                raise ValueError(f"give exactly one of {one} and {other}")
        if self.target and self.events:
            raise ValueError("give target or events, not both: events bring their own field")
        for name, model in self.models.items():
            if bool(model.target) != bool(self.target or self.events):
                raise ValueError(f"model '{name}' and the comparison must both have a target (or events), or neither")
        return self

    @model_validator(mode="after")
    def _runs_are_complete(self) -> Self:
        if not self.runs:
            if unused := [key for key in _OF_RUNS if getattr(self, key) != type(self).model_fields[key].default]:
                raise ValueError(f"{unused[0]} belongs to runs, and this comparison has models; remove it")
            return self
        self.runs.check_templates()
        if bool(self.runs.target) != bool(self.target or self.events):
            raise ValueError("runs and the comparison must both have a target (or events), or neither")
        if bool(self.warming_levels) != bool(self.runs.global_temperature):
            raise ValueError("warming_levels and runs.global_temperature go together; give both, or neither")
        if self.periods and (self.start or self.end):
            raise ValueError("give periods, or start and end, not both")
        return self

    def assignment(self, model: str) -> AssignedPatterns:
        return self.assigning(self.models[model].fields, self.models[model].historical or self.remove_bias)

    def for_run(self, own: Runs, earlier: Runs | None) -> RunNode:
        return RunNode(own=own, earlier=earlier, **{key: getattr(self, key) for key in Compares.model_fields})

    def references(self) -> Iterator[Reference]:
        yield from super().references()
        for key, model in self.models.items():
            names = (*model.fields.values(), *(model.historical or {}).values(), model.target)
            yield from ((f"models.{key}", "fields", name) for name in names if name)

    def modelled_fields(self) -> set[str]:
        return {name for key, _, name in self.references() if key.startswith("models.")}

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        fields = {name: inputs["fields"][name] for name in self.modelled_fields()}
        return super().arguments(inputs) | {"fields": fields, "runs": inputs.get(RUN, {})}

    def composites_read(self, study: Any) -> list[str]:
        return [self.patterns] if self.patterns else []

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        of_runs = [self.assigning({name: name for name in self.runs.fields}, False)] if self.runs else []
        assignments = [*map(self.assignment, self.models), *of_runs]
        return [key for one in assignments for key in one.also_reads(study)] + super().also_reads(study)
