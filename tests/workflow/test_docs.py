"""The docs' examples run, and the reference is the schema's."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import nbformat
import pandas as pd
import pytest
import yaml
from nbclient import NotebookClient

from etesian.cli import main
from etesian.config.schema import Study
from etesian.study.shipped import STUDIES
from support.helpers import ROOT, grid, load, synthetic

RELEASED = ROOT / "tests/support/examples-0.2.0.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), RELEASED]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_and_links_hold(page):
    for text in blocks(page, "yaml"):
        assert Study.model_validate({"name": "example"} | yaml.safe_load(text)).model_fields_set > {"name"}
    if examples := blocks(page, "python"):
        write_the_readmes_files()
        exec("\n".join(examples), {})
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def write_the_readmes_files():
    pressure, values = load(synthetic())
    grid(values.reshape(-1, 6, 8), len(values), *pressure.sites.axes, name="msl").to_netcdf("pressure.nc")
    wind, gusts = load(synthetic("wind_speed", shape=[1, 3]))
    table = pd.DataFrame(gusts, pd.Index(wind.times.text(), name="time"), pd.Index(list("abc"), name="station"))
    table.stack().rename("gust").to_csv("gusts.csv")
    Path("stations.csv").write_text("station,lat,lon\na,30,-20\nb,30,5\nc,30,30\n")


@pytest.mark.slow
def test_the_notebook_runs_and_shows_its_figures():
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", 4)
    NotebookClient(notebook, timeout=300).execute()
    shown = [kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})]
    assert shown.count("image/png") >= 3 and shown.count("text/html") >= 5


@pytest.mark.slow
def test_the_tutorial_runs_the_readmes_study():
    write_the_readmes_files()
    (text,), tutorial = blocks(ROOT / "README.md", "yaml"), ROOT / "docs/tutorial.md"
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def shell(commands):
        return subprocess.run(
            ["bash", "-ec", commands], env=os.environ | path, check=True, capture_output=True, text=True
        )

    for commands in blocks(tutorial, "sh"):
        done = shell(commands)
        Path("study.yaml").write_text(text.replace("k: 9}", "k: 9, stability: 0}") + "figures: {dpi: 72}\n")
    assert "of ‘targeted’" in " ".join(done.stdout.split())
    shell("snakemake --report run.html")
    assert "report.html" in Path("run.html").read_text()
    table = "results/gales/links/som/table.csv"
    own_rule = f'\nrule count:\n    input: "{table}"\n    output: "n"\n    shell: "wc -l < {table} > n"\n'
    assert blocks(RELEASED, "snakemake") == blocks(tutorial, "snakemake")[:1]
    assert blocks(RELEASED, "yaml")[0] == text
    Path("Other").write_text(blocks(tutorial, "snakemake")[0] + own_rule)
    Path(table).unlink()
    shell("snakemake count -s Other --cores 1")
    assert Path("n").read_text().strip() == "10"


def test_the_reference_is_current(capsys):
    assert main(["schema", "--markdown"]) == 0
    assert capsys.readouterr().out == (ROOT / "docs/config.md").read_text()


def test_the_json_schema_takes_every_shipped_study_and_flags_a_typo(capsys):
    assert main(["schema"]) == 0
    validator = jsonschema.Draft202012Validator(json.loads(capsys.readouterr().out))
    for path in STUDIES.values():
        # Editors read dates as text.
        study = json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str))
        validator.validate(study)
    study["fields"][next(iter(study["fields"]))]["strde"] = 2
    assert not validator.is_valid(study)
