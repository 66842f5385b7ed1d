"""Any history of edits ends in the results of a fresh run."""

import os
import subprocess
import sys

import pytest

from etesian.config.loading import load_study
from support.helpers import ROOT
from support.histories import NODES, alternatives, settings_class


@pytest.mark.slow
def test_random_histories():
    # In a process of its own, since the histories fork.
    command = [sys.executable, "-m", "support.histories", "0", "1"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, env=environment)
    assert done.returncode == 0 and done.stdout.count("run ") == 12, done.stderr


def test_the_histories_can_change_every_setting_of_every_node():
    assert load_study({"name": "all", **NODES})
    for kind, nodes in NODES.items():
        for settings in nodes.values():
            model = settings_class(kind, settings)
            assert [key for key in model.model_fields if not alternatives(model, key, NODES)] == []
