"""A runtime that makes its own schedule, through each of the engine's questions and the front ends."""

import csv
import io
import threading
from dataclasses import replace

import pytest

import engine
from engine import InputError, Options
from engine.formats.tflite.editor import write_file
from engine.planning.as_given import faults_in_file
from tests.codegen.drafts import RandomDraft
from tests.workbench.examples import current_plan, final_frame
from workbench.cli import main
from workbench.dashboard.session.exports import exports_of
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.views.frame import PAGES

COMPILED = Options(runtime="compiled")


def network(last_op=None):
    d = RandomDraft()
    tensor = d.new_input((1, 24, 24, 4), "int8")
    for channels in (16, 16, 2):
        tensor = d.conv(tensor, channels)
    tensor = d.pool("MAX_POOL_2D", tensor)
    if last_op:
        d.result_like(last_op, [tensor], d.shape_of(tensor))
    return engine.load(write_file(d.file()), name="net.tflite")


@pytest.fixture(scope="module")
def model():
    """It holds a plan for the interpreter."""
    return engine.load(engine.embed(engine.plan(network())).content, name="net.tflite")


@pytest.fixture(scope="module")
def smallest(model):
    return engine.plan(model, COMPILED)


@pytest.fixture
def path(model, tmp_path):
    (tmp_path / "net.tflite").write_bytes(model.source.content)
    return tmp_path / "net.tflite"


def test_the_plan_in_the_file_means_nothing(model):
    assert model.stored and not any(plan.is_stored for plan in engine.compare(model, COMPILED))
    assert faults_in_file(model, COMPILED) == ()
    with pytest.raises(InputError, match="stores no plan for compiled code"):
        engine.verify(model, None, COMPILED)


@pytest.mark.parametrize(
    ("option", "value"),
    [("pools", "sram"), ("keep", "t1"), ("external", "inputs"), ("release", "x"), ("measured_ram", 1), ("measure", 1)],
)
def test_what_it_cannot_follow_is_refused_by_name(model, option, value):
    with pytest.raises(InputError, match=f"`{option}` (does not apply|applies only)"):
        engine.plan(model, replace(COMPILED, **{option: value}))


def test_another_runtime_takes_no_rows(model):
    with pytest.raises(InputError, match="`input_by_rows` applies only to the runtime compiled"):
        engine.plan(model, Options(input_by_rows=True))


def test_the_levers_change_nothing(model, smallest):
    plan = engine.plan(model, replace(COMPILED, reorder=True, in_place=True))
    assert engine.buffers_csv(plan) == engine.buffers_csv(smallest)
    assert "change nothing" in " ".join(plan.notes)


def test_only_the_ends_are_proved(model, smallest):
    assert smallest.proved_bound == 24 * 24 * 4 < smallest.peak and not smallest.optimal
    least = engine.plan(model, replace(COMPILED, kernel_scratch=0)).peak
    missed = engine.plan(model, replace(COMPILED, ram=least - 1)).judgement
    assert missed.outcome == "not found" and "smallest schedule" in missed.reason
    assert engine.plan(model, replace(COMPILED, ram=1000)).judgement.outcome == "impossible"


def test_stop_reaches_the_search_for_a_schedule(model, monkeypatch):
    from engine.runtimes.compiled import runtime

    stop, seen, scheduled = threading.Event(), [], runtime.scheduled
    monkeypatch.setattr(runtime, "scheduled", lambda *arguments: seen.extend(arguments) or scheduled(*arguments))
    engine.plan(model, COMPILED, stop=stop)
    assert any(each is stop for each in seen)


def _checked(model, tmp_path, rows, options=COMPILED):
    with (tmp_path / "plan.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return engine.verify(model, tmp_path / "plan.csv", options)


@pytest.mark.parametrize("export", [engine.nodes_csv, engine.buffers_csv])
def test_its_exports_are_checked(model, smallest, tmp_path, export):
    rows = list(csv.DictReader(io.StringIO(export(smallest))))
    for options in (COMPILED, replace(COMPILED, ram="1MiB"), replace(COMPILED, in_place=True)):
        checked = _checked(model, tmp_path, rows, options)
        assert (checked.faults, checked.peak, checked.proved_bound) == ((), smallest.peak, smallest.proved_bound)
    assert _checked(model, tmp_path, [row | {"offset": 0} for row in rows], replace(COMPILED, in_place=True)).faults


def test_another_order_is_a_fault(model, smallest, tmp_path):
    rows = [row | {"step": 9 - int(row["step"])} for row in csv.DictReader(io.StringIO(engine.nodes_csv(smallest)))]
    (fault,) = _checked(model, tmp_path, rows).faults
    assert fault.rule == "order" and "keeps its own order" in fault.message


def test_it_is_neither_embedded_nor_run(smallest):
    for use in (engine.embed, engine.run):
        with pytest.raises(InputError, match="compile writes the code"):
            use(smallest)


def test_advice_is_to_take_the_input_by_rows(model):
    assert [each.changes for each in engine.advise(model, COMPILED)] == [{"input_by_rows": True}]


def test_a_set_cannot_run_if_any_model_cannot(model):
    shared = engine.plan([model, network("UNIQUE")], replace(COMPILED, ram="1MiB"))
    assert shared.judgement.outcome == "cannot run" and shared.judgement.headline.startswith("Compiled code")


def test_growth_is_that_of_the_compiled_code(smallest):
    d = RandomDraft()
    d.pool("MAX_POOL_2D", d.new_input((1, 40, 40, 8), "int8"))
    old = engine.plan(engine.load(write_file(d.file()), name="old.tflite"), COMPILED)
    assert smallest.ram.as_given > old.ram.as_given and smallest.ram.total < old.ram.total
    assert engine.diff(old, smallest, max_growth=0).passed


def test_the_text_names_the_other_runtime(path, capsys):
    assert main(["plan", str(path), "--runtime", "compiled", "--explain"]) == 0
    text = capsys.readouterr().out
    assert "in TFLite Micro, " in text and "times as much" in text and "embed" not in text


def test_every_page_shows_it_and_offers_no_model_file(path, tmp_path):
    state = ServerState(tmp_path)
    request = {"file": state.files.offer(path), "runtime": "compiled", "ram": "2KiB"}
    for page in PAGES:
        drawn = final_frame(state, request | {"page": page})
        assert drawn["refusal"] is None and "Make it fit" not in str(drawn["tree"])
    assert "model" not in exports_of(current_plan(state, request))
