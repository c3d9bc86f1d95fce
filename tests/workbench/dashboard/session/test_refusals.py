"""A value that cannot be used is refused at its field. The page keeps a plan, and no verdict rests on the value."""

import re

import pytest

import engine
from tests.workbench.dashboard.frames import Shown, uploaded
from tests.workbench.examples import RESIDUAL_PEAK, write_onnx, write_residual
from workbench.present.options import OPTIONS

TYPED = [key for key, option in OPTIONS.items() if option.metavar and (option.control or key == "ram")]
TYPED.remove("release")  # it lies idle for a graph, which has no kernels


@pytest.fixture
def query(state, tmp_path):
    return {"file": state.files.offer(write_residual(tmp_path)), "ram": "1MiB", "page": "safe"}


@pytest.mark.parametrize("key", TYPED)
def test_every_field_takes_nonsense(state, query, key):
    shown = Shown(state, query | {key: "=high="})
    assert list(shown.messages) == [key]
    assert getattr(shown.controls[key], "value", "=high=") == "=high="
    assert (shown.plan.peak, shown.drawn["refusal"]) == (RESIDUAL_PEAK, None)
    assert shown.plan.fits is (True if key in ("effort", "time_limit", "seed") else None)
    assert ("Fits" in shown.text("headline")) == bool(shown.plan.fits)


@pytest.mark.parametrize(
    ("typed", "causes"),
    [
        ({"pins": "wide=0\nskip=0", "align": "16", "keep": "y"}, {"pins": "cannot hold"}),
        ({"pins": "wide=3", "align": "16"}, {"pins": "16"}),
        ({"arena_limit": "100", "in_place": "on"}, {"arena_limit": "limit"}),
        ({"target": "mine", "pins": "wide=0\nskip=0", "seed": "x"}, {"target": "mine", "pins": "hold", "seed": "'x'"}),
        ({"in_place_ops": "Add=view"}, {"in_place_ops": "“In-place operators” turns it on"}),
        ({"space_capacities": "fast=1KiB"}, {"space_capacities": "space 'fast'"}),
        ({"capacity": "fast=1KiB"}, {"capacity": "space 'fast'"}),
        ({"pools": "near=1MiB\nfar=2MiB", "align": "x"}, {"align": "'x'"}),
        ({"measure": "on", "keep": "z"}, {"measure": "only to ONNX", "keep": "unknown tensor"}),
    ],
)
def test_the_field_is_found_where_only_the_engine_objects(state, query, typed, causes):
    shown = Shown(state, query | typed)
    assert shown.messages.keys() == causes.keys()
    assert all(cause in shown.messages[key] for key, cause in causes.items())
    assert shown.plan.fits is None
    assert re.search("held against no budget|no verdict", shown.text("status"))


@pytest.mark.parametrize("strategy", ["bets", "size *", "size / 0", "stored"])
def test_a_strategy_that_gives_no_plan_yields_to_the_best(state, query, strategy):
    shown = Shown(state, query | {"strategy": strategy})
    assert (shown.plan.strategy, shown.drawn["refusal"]) == ("best", None)
    assert "made without “Strategy”" in shown.text("status")


def test_a_bad_value_that_is_carried_along_does_not_block_the_next_model(state):
    shown = Shown(state, {"file": "tiny.json", "extra_work": "5", "effort": "high"})
    assert shown.plan and shown.drawn["refusal"] is None
    assert "'5' is not a percentage" in shown.text("status")  # its field is on another page


def test_an_uploaded_plan_does_not_pass_under_rules_that_were_refused(state, query):
    own = engine.buffers_csv(Shown(state, query).plan).encode()
    query |= {"strategy": "given", "given": uploaded(state, "mine.csv", own)}
    assert "mine.csv passes" in Shown(state, query).text("safe-answer")
    assert "mine.csv passes" in Shown(state, query | {"ram": "plenty"}).text("safe-answer")
    shown = Shown(state, query | {"align": "4 kb!"})
    assert "mine.csv" not in shown.text("safe-answer")
    assert "not checked" in shown.text("status")


def test_a_plan_that_cannot_be_read_is_no_fault_of_a_field(state, query):
    shown = Shown(state, query | {"strategy": "given", "given": uploaded(state, "mine.csv", b"?"), "align": "64"})
    assert (shown.plan, shown.messages) == (None, {})
    assert shown.drawn["refusal"].startswith("mine.csv: ")


@pytest.mark.parametrize("text", ["two", "n+1", "9" * 18])
def test_a_bad_dimension_leaves_the_last_plan_without_a_verdict(state, tmp_path, text):
    query = {"file": state.files.offer(write_onnx(tmp_path / "open.onnx", "n")), "ram": "1GiB", "page": "safe"}
    before = Shown(state, query | {"dim.n": "2"}).plan
    shown = Shown(state, query | {"dim.n": text})
    assert (shown.plan.peak, shown.plan.fits, list(shown.messages)) == (before.peak, None, ["dim.n"])
    assert shown.controls["dim.n"].value == text


def test_without_an_earlier_plan_the_form_has_the_message_at_the_field(state, tmp_path):
    shown = Shown(state, {"file": state.files.offer(write_onnx(tmp_path / "open.onnx", "n")), "dim.n": "-3"})
    assert "'-3'" in shown.messages["dim.n"] and "'-3'" in shown.text("sizes")


def test_the_dimensions_of_other_models_are_refused_at_their_field(state, query):
    shown = Shown(state, query | {"page": "others", "others": "tiny.json", "other_dims": "n"})
    assert list(shown.messages) == ["other_dims"]
