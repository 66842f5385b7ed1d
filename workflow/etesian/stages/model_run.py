"""Classify one run of a climate model. A broken one only says so, since Snakemake would stop all others."""

import logging
from pathlib import Path

import xarray as xr

from etesian.analysis.comparisons.run import summarise
from etesian.config.base import Inputs
from etesian.config.scenarios import BROKEN, PROBLEM, RunNode
from etesian.data.notes import taking_notes
from etesian.errors import StudyError, naming
from etesian.methods import UnfitInput
from etesian.planning.jobs import Job
from etesian.sources.given import content_of
from etesian.sources.model_runs import open_run
from etesian.stages.stored import opened
from etesian.storage.result_files import write_netcdf

log = logging.getLogger(__name__)


def summary_of(settings: RunNode, inputs: Inputs, saved: object = None) -> xr.Dataset:
    try:
        with taking_notes() as notes:
            with naming("its baseline"):
                earlier = open_run(settings.earlier) if settings.earlier else None
            summary = summarise(settings, open_run(settings.own), earlier, saved=saved, **settings.arguments(inputs))
    except (StudyError, UnfitInput) as error:
        log.warning(f"broken: {error}")
        return xr.Dataset(attrs={PROBLEM: str(error)})
    return summary.assign_attrs(notes="; ".join(notes))


def run(job: Job, out: Path) -> None:
    settings = job.node()
    write_netcdf(summary := summary_of(settings, opened(job.inputs), content_of(settings)), out / "run.nc")
    if PROBLEM in summary.attrs:
        (out / BROKEN).write_text(summary.attrs[PROBLEM] + "\n", encoding="utf-8")
