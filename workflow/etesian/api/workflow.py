"""The workflow, started from Python."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import yaml

from etesian.api.calls import plain
from etesian.api.folders import Results, open_results
from etesian.config.loading import load_study
from etesian.errors import StudyError
from etesian.planning.places import RESULTS
from etesian.study.config_files import read_config
from etesian.study.shipped import WORKFLOW


def _snakemake(config: Path, cores: int | str, options: Sequence[str]) -> None:
    command = [sys.executable, "-m", "snakemake", *options, "--snakefile", str(WORKFLOW / "Snakefile")]
    command += ["--cores", str(cores), "--quiet", "rules", "--configfile", str(config)]
    causes = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            print(line, end="", file=sys.stderr)
            if line.startswith("error: "):
                causes.append(line.removeprefix("error: ").strip())
    if process.returncode:
        raise StudyError("; ".join(causes) or f"Snakemake ended with status {process.returncode}; see its output above")


def run(study: str | PathLike | Mapping, cores: int | str = "all", options: Sequence[str] = ()) -> Results:
    """Run a study through Snakemake, in the current directory. Only what has changed is computed.

    Parameters
    ----------
    study : path of a config file, or the config as a dict
    cores : int or "all"
    options : list of str
        More of Snakemake's arguments, such as ``["--profile", "profiles/slurm"]``.

    Returns
    -------
    Results
        What `open_results` gives for the study.

    Examples
    --------
    >>> weather = {"t": {"source": "synthetic", "variable": "temperature", "shape": [3, 4]}}
    >>> results = etesian.run({"name": "cold", "fields": weather}, cores=2)
    >>> results.fields.t.dims
    ('time', 'lat', 'lon')
    """
    config = plain(study) if isinstance(study, Mapping) else read_config(Path(study))
    name = load_study(config).name
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.yaml") if isinstance(study, Mapping) else Path(study).absolute()
        if isinstance(study, Mapping):
            path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
        _snakemake(path, cores, options)
    return open_results(RESULTS / name)
