"""Local jobs are forks of one process that has loaded the libraries, unless that is switched off."""

import os
import subprocess
import sys

import pytest

from etesian.runtime.serving import OFF_SWITCH
from support.helpers import run, small_study, tables

SCRIPT = """
import subprocess, sys
from etesian.config.loading import load_study
from etesian.planning.plan import Plan
from etesian.runtime import serving

serving.start()
for job in Plan(load_study({study!r})).jobs()[:2]:
    launch = [sys.executable, "-X", "importtime", "-m", "etesian.runtime.launch", job.label, job.log, job.spec]
    done = subprocess.run(launch + job.needs, capture_output=True, text=True)
    print(done.returncode, " numpy" in done.stderr, job.label in done.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the server")
@pytest.mark.parametrize("is_off", [False, True])
@pytest.mark.slow
def test_a_job_loads_its_own_libraries_only_without_the_server(is_off, monkeypatch, tmp_path):
    study = {"name": "test", "fields": {"wind": small_study()["fields"]["wind"]}, "events": small_study()["events"]}
    environment = os.environ | {OFF_SWITCH: "1" if is_off else ""}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT.format(study=study)], env=environment, text=True)
    assert output.splitlines() == [f"0 {is_off} True"] * 2
    launched = tables()
    (tmp_path / "plain").mkdir()
    monkeypatch.chdir(tmp_path / "plain")
    run(study)
    assert launched and launched.items() <= tables().items()
