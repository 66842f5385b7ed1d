"""What a study would download and store, found without running it."""

from collections.abc import Iterator
from pathlib import Path

from etesian.errors import StudyError
from etesian.sources.opening import open_source
from etesian.study.downloads import Download
from etesian.study.fields import BaseField
from etesian.study.inputs import user_files
from etesian.study.plan import Plan
from etesian.study.schema import Study
from etesian.study.sizes import days_in, era5_points, estimated_bytes, readable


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


def _describe(plan: Plan, name: str) -> str:
    job = plan.nodes["fields", name]
    field = job.node()
    if Path(job.target).exists():
        return "stored already"
    if pieces := [piece for piece in plan.downloads[job.target] if not piece.path.exists()]:
        months = f", months {', '.join(map(str, field.months))}" if field.months else ""
        if pieces[0].service == "web":
            return f"downloads {len(pieces)} whole files"
        return (_from_cds(field, pieces) if pieces[0].service == "cds" else _from_zarr(pieces)) + months
    if "fields" in job.inputs:
        return f"derived from {' and '.join(job.inputs['fields'])}"
    source = open_source(field, user_files(field), job.inputs)
    size = readable(4 * len(source.times) * source.width)
    return f"{len(source.times):,} steps, {source.times.span()}; {source.sites.describe()}; stores {size}"


def check(study: Study) -> Iterator[str]:
    plan = Plan(study)
    for name in study.fields:
        try:
            yield f"fields.{name}: {_describe(plan, name)}"
        except StudyError as error:
            raise StudyError(f"fields.{name}: {error}") from None
    yield f"{study.name} is valid, with {len(plan.nodes)} nodes. Sizes are before compression."
