"""Advice credits a change with its own saving alone, shows its price, and leads somewhere."""

import json
import threading
from dataclasses import replace

import pytest

import engine
from engine import Options
from engine.formats.tflite.editor import write_file
from tests.formats.tflite.models import loaded, residual
from tests.runtimes.tflm.examples import MODELS
from tests.workbench.examples import final_frame, write_hard_list, write_onnx
from workbench.cli import main
from workbench.dashboard.report import render
from workbench.dashboard.session.files import samples
from workbench.dashboard.session.server_state import ServerState

UNET = samples()["unet.json"].path


def savings(advice):
    return {each.title: (each.saving, each.ram_saving) for each in advice}


def printed(capsys, *words):
    main([*map(str, words)])
    return capsys.readouterr().out


def page(folder, **query):
    return render(final_frame(ServerState(folder), {"page": "smaller", "advise": "on", **query})["tree"])


def uploaded(model, folder, table):
    table.to_csv(folder / "theirs.csv", index=False)
    return engine.verify(model, folder / "theirs.csv")


@pytest.mark.parametrize("is_damaged", [False, True])
def test_on_an_uploaded_plan_a_lever_saves_what_it_saves_on_our_own(tmp_path, is_damaged):
    model = engine.load(UNET)
    table = engine.buffer_table(engine.plan(model, Options(strategy="naive")))
    theirs = uploaded(model, tmp_path, table.assign(offset=0) if is_damaged else table)
    advice = engine.advise(model, plan=theirs)
    if not is_damaged:
        packing, *advice = advice
        assert (packing.changes, packing.saving) == ({"strategy": "best"}, theirs.peak - engine.plan(model).peak)
    assert savings(advice) == savings(engine.advise(model)) != {}
    assert {each.against for each in advice} == {"a new plan by best"}


def test_on_a_stored_plan_too():
    bare = loaded(residual(length=256))
    model = engine.load(engine.embed(engine.plan(bare, Options(strategy="naive")), force=True).content)
    packing, *levers = engine.advise(model, plan=engine.verify(model))
    assert packing.changes == {"strategy": "best"}
    assert savings(levers) == savings(engine.advise(bare)) != {}


def test_a_list_in_which_all_is_pinned_is_told_to_plan_freely():
    model = engine.load(b"id,lower,upper,size,offset\na,0,1,100,0\nb,1,2,100,100\nc,2,3,100,200", name="theirs.csv")
    for plan in (engine.plan(model), engine.verify(model)):
        first = engine.advise(model, plan=plan)[0]
        assert (first.saving, engine.plan(model, first.options).peak) == (200, 100)


def test_no_change_is_credited_with_the_rest_of_an_interrupted_search(tmp_path):
    model, options, stop = engine.load(write_hard_list(tmp_path / "hard.csv")), Options(effort=0.01), threading.Event()
    stop.set()
    cut_short, whole = engine.plan(model, options, stop=stop), engine.plan(model, options)
    advice = engine.advise(model, options, plan=cut_short)
    assert cut_short.peak > whole.peak
    assert {each.peak + each.saving for each in advice} == {whole.peak}


def test_a_rise_in_ram_is_shown_as_one(tmp_path, capsys):
    assert "but takes 2,097,152 B more RAM in all" in printed(capsys, "plan", UNET, "--advise")
    assert "2.00 MiB</span> more" in page(tmp_path, file="unet.json")


def test_a_runtime_that_makes_its_own_plan_is_offered_only_its_own_settings(tmp_path):
    model, naive = engine.load(write_onnx(tmp_path / "net.onnx", batch=4096)), Options(strategy="naive")
    advice = engine.advise(model, naive)
    assert [each.changes for each in advice] == [{"session": ("no-memory-pattern",)}]
    assert engine.plan(model, advice[0].options).ram.total == advice[0].ram < engine.plan(model).ram.total
    assert engine.advise(model, advice[0].options) == []


def test_a_budget_for_the_tensors_is_one_for_a_runtime_that_follows_the_plan(tmp_path, capsys):
    path = write_onnx(tmp_path / "net.onnx")
    text = printed(capsys, "plan", path, "--strategy", "naive", "--capacity", engine.plan(engine.load(path)).peak)
    assert "in a runtime that follows the plan, and fits, tensors alone\n    Pack with the best" in text


def test_a_budget_that_only_the_weights_break_has_a_way_on(tmp_path, capsys):
    model = engine.load(UNET)
    peak = engine.plan(model).peak
    assert "Without the weights, which take" in engine.plan(model, Options(ram=peak)).judgement.reason
    first, *others = engine.advise(model, Options(ram=peak))
    assert (first.changes, first.verdict) == ({"ram": None, "capacity": peak}, "fits, tensors alone")
    assert not any("align" in each.changes for each in others)
    assert f"--capacity {peak}, in place of --ram" in printed(capsys, "plan", UNET, "--ram", peak)
    assert "Keep the weights in another memory" in page(tmp_path, file="unet.json", ram=str(peak))
    assert "The weights alone take" in engine.plan(model, Options(ram="1MiB")).judgement.reason


def test_a_change_that_leaves_the_missed_budget_as_it_is_goes_unmentioned():
    assert engine.advise(engine.load(UNET), Options(capacity="weights=1KiB")) == []


def test_less_padding_is_advised_for_the_space_of_the_weights_only_if_they_then_fit(public_data):
    model = engine.load(public_data / "graphengine" / "nanotrack_head.om")
    far_off = Options(capacity="weights=100KiB")
    assert engine.advise(model, far_off) == []
    assert "give them more room" in engine.plan(model, far_off).judgement.reason
    unpadded = engine.plan(model, Options(align=4)).spaces["weights"].peak
    advice = engine.advise(model, Options(capacity=f"weights={unpadded}"))
    assert [(each.changes, each.fits) for each in advice] == [({"align": 4}, True)]


def test_a_manifest_that_fits_once_embedded_is_told_to_embed(tmp_path, capsys):
    (tmp_path / "wake.tflite").write_bytes(write_file(MODELS["3x3"]._replace(offsets=(0, -1, -1, 65_536))))
    path = tmp_path / "wake.json"
    fields = {"type": "micro", "model": "wake.tflite", "version": 2, "micro": {"tensor_arena_size": 32_000}}
    path.write_text(json.dumps(fields))
    (advice,) = engine.advise(engine.load(path))
    assert (advice.embeds, advice.fits) == (True, True)
    assert f"memplan embed {path} -o OUT" in printed(capsys, "plan", path)

    before = engine.plan(engine.load(path))
    (tmp_path / "wake.tflite").write_bytes(engine.embed(before).content)
    after = engine.plan(engine.load(path))
    assert (before.fits, after.fits) == (False, True)
    assert (advice.ram, advice.ram_saving) == (after.ram.as_given, before.ram.as_given - after.ram.as_given)
    assert not any(each.embeds for each in engine.advise(engine.load(path)))


def test_a_model_in_a_writable_array_is_told_to_write_it_const():
    content = write_file(MODELS["3x3"])
    array = engine.load(f"unsigned char model[] = {{{','.join(map(str, content))}}};".encode(), name="model.cc")
    options = Options(ram=engine.plan(array).ram.total - 1)
    first = engine.advise(array, options)[0]
    assert (first.embeds, first.ram_saving) == (True, len(content))
    assert not any(each.embeds for each in engine.advise(array, replace(options, ram=16)))
