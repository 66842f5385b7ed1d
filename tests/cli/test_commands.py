"""The commands that set a study up."""

from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from etesian.cli import main
from support.helpers import small_study


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"etesian {version('etesian')}\n"


def test_a_trial_takes_the_cores_that_it_is_given(monkeypatch):
    commands = []
    monkeypatch.setattr("subprocess.call", lambda command, cwd: commands.append(" ".join(command)))
    assert main(["try", "demo", "--cores", "1"]) == 0
    assert "--cores 1 " in commands[0] and Path("demo-trial/study.yaml").exists()


def test_a_lack_of_pytorch_is_told_before_anything_runs(monkeypatch, capsys):
    monkeypatch.setattr("etesian.cli.check.find_spec", lambda name: None)
    assert main(["try", "dunkelflaute"]) == 1
    assert "pip install torch" in capsys.readouterr().err and not Path("dunkelflaute-trial").exists()
    study = small_study(features={"pcs": {"method": "autoencoder", "fields": ["mslp"]}})
    Path("s.yaml").write_text(yaml.safe_dump(study))
    assert main(["check", "s.yaml"]) == 0
    assert "warning: features.pcs: the autoencoder needs PyTorch" in capsys.readouterr().out
