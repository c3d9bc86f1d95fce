import json
import shutil
from importlib.resources import files

import pytest

from workbench.cli import main


@pytest.fixture
def among_samples(tmp_path, monkeypatch):
    shutil.copytree(str(files("memplan_samples")), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def memplan(capsys):
    def run(command, status=0):
        try:
            actual = main(command.split())
        except SystemExit as stop:
            actual = stop.code
        out, err = capsys.readouterr()
        assert actual == status, out + err
        assert bool(err) == (status == 2)
        return err or (json.loads(out) if "--json" in command else out)

    return run
