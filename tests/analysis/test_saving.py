"""Savings are stated against the plan that the file stores."""

import json

import pytest

import engine
from engine.analysis.saving import Saving, saving_on_stored
from tests.formats.graphengine.dumps import data, dump, op, result, saved
from workbench.cli import main


def chain(b_at=512, **fields):
    """Five tensors of 512 bytes, stored side by side. The first and the third between the ends could share."""
    return dump(
        data(output_i=[1536]),
        op("a", "F", "x", input_i=[1536], output_i=[0], **fields),
        op("b", "F", "a", input_i=[0], output_i=[b_at]),
        op("c", "F", "b", input_i=[b_at], output_i=[1024]),
        op("y", "F", "c", input_i=[1024], output_i=[2048]),
        result("y", input_i=[2048]),
        attr={"memory_size": 2560},
    )


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path, chain(workspace=[512], workspace_bytes=[100]))


def saving_of(path, **options):
    return saving_on_stored(engine.plan(engine.load(path), engine.Options(**options)))


def test_a_saving_may_be_negative(path):
    assert saving_of(path) == Saving(2560, 512)
    assert saving_of(path).fraction == 0.2
    assert saving_of(path, strategy="naive") == Saving(2560, -512)


def test_there_is_none_without_a_stored_plan_or_for_that_plan(path, tmp_path):
    assert saving_on_stored(engine.verify(engine.load(path))) is None
    assert saving_of(saved(tmp_path, dump(data(), op("f", "F", "x"), result("f")))) is None


def test_peaks_that_are_not_like_for_like_have_a_caveat(path, tmp_path):
    assert not saving_of(path, target="ascend", arena_limit=2**20).caveat
    assert "another target" in saving_of(path, align=16).caveat
    assert "does not list" in saving_of(saved(tmp_path, chain(), "json")).caveat
    assert "fails the check" in saving_of(saved(tmp_path, chain(b_at=0))).caveat


def test_the_commands_state_it(path, tmp_path, capsys):
    def printed(command, *rest):
        assert main([command, str(path), *map(str, rest)]) == 0
        return capsys.readouterr().out

    sentence = "2,560 B (2.50 KiB); this plan needs 512 B (20.00%) less"
    expected = {"stored_peak": 2560, "bytes": 512, "fraction": 0.2, "caveat": ""}
    assert sentence in printed("plan", "--csv", tmp_path / "plan.csv")
    assert sentence in printed("check", tmp_path / "plan.csv")
    assert json.loads(printed("plan", "--json"))["saving"] == expected
    rows = {row["strategy"]: row.get("saving") for row in json.loads(printed("compare", "--json"))}
    assert (rows["best"], rows["stored"]) == (expected, None)
    assert "-20.00%" in next(line for line in printed("compare").splitlines() if line.startswith("naive"))
