"""Climate models, and single events with their analogues."""

from collections.abc import Mapping
from typing import Any

from etesian.analysis.agreement import agreement as agreement_of
from etesian.api.analyses import as_input
from etesian.api.calls import Call, as_name
from etesian.api.fitted import add_composites
from etesian.api.results import Agreement, Case, Comparison
from etesian.api.solving import checked, solved, solved_as
from etesian.config.scenarios import RUN
from etesian.errors import StudyError, naming
from etesian.methods.numerics.parallel import one_blas_thread
from etesian.planning.model_runs import find_runs
from etesian.sources.given import content_of
from etesian.stages.model_run import summary_of
from etesian.stages.stored import missing_runs


def compare(
    patterns: Any, models: Mapping[str, Any] | None = None, *, name: str = "comparison", **settings: Any
) -> Comparison:
    """Set climate models against a reference: how often each pattern comes, and what weather it brings.

    Parameters
    ----------
    patterns : Patterns
        Fitted to the reference.
    models : mapping, optional
        For each model's name, its ``fields`` by the names of the training fields, perhaps its ``target``, and
        the ``historical`` fields whose bias is removed.
    name : str, optional
    **settings
        The reference's ``target`` or ``events``; ``threshold``, ``remove_bias``, ``warming`` and the period. In
        place of `models`, ``runs`` has the paths of scenarios, with their keys as in a config.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> itself = etesian.compare(patterns, {"same": {"fields": {"mslp": pressure}, "target": wind}}, target=wind)
    >>> itself.table.frequency_error.tolist()
    [0.0]
    """
    call = Call(as_input)
    keywords: dict[str, Any] = call.named("comparisons", {"patterns": patterns, **settings}) | {"models": {}}
    for reference in call.inputs.get("patterns", {}).values():
        add_composites(reference)
    for label, model in (models or {}).items():
        if not isinstance(model, Mapping) or not isinstance(model.get("fields"), Mapping):
            raise StudyError(f"give model '{label}' as {{'fields': {{name: field}}, 'target': field}}")
        named = {**model, "fields": call.standing_in(model["fields"], f"{label}_")}
        if isinstance(model.get("historical"), Mapping):
            named["historical"] = call.standing_in(model["historical"], f"{label}_historical_")
        if model.get("target") is not None:
            named["target"] = call.add("fields", model["target"], as_name(f"{label}_target"))
        keywords["models"][as_name(label)] = named
    node = checked("comparisons", name, keywords)
    if node.runs:
        with naming(f"comparisons.{name}"), one_blas_thread():
            found, saved = find_runs(node), content_of(node)
            call.inputs[RUN] = {"/".join(run): summary_of(own, call.inputs, saved) for run, own in found.nodes.items()}
        call.inputs[RUN] |= missing_runs(found.missing)
    return solved_as(Comparison, name, node, call)


def analogues(features: Any, date: Any = None, *, name: str = "case", **settings: Any) -> Case:
    """A day or a span with its closest analogues; or, without a date, those of every step.

    Parameters
    ----------
    features : Features
    date : str or date, optional
    name : str, optional
    **settings
        ``end``, ``analogues``, ``periods``, ``patterns``, ``events``, ``fields`` and the other keys of a case.

    Returns
    -------
    Case

    Examples
    --------
    >>> case = etesian.analogues(features, "2005-01-15", events=gales, analogues=5)
    >>> list(case.analogues)[:4]
    ['period', 'rank', 'time', 'distance']
    """
    call = Call(as_input)
    return solved(Case, name, call.named("cases", {"features": features, "date": date, **settings}), call)


def agreement(classifications: Any) -> Agreement:
    """How far classifications agree, on the steps that each two share.

    Parameters
    ----------
    classifications : list or mapping of Patterns, or of Series of labels by time

    Returns
    -------
    Agreement

    Examples
    --------
    >>> etesian.agreement({"one": patterns, "same": patterns.labels}).table.matched.round(6).tolist()
    [1.0]
    """
    call = Call(as_input)
    call.names("patterns", classifications, "patterns")
    if (found := agreement_of(call.inputs.get("patterns", {}))).tables["agreement"].empty:
        raise StudyError("no two of the classifications share a step; give at least two that overlap in time")
    return Agreement("agreement", found, call.is_synthetic)
