"""Snakemake itself, as users run it."""

import copy
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from etesian.cli import main
from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.study.config_files import read_config
from support.helpers import ROOT, error_lines, load, small_study, snakemake, synthetic


@pytest.mark.slow
def test_the_demo_recovers_its_planted_regimes():
    assert main(["init", "here"]) == 0
    done = subprocess.run(
        [sys.executable, "-m", "snakemake", "--cores", "2"], cwd="here", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    labels = pd.read_csv("here/results/demo/patterns/regimes/labels.csv", index_col="time").pattern
    weather = read_config(ROOT / "config/config.yaml")["fields"]["mslp"]
    field, regime = load(weather | {"variable": "regime", "shape": [1, 1]})
    truth = pd.Series(regime[:, 0], field.times.text())[labels.index]
    assert labels.nunique() == 4 and adjusted_rand_score(truth, labels) > 0.9
    page = Path("here/results/demo/report.html").read_text()
    assert "Synthetic data" in page and page.count("<img") > 15 and len(page.encode()) < 10e6
    assert "Nothing to be done" in snakemake(None, "--directory", "here")


def science(output):
    """The jobs that a run lists, apart from figures."""
    listed = re.findall(r"(?m)^(\S+) +1$", output.split("Job stats:")[1])
    return {
        name
        for name in listed
        if not name.startswith("figures") and name not in ("all", "total", "leaderboard", "inventory")
    }


def dry_run(config):
    return science(snakemake(config, "--dry-run"))


def due(config):
    """As `dry_run`, from the plan alone: Snakemake runs the jobs whose stamps are missing."""
    waiting = [job for job in Plan(load_study(config)).jobs() if not Path(job.stamp).exists()]
    return {job.rule for job in waiting if job.stage not in ("figures", "leaderboard", "inventory")}


def times_of(pattern):
    return {path: path.stat().st_mtime_ns for path in Path().glob(pattern)}


@pytest.mark.slow
def test_only_what_changed_reruns():
    base = small_study(title="Quotes ' and {braces} and $(touch hacked) <script>")
    snakemake(base)
    assert (
        not Path("hacked").exists() and "(touch hacked) &lt;script&gt;" in Path("results/test/report.html").read_text()
    )

    def reruns(kind, name, key, value, ask=due):
        config = copy.deepcopy(base)
        config[kind][name][key] = value
        return ask(config) - {"report"}

    link, composites = {"links.link", "model.links.link"}, {"composites.patterns.som", "model.patterns.som"}
    assert reruns("patterns", "som", "shape", [2, 3], dry_run) == {"patterns.som", *composites, *link}
    assert reruns("events", "gales", "above", "p90") == {"events.gales", "regions.zones", *link}
    assert reruns("regions", "zones", "k", 3) == {"regions.zones", *link}
    assert reruns("features", "pcs", "modes", 4) == {"features.pcs", "patterns.som", *composites, *link}
    more = base | {"fields": base["fields"] | {"t": synthetic("temperature")}}
    assert due(more) == {"fields.t", *composites, "model.links.link", "report"}
    reordered = dict(reversed(base.items())) | {"fields": dict(reversed(base["fields"].items()))}
    assert "Nothing to be done" in snakemake(reordered)

    before = times_of("results/test/*/*/*") | times_of("results/test/figures/**/*.png")
    assert science(snakemake(base | {"title": "New"})) == {"report"}
    assert "<h1>New</h1>" in Path("results/test/report.html").read_text()
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())

    pieces = times_of("resources/fields/*/*.zarr/values/0.0")
    base["fields"]["wind"]["end"] = 2005
    longer = {"fields.wind", "events.gales", "regions.zones", *link, *composites}
    assert due(base) == {*longer, "report"}
    assert science(snakemake(base, "model.links.link", "model.patterns.som")) == longer
    after = times_of("resources/fields/*/*.zarr/values/0.0")
    assert pieces.items() < after.items() and [path.parts[3][:4] for path in after.keys() - pieces] == ["2005"]

    shutil.rmtree(".snakemake")
    assert reruns("regions", "zones", "k", 3, dry_run) == {"regions.zones", *link}
    Path("results/test/links/link/table.csv").unlink()
    assert dry_run(base) == {*link, "report"}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"tittle": "x"}, "error: tittle: unknown key; did you mean 'title'?"),
        ({"fields": {"e": {"source": "era5", "variable": "2m_temperature", "start": 2001, "end": 2001}}}, "CDS key"),
        (
            {"fields": {"w": synthetic()}, "events": {"e": {"field": "w", "above": "p9", "base": {"end": 1990}}}},
            "leaves nothing",
        ),
    ],
)
@pytest.mark.slow
def test_a_failure_is_one_line_and_leaves_no_output(sections, message):
    (line,) = error_lines(snakemake({"name": "test", **sections}, fails=True))
    assert message in line
    assert [path for path in Path("results").glob("*/*/**/*") if path.is_file() and path.suffix != ".log"] == []
    assert not Path("results/test/report.html").exists()
