"""Never stale, never lost: single cases. test_histories.py tries whole histories."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import etesian
from etesian.cli import main
from etesian.config.loading import load_study
from etesian.errors import StudyError
from etesian.planning import states
from etesian.planning.plan import Plan
from etesian.runtime import execution as jobs
from etesian.storage.result_files import read_csv, write_csv
from support.helpers import (
    COARSE,
    ROOT,
    error_lines,
    grid,
    load,
    result,
    run,
    saved,
    series,
    small_study,
    snakemake,
    synthetic,
    tables,
)

LABELS = "results/test/patterns/p/labels.csv"


def clustered(k):
    config = small_study(links={"link": {"patterns": "p", "events": "gales"}}, regions={})
    return config | {"patterns": {"p": {"method": "kmeans", "features": "pcs", "k": k, "stability": 0}}}


def pieces():
    return set(Path().glob("resources/fields/*/*.zarr"))


def test_an_edited_shape_or_map_of_weights_is_read_again():
    base = saved(grid(np.arange(4.0)))
    for column, lon in ((0, -10), (3, 5)):
        ring = [[lon - 2, 30], [lon + 2, 30], [lon + 2, 60], [lon - 2, 60], [lon - 2, 30]]
        Path("s.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
        Path("w.csv").write_text(f"lat,lon,weight\n45,{lon},7\n")
        for key, path in (("shape", "s.json"), ("weights", "w.csv")):
            assert load({"source": "mean", "field": "x", key: path}, x=base)[1] == pytest.approx(column)


@pytest.mark.parametrize("settings", [{"lowpass": "20d"}, {"rolling": "31d"}, {"daily": "sum"}], ids=str)
@pytest.mark.parametrize("is_derived", [False, True])
def test_another_period_gives_a_fresh_directorys_values(settings, is_derived):
    # The record gets finer, which changes how many steps a day needs.
    times = pd.date_range("2001", "2003", freq="12h")[:-1].append(pd.date_range("2003", "2006", freq="8h")[:-1])
    source = saved(grid(times=times if "daily" in settings else 1826))

    def values(end):
        if is_derived:
            return load({"source": "field", "field": "x", **settings}, x=source | {"end": end})[1]
        return load(source | settings | {"end": end})[1]

    history = [values(end) for end in (2002, 2005, 2001)]
    for end, found in zip((2002, 2005, 2001), history, strict=True):
        shutil.rmtree("resources")
        np.testing.assert_array_equal(found, values(end))


def test_a_site_that_gets_data_later_changes_the_mean_of_earlier_years():
    values = np.ones((730, 3, 4))
    values[:365, :, 1:] = np.nan
    source = saved(grid(values, 730))
    assert (load({"source": "mean", "field": "x"}, x=source | {"end": 2001})[1] == 1).all()
    assert np.isnan(load({"source": "mean", "field": "x"}, x=source)[1][:365]).all()


def test_new_rows_new_names_and_new_dates_convert_nothing_old():
    times = pd.date_range("2001", "2003-12-31")
    load({"source": "field", "field": "a"}, a=series(1.0, times[:730]))
    before = pieces()
    load({"source": "field", "field": "b"}, b=series(1.0, times, "moved.csv"))
    assert [piece.name[:4] for piece in pieces() - before] == ["2003", "2003"]


@pytest.mark.parametrize("limit", [10**9, 0], ids=["by content", "by marks"])
def test_any_edit_is_noticed_under_the_old_size_and_time(limit, monkeypatch, tmp_path):
    monkeypatch.setattr(states, "READ_WHOLE_BYTES", limit)
    Path(".snakemake").mkdir()
    dataset = grid(0.0, 3000, range(20), range(30))
    for value in (1, 2, 3):
        dataset.x[1234, 5, 7] = value
        config = {"fields": {"x": saved(dataset)}, "events": {"e": {"field": "x", "above": 0}}}
        os.utime("x.nc", (1e9, 1e9))
        run(config, cache=tmp_path)
        assert result("events/e/threshold.nc")["mean"].max() == value


@pytest.mark.slow
def test_one_file_can_be_asked_for():
    config = clustered(3)
    config["patterns"]["new"] = {"method": "assign", "patterns": "p", "fields": {"mslp": "mslp"}}
    chances = "results/test/patterns/new/probabilities.csv"
    snakemake(config, chances)
    assert "Nothing to be done" in snakemake(config, chances)
    config["patterns"]["p"]["k"] = 4
    assert "patterns.p" in snakemake(config, LABELS, "--dry-run") and pd.read_csv(LABELS).pattern.max() == 3
    snakemake(config, LABELS)
    assert pd.read_csv(LABELS).pattern.max() == 4 and not Path(chances).exists()
    (line,) = error_lines(snakemake(config, "results/test/patterns/p/index.csv", fails=True))
    assert "writes no index.csv" in line


@pytest.mark.slow
def test_a_users_own_rule_follows_a_change():
    Path("Own").write_text(
        f'include: "{ROOT}/Snakefile"\nrule own:\n input: "{LABELS}"\n output: "n"\n shell: "cp {LABELS} n"'
    )
    run(clustered(2))
    for k in (2, 3):
        snakemake(clustered(k), "n", "--snakefile", "Own")
        assert pd.read_csv("n").pattern.max() == k


def test_results_that_no_longer_hold_are_retired_and_can_come_back(monkeypatch):
    run(clustered(3))
    first = tables()
    Path("results/test/links/link/notes.csv").write_text("mine")
    run(clustered([2, 3]) | {"links": {}})
    results = etesian.open_results("results/test")
    assert set(results) == {
        "fields",
        "fields_csv",
        "stations",
        "features",
        "patterns",
        "events",
        "agreement",
        "overlaps",
    }
    assert set(results.patterns) == {"p.k2", "p.k3"}
    assert [path.name for path in Path("results/test/links/link").iterdir()] == ["notes.csv"]
    Path("results/test/links/link/notes.csv").unlink()
    monkeypatch.setattr(jobs, "_make", None)
    run(clustered(3))
    assert tables() == first


def test_a_damaged_result_is_never_read_and_is_made_again():
    plan = run(clustered(3))
    expected, table = tables(), Path("results/test/links/link/table.csv")
    table.write_text("\n".join(table.read_text().splitlines()[:2]))
    for read in (
        lambda: etesian.open_results("results/test").links.link.table,
        lambda: jobs.run(*plan.jobs("leaderboard")),
    ):
        with pytest.raises(StudyError, match=r"table\.csv is no(t| longer) as it was written"):
            read()
    run(clustered(3))
    assert tables() == expected and len(pd.read_csv(next(Path("resources/retired").rglob("table.edited-*.csv")))) == 1


@pytest.mark.slow
def test_a_failed_run_leaves_no_unmarked_report():
    config = {"name": "test", "fields": {"w": synthetic(shape=[1, 1])}, "events": {"e": {"field": "w", "above": "p9"}}}
    report, outdated = Path("results/test/report.html"), Path("results/test/report.outdated.html")
    config["figures"] = COARSE
    run(config, drawing=True)
    for mistake in ({"base": {"end": 1990}}, {"<b>": 1}):
        if outdated.exists():
            snakemake(config)
        assert report.exists() and not outdated.exists()
        snakemake(config | {"events": {"e": config["events"]["e"] | mistake}}, fails=True)
        assert not report.exists() and not report.with_name("summary.txt").exists()
        assert "Out of date" in outdated.read_text() and "<b>" not in outdated.read_text()
        with pytest.warns(UserWarning, match="did not reach its report"):
            etesian.open_results("results/test")


def test_names_come_back_as_they_were_given():
    names = ["-1", "=A1", "'=A1", "-x", "+1", "'quoted'", "@", "-1\n+2"]
    write_csv(pd.DataFrame({"name": names, "label": names}), Path("t.csv"))
    assert read_csv(Path("t.csv")).name.tolist() == read_csv(Path("t.csv")).label.tolist() == names
    assert [name for name in pd.read_csv("t.csv").name if name[0] in "=+-@"] == ["-1"]

    events = {name: {"field": "wind", "above": "p90", "area_mean": True} for name in ("pattern", "value", "keys")}
    run(small_study(events=events, regions={}, links={name: {"patterns": "som", "events": name} for name in events}))
    links = etesian.open_results("results/test").links
    for name in events:
        assert getattr(links, name).values.series.tolist() == [name] * 4


def test_results_follow_the_logic_and_not_the_comments():
    shutil.copytree(ROOT / "workflow/etesian", "etesian", ignore=shutil.ignore_patterns("__pycache__"))
    Path("s.json").write_text(json.dumps(small_study()))
    code = (
        "import json; from etesian.planning.plan import Plan; from etesian.config.loading import load_study;"
        "print(json.dumps({j.rule: j.stamp for j in Plan(load_study(json.load(open('s.json')))).jobs()}))"
    )

    def changed_by(file, old, new):
        path = Path("etesian", file)
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new, 1))
        stamps = json.loads(subprocess.check_output([sys.executable, "-B", "-c", code]))
        path.write_text(text)
        return {job.rule for job in Plan(load_study(small_study())).jobs() if stamps[job.rule] != job.stamp}

    Path(".snakemake").mkdir()
    assert not changed_by("sources/derived/power.py", "import numpy", "# a comment\nimport numpy")
    assert not changed_by("methods/classify/som.py", '"""', '"""Reworded. ')
    settings_logic = changed_by("config/events.py", "1 if self.below is None else -1", "-1")
    assert "events.gales" in settings_logic and not any(rule.startswith("fields") for rule in settings_logic)
    assert not changed_by("methods/classify/ward.py", "import numpy as np", "import numpy as np\nNEW = 1")
    method = changed_by("methods/classify/som.py", "import numpy as np", "import numpy as np\nNEW = 1")
    assert "patterns.som" in method and not {"features.pcs", "events.gales"} & method
    assert "fields.mslp" in changed_by("config/fields.py", 'open_synthetic"', 'open_synthetic", version=99')


def test_a_users_copies_edits_and_inputs_among_the_results_are_never_lost():
    run(clustered(3))
    shutil.copytree("results/test/patterns/p", "results/test/patterns/kept")
    Path("results/test/links/link/table.csv").write_text("my notes")
    kept = tables()["results/test/patterns/kept/labels.csv"]
    for k in (2, 4, 5):
        run(clustered(k))
    assert set(etesian.open_results("results/test").patterns) == {"p"}
    assert main(["stores", "--remove", "retired"]) == 0
    assert Path("results/test/patterns/kept/labels.csv").read_bytes() == kept
    assert [path.read_text() for path in Path("resources/retired").rglob("*.csv")] == ["my notes"]

    for _ in range(2):
        run({"patterns": {"again": {"method": "table", "path": LABELS}}})
    assert result("patterns/again/labels.csv").pattern.tolist() == pd.read_csv(LABELS).pattern.tolist()


@pytest.mark.slow
def test_an_input_that_a_users_rule_remakes_never_leaves_stale_results():
    config = {"name": "test", "fields": {"x": series([1, 2, 3, 4], pd.date_range("2001", periods=4))}}
    Path("Own").write_text(
        f'include: "{ROOT}/Snakefile"\nrule own:\n input: "raw.csv"\n output: "series.csv"\n'
        ' shell: "cp raw.csv series.csv"'
    )
    snakemake(config, "all", "--snakefile", "Own")
    series([1, 2, 3, 40], pd.date_range("2001", periods=4), "raw.csv")
    (line,) = error_lines(snakemake(config, "all", "--snakefile", "Own", fails=True))
    assert "series.csv changed during the run" in line and not Path("results/test/report.html").exists()
    snakemake(config, "all", "--snakefile", "Own")
    assert result("fields.csv").highest.item() == 40
