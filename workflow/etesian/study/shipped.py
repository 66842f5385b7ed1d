"""The studies that come with the package, and their small trials on generated data."""

from pathlib import Path

from etesian.errors import StudyError, suggest
from etesian.planning.logic import PACKAGE
from etesian.study.config_files import read_config

WORKFLOW = PACKAGE / "_bundle" if (PACKAGE / "_bundle").is_dir() else PACKAGE.parents[1]
"""The folder of the Snakefile: inside an installed wheel, or the checkout."""
STUDIES = {"demo": WORKFLOW / "config/config.yaml"}
STUDIES |= {path.stem: path for path in sorted((WORKFLOW / "config/studies").glob("*.yaml"))}


def study_file(name: str) -> Path:
    if name not in STUDIES:
        raise StudyError(f"there is no study '{name}'; {suggest(name, STUDIES)}")
    return STUDIES[name]


def trial(name: str) -> dict:
    """The study with its trial's fields in place of the real ones, and the trial's smaller settings."""
    config, changes = read_config(study_file(name)), read_config(WORKFLOW / "config/trials.yaml").get(name, {})
    for kind, nodes in changes.items():
        for node, settings in nodes.items():
            config[kind][node] = settings if kind == "fields" else config[kind][node] | settings
    return config
