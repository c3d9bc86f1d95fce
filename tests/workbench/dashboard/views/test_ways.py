"""As it is, shrunk or compiled: one choice, the three against the budget, and the way to the one that fits."""

import json
import re

import pytest

import engine
from engine import Options
from engine.analysis import shrinking, ways
from engine.facade import format_size
from tests.formats.tflite.float_ends import classifier
from tests.workbench.examples import write_onnx
from tests.workbench.networks import network
from tests.workbench.pages import Screen, button_in, received, sizes_in, text_of
from workbench.cli import main
from workbench.dashboard.report import html_report
from workbench.dashboard.session.exports import exports_of
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.views.frame import PAGES

ROWS = ("way-as_it_is", "way-shrunk", "way-compiled")


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return ServerState(tmp_path_factory.mktemp("uploads"))


@pytest.fixture(scope="module")
def free(state):
    return Screen(state, file=received(state, "net.tflite", network()), page="fit")


def current(screen):
    return screen.state.plan(screen.frame["plan"])


def ram_of(screen, row):
    return sizes_in(screen.part(row))[0]


def follow(screen, label):
    return screen.press(screen.part("fit-answer"), label)


def test_each_row_has_the_figures_of_the_plan_that_choosing_it_shows(free):
    rams = [ram_of(free, row) for row in ROWS]
    assert rams[0] > rams[1] > rams[2]
    for row, ram in zip(ROWS[1:], rams[1:], strict=True):
        chosen = free.press(free.part(row), "Choose")
        assert chosen.plan.ram.total == ram
        assert [chosen.text(each).replace("Chosen", "Choose") for each in ROWS] == [
            free.text(each).replace("Chosen", "Choose") for each in ROWS
        ]


def test_the_figures_are_those_of_the_commands(free):
    model = engine.load(network(), name="net.tflite")
    code, small = engine.compile(model, verify=False), engine.shrink(model)
    assert sizes_in(free.part("way-as_it_is")) == [engine.plan(model).ram.total, len(network())]
    assert sizes_in(free.part("way-shrunk")) == [small.after, len(small.content) + small.kernel_flash]
    assert sizes_in(free.part("way-compiled")) == [code.plan.ram.total, code.flash.total]
    assert ["plus the interpreter" in free.text(row) for row in ROWS] == [True, True, False]


def test_it_leads_to_the_least_change_that_fits(free, tmp_path, capsys):
    (tmp_path / "net.tflite").write_bytes(network())
    for row, way in (("way-shrunk", "shrunk"), ("way-compiled", "compiled")):
        budget = ram_of(free, row) + 512
        missed = free.changed(ram=budget)
        assert "It does not fit" in missed.text("fit-answer")
        assert follow(missed, f"Run it {way}").plan.fits
        main(["plan", str(tmp_path / "net.tflite"), "--ram", str(budget), "--advise", "--json"])
        assert json.loads(capsys.readouterr().out)["recommended"] == way


def test_it_offers_input_by_rows_and_says_when_kernels_are_slower(free):
    compiled = free.changed(runtime="compiled")
    by_rows = compiled.changed(input_by_rows="on").plan.ram.total
    missed = free.changed(ram=by_rows)
    assert "Compiled with input by rows" in missed.text("fit-answer")
    assert follow(missed, "Run it compiled").plan.options.input_by_rows
    slowed = compiled.changed(ram=compiled.plan.ram.total - 1)
    assert "but only with slower kernels" in slowed.text("fit-answer")
    assert "with slower kernels" in slowed.text("headline")
    assert "No other way fits either" in free.changed(ram=64).text("fit-answer")


def test_a_poor_strategy_is_not_taken_for_a_need_to_shrink(free):
    naive = free.changed(strategy="naive", ram=free.plan.ram.total)
    assert follow(naive, "Use that").plan.ram.total == free.plan.ram.total < naive.plan.ram.total


@pytest.mark.parametrize("way", ["shrunk", "compiled"])
def test_every_page_is_about_the_choice(free, way):
    chosen = free.press(free.part("way"), way)
    for page in PAGES:
        screen = chosen.changed(page=page)
        assert (screen.frame["refusal"], screen.plan.ram.total) == (None, ram_of(free, f"way-{way}"))
        assert getattr(button_in(screen.part("way"), way), "aria-pressed") == "true"
    naive = chosen.changed(strategy="naive").plan
    assert len(naive.program.steps) == len(chosen.plan.program.steps) != len(free.plan.program.steps)
    assert ("code" in exports_of(current(chosen))) == (way == "compiled")


def test_the_options_of_one_runtime_wait_while_the_other_is_chosen(free):
    mine = free.changed(kernels="esp32s3", accept="ndebug", external="inputs")
    compiled = mine.press(mine.part("way"), "compiled").changed(input_by_rows="on")
    assert compiled.plan.options == Options(runtime="compiled", input_by_rows=True)
    assert ram_of(compiled, "way-as_it_is") == mine.plan.ram.total
    assert "unknown" in compiled.text("way-as_it_is")  # no instructions were counted on that chip
    back = compiled.press(compiled.part("way"), "as it is")
    assert back.plan.options == mine.plan.options
    assert back.press(back.part("way"), "compiled").plan.options.input_by_rows


@pytest.mark.parametrize("query", [{"kernels": "cmsis-nn-mve"}, {"runtime": "compiled", "kernels": "helium"}])
def test_all_three_are_for_one_core(free, query):
    screen = free.changed(**query)
    assert all("Helium" in screen.text(row) and "on Cortex-M55" in screen.text(row) for row in ROWS)


def test_a_way_that_does_not_apply_says_why(state, tmp_path, public_data):
    onnx = Screen(state, file=state.files.offer(write_onnx(tmp_path / "net.onnx")), page="fit")
    assert "Only TensorFlow Lite models can be compiled" in onnx.text("way-compiled")
    assert button_in(onnx.part("way"), "compiled").disabled
    assert "Flash" not in onnx.text("ways")
    assert "Chosen" in onnx.changed(runtime="compiled").text("way-as_it_is")
    vela = Screen(state, file=state.files.offer(public_data / "tflite" / "person_detect_vela.tflite"), page="fit")
    assert all("NPU" in vela.text(row) for row in ROWS[1:])
    assert "unknown" in vela.text("way-as_it_is")
    assert "Compiled code cannot run it" in vela.changed(runtime="compiled").text("fit-answer")
    odd = Screen(state, file=received(state, "odd.tflite", network("CUMSUM")), page="fit")
    assert "CUMSUM" in odd.text("way-compiled")
    graph = Screen(state, file="tiny.json", page="fit", ram=1)
    assert (graph.text("way"), graph.text("ways")) == ("", "")
    assert "can be shrunk" in graph.text("fit-answer")


def test_nothing_long_or_large_starts_unasked(tmp_path, monkeypatch):
    state = ServerState(tmp_path)
    monkeypatch.setattr(ways, "MOST_UNASKED_STEPS", 1)
    monkeypatch.setattr(shrinking, "_FILES_HELD", 2**30)
    screen = Screen(state, file=received(state, "net.tflite", network()), page="fit", ram=64)
    assert [sizes_in(screen.part(row)) for row in ROWS[1:]] == [[], []]
    assert "No other way" not in screen.text("fit-answer")
    asked = screen.press(screen.part("way-compiled"), "Try it")
    assert sizes_in(asked.part("way-compiled")) and "Run it (about" in asked.text("way-shrunk")
    state.jobs.restart("tab", "shrink")
    assert sizes_in(asked.changed().part("way-shrunk"))


def test_the_scratch_of_compiled_code_is_a_part_of_its_own(free):
    fast, lean = (free.changed(runtime="compiled", **more).plan for more in ({}, {"kernel_scratch": "0"}))
    assert fast.ram.parts["tensors"] + fast.ram.parts["scratch"] == fast.peak
    assert fast.ram.parts["scratch"] > lean.ram.parts.get("scratch", 0)
    assert engine.plan([fast.model, engine.load(classifier())], fast.options).ram.total == max(
        fast.peak, engine.plan(engine.load(classifier()), fast.options).peak
    )


def test_a_shrunk_model_says_how_to_scale(state):
    screen = Screen(
        state, file=received(state, "floats.tflite", network(has_float_ends=True)), page="fit", integer_io="on"
    )
    said = screen.text("scaling")
    assert re.search(r"\d", said) and screen.changed(shrunk="on").text("scaling") == said
    assert text_of(screen.part("scaling").children.children[1].children[0]) in screen.changed(page="smaller").text(
        "shrunk"
    )


def test_the_report_has_the_three_ways_and_asks_for_no_typing(free):
    report = html_report(current(free.changed()))
    assert all(format_size(ram_of(free, row)) in report for row in ROWS)
    assert "No budget was given" in report and "Type your RAM" not in report
    assert "Shrunk: It needs" in html_report(current(free.changed(shrunk="on")))


def test_as_it_is_says_when_its_figure_needs_the_plan_embedded(state, free, public_data):
    content = (public_data / "tflite/vww_96_int8.tflite").read_bytes()
    tight = Screen(state, file=received(state, "vww.tflite", content), page="fit", ram="90KiB")
    assert "with its plan embedded" in tight.text(ROWS[0]) and "embedded" not in free.text(ROWS[0])


def test_a_fit_that_another_strategy_has_found_is_not_left_open(free):
    naive = free.changed(strategy="naive", ram=free.plan.ram.total)
    assert "with the strategy best, it needs" in naive.text("fit-answer")
    assert "may exist" not in naive.text("fit-answer")
    smaller = naive.changed(page="smaller")
    assert smaller.text("smaller-answer").startswith("Yes, by packing")
    assert f"best, it needs {format_size(free.plan.ram.total)} and fits" in smaller.text("shrinking-answer")


def test_a_row_names_the_budget_that_it_misses(free):
    assert "does not fit (pool sram)" in free.changed(pools="sram=64", ram="1MiB").text("way-as_it_is")
    assert "(" not in free.changed(ram=64).text("way-as_it_is")


def test_a_model_that_cannot_be_compiled_has_no_figure_for_its_ram(state):
    screen = Screen(state, file=received(state, "odd.tflite", network("CUMSUM")), page="fit", runtime="compiled")
    assert "cannot run it" in screen.text("fit-answer")
    assert "Whole" not in screen.text("headline")
