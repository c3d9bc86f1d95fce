"""The page on shrinking reads its result by what it saves, and against the budget."""

import json

import pytest

from engine.formats.tflite.editor import write_file
from engine.runtimes.onnxruntime.measuring import Measured
from engine.transforms.onnx import running
from tests.codegen.drafts import RandomDraft
from tests.formats.onnx.models import save
from tests.transforms.onnx.test_weighing import heavy
from tests.workbench.networks import network
from tests.workbench.pages import Screen, button_in, received, within
from workbench.dashboard.session.exports import export
from workbench.dashboard.session.files import DEFAULT_SAMPLE
from workbench.dashboard.session.server_state import ServerState

PROMPT = {"dim.sequence_length": "256", "dim.past_sequence_length": "1", "dim.total_sequence_length": "257"}


@pytest.fixture
def state(tmp_path):
    return ServerState(tmp_path)


def offered(screen, label):
    """The plan whose file that button downloads."""
    return screen.state.plan(getattr(button_in(screen.part("shrunk"), label), "data-export").split("/")[0])


def picks(screen):
    return [each.value for each in within(screen.part("shrink-picker")) if hasattr(each, "value")]


def test_a_model_that_shrinks_without_a_cut_is_not_said_to_fit_and_can_be_downloaded(state, tmp_path):
    screen = Screen(state, file=state.files.offer(save(tmp_path, heavy(layers=2))), page="smaller", capacity=100)
    assert screen.text("smaller-answer").startswith("Shrinking helps, but not enough")
    shrunk = offered(screen, "Download model and weights")
    assert not shrunk.shrinkage.shrunk.regions and shrunk.plan.ram.total < screen.plan.ram.total


def test_a_fit_by_a_better_plan_alone_is_offered_as_a_file(state):
    d = RandomDraft()
    tensor = d.new_input((1, 4000), "int8")
    d.result_like("RELU", [d.result_like("RELU", [tensor], (1, 4000))], (1, 4000))
    free = Screen(state, file=received(state, "net.tflite", write_file(d.file())), operators="none")
    screen = free.changed(page="smaller", ram=free.plan.ram.total - 1)
    assert screen.text("smaller-answer").startswith("Yes, by shrinking")
    assert "Nothing is cut" in screen.text("smaller-answer")
    assert offered(screen, "Download .tflite").plan.fits


def test_a_pick_ends_with_its_budget(state):
    wide = Screen(state, file=received(state, "net.tflite", network()), page="smaller", ram=20_000, extra_work="0%")
    largest, *_ = picks(wide)
    picked = wide.changed(pick=largest)
    tight = picked.changed(ram=min(int(each.partition("-")[0]) for each in picks(wide)))
    assert offered(picked, "Download .tflite").plan.ram.total > tight.plan.options.ram
    assert tight.text("smaller-answer").startswith("Yes, by shrinking")
    assert tight.changed(shrunk="on").plan.fits

    missing = tight.changed(pick=picks(tight)[0])
    assert "This trade-off does not fit, but one of" in missing.text("smaller-answer")
    assert missing.press(missing.part("smaller-answer"), "Pick the one that fits").text("smaller-answer") == tight.text(
        "smaller-answer"
    )
    shown = missing.changed(shrunk="on", page="fit")
    assert not shown.plan.fits and shown.press(shown.part("fit-answer"), "Use that").plan.fits


def test_where_nothing_shrinks_the_choice_says_so_and_leads_back(state):
    screen = Screen(state, file=DEFAULT_SAMPLE, operators="none", shrunk="on")
    assert screen.frame["plan"] is None and "There is no shrunk model" in screen.text("unshrunk")
    assert json.loads(getattr(button_in(screen.part("unshrunk"), "Run it as it is"), "data-set"))["shrunk"] is None
    mistyped = screen.changed(operators="", extra_work="5")
    assert mistyped.frame["plan"] is None and mistyped.part("extra-work")


@pytest.mark.parametrize(
    ("query", "label"),
    [
        ({"kernels": "cmsis-nn", "measured_ram": "25000", "extra_work": "0"}, ".tflite"),
        ({"file": "decoder.onnx", "state": "present.*=past_key_values.*", **PROMPT}, ".onnx"),
    ],
)
def test_the_opened_model_is_the_one_that_was_offered(state, query, label):
    screen = Screen(state, page="smaller", **{"file": received(state, "net.tflite", network()), **query})
    built = offered(screen, f"Download {label}")
    opened = state.plan(screen.press(screen.part("shrunk"), "Open it").frame["plan"])
    assert opened.plan.ram.total == built.plan.ram.total < screen.plan.ram.total
    assert (opened.plan.peak, opened.plan.faults, opened.stored_faults) == (built.plan.peak, (), 0)
    assert export(opened, "model") == export(built, "model")


def test_a_lower_measurement_of_the_unchanged_model_is_no_gain(state, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "call", lambda function, *arguments, **_: function(*arguments))
    monkeypatch.setattr(running, "measure", lambda *_, **__: Measured(2**19, 0, 0, 0.1))
    screen = Screen(state, file=state.files.offer(save(tmp_path, heavy(layers=1))), page="smaller", measure="on")
    assert screen.plan.ram.is_measured
    assert "by shrinking" not in screen.text("smaller-answer")
