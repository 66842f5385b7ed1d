"""Saved models and the workflow's nodes, as the objects that the Python functions return."""

from os import PathLike
from pathlib import Path
from typing import Any

from etesian.api.fitted import Features, Forecast, Link, Patterns
from etesian.api.folders import check_whole, is_synthetic
from etesian.api.results import Case, Comparison, Events, Levels, Outlook, Regions, Result
from etesian.config.kinds import KINDS
from etesian.errors import StudyError
from etesian.stages.models import open_model
from etesian.stages.stored import open_node

CLASSES: dict[str, type[Result]] = {
    result.kind: result
    for result in (Features, Patterns, Events, Regions, Link, Levels, Comparison, Forecast, Outlook, Case)
}


def _from_folder(folder: Path) -> Result:
    kind = folder.parent.name
    if kind not in KINDS or not (folder / "provenance.json").exists():
        raise StudyError(f"{folder} is no node's folder; give one such as results/<study>/links/<name>")
    check_whole(folder.glob("*.*"))
    return CLASSES[kind](folder.name, open_node(kind, folder), is_synthetic(folder))


def load(path: str | PathLike) -> Any:
    """Open a saved model, or one node of a finished study.

    Parameters
    ----------
    path : str or Path
        A file that ``save`` wrote, or a folder such as ``results/gales/links/som``.

    Returns
    -------
    Features, Patterns, Link, Forecast or another result
        As the function that made it returned it.

    Examples
    --------
    >>> link.save("winter.nc")
    >>> tomorrow = etesian.load("winter.nc").predict({"mslp": pressure.data[-3:]})
    >>> list(tomorrow.probabilities)
    ['time', 'link', 'region', 'probability', 'unusual']
    """
    if (place := Path(path).expanduser().absolute()).is_dir():
        return _from_folder(place)
    model = open_model(place)
    return CLASSES[model.kind](model.name, model.content, model.is_synthetic)
