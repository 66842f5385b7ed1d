"""What a study would read, download and store, and whether its parts fit, found without running it."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from etesian.cli.rehearsal import Rehearsal
from etesian.config.fields import BaseField, WindPowerField
from etesian.config.scenarios import RUN
from etesian.config.schema import Study
from etesian.data.field import Source
from etesian.data.notes import taking_notes
from etesian.errors import StudyError
from etesian.planning.downloads import Download
from etesian.planning.manifests import read_manifest
from etesian.planning.plan import Plan
from etesian.planning.review import Review
from etesian.planning.sizes import days_in, era5_points, estimated_bytes, readable
from etesian.planning.user_files import origin_of, user_files
from etesian.sources.given import Given
from etesian.sources.opening import open_source
from etesian.sources.summary import record_of, remarks, sampled_tally, summary
from etesian.storage.field_store import open_field

SHOWN_MEMBERS = 12


def _from_cds(field: BaseField, pieces: list[Download]) -> str:
    from etesian.sources.remote.cds import credentials

    credentials()
    steps = sum(
        (piece.request["days"] or days_in(piece.request["year"], piece.request["months"]))
        * (1 if piece.request["daily"] else len(piece.request["hours"] or range(24)))
        for piece in pieces
    )
    size = readable(4 * steps * era5_points(field.area))
    return f"{len(pieces)} CDS requests for {size}; stores {readable(estimated_bytes(field) or 0)}"


def _from_zarr(pieces: list[Download]) -> str:
    from etesian.sources.remote.web import open_subset

    with open_subset(pieces[0].request) as subset:
        steps = [subset.steps(piece.request) for piece in pieces]
        kept = 4 * sum(map(len, steps)) * len(subset.selection.sites)
        return f"transfers {readable(sum(map(subset.transfer, steps)))} of whole chunks, to keep {readable(kept)}"


def _to_download(field: BaseField, pieces: list[Download]) -> str:
    if pieces[0].service == "web":
        return f"downloads {len(pieces)} whole files"
    months = f", months {', '.join(map(str, field.months))}" if field.months else ""
    return (_from_cds(field, pieces) if pieces[0].service == "cds" else _from_zarr(pieces)) + months


def _shown(field: BaseField, source: Source, record: dict[str, Any], state: str) -> Iterator[str]:
    origin = origin_of(field)
    yield f"{summary(record)}; {state}"
    yield " ".join(filter(None, [origin["variable"], "from", origin["files"] or f"source {field.source}"]))
    if members := source.meta.members:
        yield f"members {', '.join(members if len(members) <= SHOWN_MEMBERS else [*members[:3], '…', members[-1]])}"
    extent = "" if record["lowest"] is None else f"values from {record['lowest']:.6g} to {record['highest']:.6g}, "
    sample = "" if record["examined"] >= 1 else f" (in a sample of {record['examined']:.2%})"
    yield f"{extent}{record['missing']:.1%} missing{sample}"
    yield from remarks(record)


def _opened(review: Review, name: str, known: Mapping[str, Source]) -> tuple[Source | None, list[str]]:
    """The field, unless it waits for downloads, and what to say of it."""
    job = review.plan.nodes["fields", name]
    field, inputs = job.node(), list(job.inputs.get("fields", {}))
    if isinstance(field, WindPowerField):
        from etesian.sources.derived.curves import curve_of

        curve_of(field, user_files(field))
    if review.is_stored(job):
        source: Source = open_field(Path(job.target))
        return source, list(_shown(field, source, read_manifest(Path(job.target))["record"], "stored already"))
    if pieces := [piece for piece in review.plan.downloads[job.target] if not piece.path.exists()]:
        return None, [_to_download(field, pieces)]
    if not set(inputs) <= set(known):
        return None, [f"derived from {' and '.join(inputs)}"]
    with taking_notes() as notes:
        source = open_source(field, Given(user_files(field), list(job.inputs.get("downloads", {}).values()), known))
    record = record_of(source, notes, sampled_tally(source))
    return source, list(_shown(field, source, record, f"stores {readable(4 * len(source.times) * source.width)}"))


def lacking_libraries(study: Study) -> list[str]:
    """A run would find this out only after its downloads."""
    return [
        f"features.{name}: the autoencoder needs PyTorch, which is not installed; run `pip install torch`"
        for name, node in study.features.items()
        if node.method == "autoencoder" and find_spec("torch") is None
    ]


def check(study: Study) -> Iterator[str]:
    plan = Plan(study)
    review, rehearsal = Review(plan), Rehearsal(plan)
    for kind, name in study.in_order():
        try:
            if kind == "fields" and name in study.unstored:
                yield f"fields.{name}: {rehearsal.forecast_in_words(name)}"
                continue
            if kind == "fields":
                source, lines = _opened(review, name, rehearsal.fields)
                yield f"fields.{name}: " + "\n  ".join(lines)
                if source is not None:
                    rehearsal.fields[name] = source
            rehearsal.take(kind, name)
            if kind == "comparisons" and (runs := plan.nodes[kind, name].inputs.get(RUN)):
                models, experiments, _ = (
                    sorted(set(part)) for part in zip(*(run.split("/") for run in runs), strict=True)
                )
                yield f"comparisons.{name}: {len(runs)} runs of {', '.join(models)} in {', '.join(experiments)}"
        except StudyError as error:
            raise StudyError(f"{kind}.{name}: {error}") from None
    rehearsal.take_composites()
    yield f"{study.name} is valid, with {len(study.nodes)} nodes. Sizes are before compression."
    yield from (f"warning: {line}" for line in lacking_libraries(study))
