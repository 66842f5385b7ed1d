"""The `etesian` command. Snakemake runs studies; this sets them up and looks at them."""

import argparse
import json
import logging
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import yaml

from etesian.config.loading import load_study
from etesian.errors import StudyError, error_line
from etesian.study.config_files import read_config
from etesian.study.shipped import STUDIES, WORKFLOW, study_file, trial

SNAKEFILE = """\
from etesian.study.config_files import checked
from etesian.study.shipped import WORKFLOW

if not workflow.overwrite_configfiles:

    configfile: checked("study.yaml")


include: WORKFLOW / "Snakefile"


rule study:
    default_target: True
    input:
        rules.all.input,
"""


def _make_folder(folder: Path, study: str) -> None:
    for name in ("study.yaml", "Snakefile", "profiles"):
        if (folder / name).exists():
            raise StudyError(f"{folder / name} exists already; choose another folder")
    shutil.copytree(WORKFLOW / "workflow/profiles", folder / "profiles")
    (folder / "study.yaml").write_text(study, encoding="utf-8")
    (folder / "Snakefile").write_text(SNAKEFILE)


def _init(arguments: argparse.Namespace) -> None:
    folder = Path(arguments.directory)
    _make_folder(folder, study_file(arguments.study).read_text(encoding="utf-8"))
    print(f"Edit {folder / 'study.yaml'}, and run `snakemake --cores 2` in {folder}")


def _try(arguments: argparse.Namespace) -> int:
    from etesian.cli.check import lacking_libraries

    folder, config = Path(arguments.directory or f"{arguments.study}-trial"), trial(arguments.study)
    if lacking := lacking_libraries(load_study(config)):
        raise StudyError(lacking[0])
    _make_folder(folder, yaml.safe_dump(config, sort_keys=False))
    command = [sys.executable, "-m", "snakemake", "--cores", str(arguments.cores), "--quiet", "rules"]
    return subprocess.call(command, cwd=folder)


def _check(arguments: argparse.Namespace) -> None:
    from etesian.cli.check import check

    study = load_study(read_config(Path(arguments.study)))
    os.chdir(arguments.directory)
    for line in check(study):
        print(line, flush=True)


def _stores(arguments: argparse.Namespace) -> None:
    from etesian.cli.housekeeping import listing, remove_items
    from etesian.planning.open_data import Latest
    from etesian.planning.plan import Plan

    studies = [load_study(read_config(Path(path))) for path in arguments.studies]
    os.chdir(arguments.directory)
    plans = [Plan(study, latest=Latest(asks=False)) for study in studies]
    print(remove_items(arguments.remove, plans) if arguments.remove else "\n".join(listing(plans)))


def _inspect(arguments: argparse.Namespace) -> None:
    from etesian.cli.inspection import inspect

    print("\n".join(inspect(arguments.file, arguments.encoding)))


def _schema(arguments: argparse.Namespace) -> None:
    from etesian.config.reference import json_schema, markdown

    print(markdown() if arguments.markdown else json.dumps(json_schema(), indent=1))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="etesian", description=__doc__)
    parser.add_argument("--version", action="version", version=f"etesian {version('etesian')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    init = commands.add_parser("init", help="make a working directory in which `snakemake --cores N` runs")
    init.add_argument("directory")
    init.add_argument("--study", default="demo", help=f"one of {', '.join(STUDIES)}")
    init.set_defaults(run=_init)
    attempt = commands.add_parser("try", help="run a shipped study offline, in small, on generated data")
    attempt.add_argument("study", help=f"one of {', '.join(STUDIES)}")
    attempt.add_argument("directory", nargs="?", help="a new folder; STUDY-trial by default")
    attempt.add_argument("--cores", type=int, default=os.process_cpu_count(), help="all by default")
    attempt.set_defaults(run=_try)
    check = commands.add_parser("check", help="check a study, and say what it would read, download and store")
    check.add_argument("study", help="the study's YAML file")
    check.add_argument("--directory", "-d", default=".", help="the working directory, as for snakemake")
    check.set_defaults(run=_check)
    stores = commands.add_parser("stores", help="list the stored fields and downloads, or remove some")
    stores.add_argument("studies", nargs="*", metavar="study", help="YAML files, to mark what each one uses")
    stores.add_argument("--remove", nargs="+", metavar="NAME", help="names from the list; * stands for any text")
    stores.add_argument("--directory", "-d", default=".", help="the working directory, as for snakemake")
    stores.set_defaults(run=_stores)
    inspect = commands.add_parser("inspect", help="show what a file holds, and a field entry for it")
    inspect.add_argument("file", help="NetCDF, GRIB, Zarr, CSV or Excel")
    inspect.add_argument("--encoding", default="utf-8-sig", help="of a table, such as latin-1")
    inspect.set_defaults(run=_inspect)
    schema = commands.add_parser("schema", help="print the study's JSON Schema")
    schema.add_argument("--markdown", action="store_true", help="print the config reference instead")
    schema.set_defaults(run=_schema)
    return parser


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    try:
        return arguments.run(arguments) or 0
    except (StudyError, OSError) as error:
        print(error_line(error), file=sys.stderr)
        return 1
