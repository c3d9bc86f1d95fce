"""Every option of the table means the same as a flag, as an argument in Python, and in a URL."""

import shlex
from dataclasses import fields, replace
from pathlib import Path

import pytest

import memplan
from memplan import InputError, Options
from tests.workbench.examples import write_onnx
from workbench.cli import main
from workbench.cli.arguments import parse
from workbench.cli.options import options_of, sizes_of
from workbench.dashboard.report import render
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.files import samples
from workbench.dashboard.session.request import OPTION_KEYS, options_query, read_options
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.toolbar import toolbar
from workbench.present.options import OPTIONS, SIZES, flags_of

# What a user types after the flag, once or several times, and what it means.
EXAMPLES = {
    "target": (["ascend"], "ascend"),
    "align": (["0x40"], 64),
    "dims": (["past=7", "total=past+1"], {"past": 7, "total": "past+1"}),
    "shapes": (["x=1x576", "y=2,3", "scalar="], {"x": (1, 576), "y": (2, 3), "scalar": ()}),
    "bounds": (["found=2x100"], {"found": (2, 100)}),
    "state": (["a=b", "present.*=past.*"], {"a": "b", "present.*": "past.*"}),
    "replan": ([], True),
    "store": (["s.json"], Path("s.json")),
    "arena_limit": (["1.5MB"], 1_500_000),
    "ram": (["256K"], 262_144),
    "capacity": (["1MiB"], 2**20),
    "space_capacities": (["p2p=1MiB", "ts=64"], {"p2p": 2**20, "ts": 64}),
    "kernels": (["cmsis-nn"], "cmsis-nn"),
    "release": (["2025-07"], "2025-07"),
    "accept": (["ndebug,rounding", "zero-state"], ("ndebug", "rounding", "zero-state")),
    "runtime": (["tflm"], "tflm"),
    "session": (["no-memory-pattern", "threads=2"], ("no-memory-pattern", "threads=2")),
    "measure": ([], True),
    "operator_bytes": (["A=8", "B=1KiB+32"], {"A": (8, 0), "B": (1024, 32)}),
    "measured_ram": (["22,784"], 22_784),
    "input_by_rows": ([], True),
    "integer_io": ([], True),
    "kernel_scratch": (["1KiB"], 1024),
    "keep_channels": ([], True),
    "strategy": (["max"], "max"),
    "priority": (["size * life", "-lower"], ("size * life", "-lower")),
    "time_limit": (["1.5"], 1.5),
    "effort": (["2"], 2.0),
    "seed": (["7"], 7),
    "reorder": ([], True),
    "in_place": ([], True),
    "in_place_ops": (["Foo=view"], {"Foo": "view"}),
    "pools": (["sram=300KiB", "dram"], {"sram": 307_200, "dram": None}),
    "keep": (["a b", "-c"], ("a b", "-c")),
    "pins": (["a=1KiB", "b=c=sram"], {"a": 1024, "b=c": "sram"}),
    "external": (["inputs", "y"], ("inputs", "y")),
    "extra_work": (["2.5%"], 0.025),
    "operators": (["STRIDED_SLICE,PAD", "ADD"], ("STRIDED_SLICE", "PAD", "ADD")),
}


def _parsed(*words):
    return parse(["shrink", "model", "-o", "out", *words])


def _typed(name):
    flag, texts = OPTIONS[name].flag, EXAMPLES[name][0]
    return [f"{flag}={text}" for text in texts] or [flag]


def test_the_table_has_every_option():
    assert OPTIONS.keys() == {*SIZES, *(field.name for field in fields(Options))} == EXAMPLES.keys()


@pytest.mark.parametrize("name", [name for name in OPTIONS if name not in SIZES])
def test_an_option_takes_the_same_text_everywhere(name):
    texts, meaning = EXAMPLES[name]
    needed = {"in_place": True} if name == "in_place_ops" else {}
    flags = flags_of(needed).split()
    options = Options(**{name: texts if OPTIONS[name].repeats else texts[0] if texts else True}, **needed)
    assert getattr(options, name) == meaning and name in options.changed
    assert options_of(_parsed(*_typed(name), *flags)) == options
    assert options_of(_parsed(*shlex.split(flags_of({name: meaning})), *flags)) == options
    if name in OPTION_KEYS:
        assert read_options(options_query(options)) == options
    if OPTIONS[name].repeats:
        assert Options(**{name: texts[0]}, **needed) == Options(**{name: texts[:1]}, **needed)


@pytest.mark.parametrize("name", SIZES)
def test_a_size_takes_the_same_text_everywhere(name, monkeypatch):
    texts, meaning = EXAMPLES[name]
    assert sizes_of(_parsed(*_typed(name)))[name] == meaning
    tiny = memplan.load(samples()["tiny.json"].path)
    monkeypatch.setattr("engine.planning.loading._read", lambda source, sizes, refused: replace(tiny, sizes=sizes))
    model = memplan.load(b"{}", **{name: texts})
    assert (model.formulas if name == "dims" else getattr(model.sizes, name)) == meaning


def test_one_text_gives_a_dimension(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", "batch")
    assert memplan.load(path, dims="batch=3").sizes == memplan.load(path, dims={"batch": 3}).sizes


def test_the_capacity_may_name_its_space():
    assert Options(capacity="p2p=1MiB") == Options(space_capacities={"p2p": 2**20})
    both = Options(capacity=["1K", "p2p=64"], space_capacities={"ts": "1K"})
    assert (both.capacity, both.space_capacities) == (1024, {"ts": 1024, "p2p": 64})
    assert Options(capacity="main=8") == Options(capacity=8)


def test_all_kernels_means_a_plan_for_each_library():
    model, options = memplan.load(samples()["camera_int8.tflite"].path), Options(kernels="all")
    plans = memplan.compare(model, options)
    assert [plan.ram.kernels for plan in plans] == list(plans[0].runtime.libraries)
    assert "for the reference kernels" in memplan.plan(model, options).notes[-1]
    with pytest.raises(InputError, match="applies only to TensorFlow Lite"):
        memplan.plan(memplan.load(samples()["tiny.json"].path), options)


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if "=" in option.metavar or name == "ram"])
def test_bad_text_is_refused_by_its_flag(name, capsys):
    assert main(["plan", str(samples()["tiny.json"].path), OPTIONS[name].flag, "="]) == 2
    assert f"error: {OPTIONS[name].flag} " in capsys.readouterr().err


def test_the_menu_offers_only_what_applies_to_the_open_model(tmp_path):
    def offered(path, request=None, **sizes):
        current = CurrentPlan.of(memplan.plan(memplan.load(path, **sizes)))
        page = render(toolbar(Visit(ServerState(tmp_path), "tab", request or {}), current))
        return {name for name, option in OPTIONS.items() if f">{option.label}<" in page}

    for_tflite = {"kernels", "release", "accept", "operator_bytes", "measured_ram"}
    for_graphs = {"reorder", "in_place", "in_place_ops", "state"}
    buffers = samples()["above_the_bound.csv"].path
    always = offered(buffers)
    assert {"ram", "align", "pools", "pins", "effort"} <= always
    assert offered(samples()["tiny.json"].path) - always == for_graphs
    assert offered(samples()["camera_int8.tflite"].path) - always == for_graphs | for_tflite
    assert offered(write_onnx(tmp_path / "m.onnx", "batch"), dims="batch=1") - always == for_graphs | {
        "session",
        "measure",
    }
    assert offered(buffers, {"session": "no-arena"}) - always == {"session"}
