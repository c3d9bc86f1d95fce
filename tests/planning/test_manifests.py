"""An ESPHome manifest opens its model, and gives the budget and the chip."""

import json

import pytest

import engine
from engine import InputError, Options
from engine.formats.tflite.editor import write_file
from tests.runtimes.tflm.examples import MODELS, one
from workbench.cli import main

MODEL = write_file(MODELS["3x3"])
NEEDS = {
    kernels: engine.plan(engine.load(MODEL), Options(kernels=kernels, release="1.4.0")).ram.as_given
    for kernels in ("esp32", "esp32s3")
}
NEWEST = Options(release="1.4.0+1.2.3")


@pytest.fixture
def manifest(tmp_path):
    def write(arena=4096, content=MODEL, name="wake.json", **changes):
        (tmp_path / "wake.tflite").write_bytes(content)
        fields = {"type": "micro", "model": "./wake.tflite", "version": 2, "micro": {"tensor_arena_size": arena}}
        (tmp_path / name).write_text(json.dumps(fields | changes))
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["wake.json", "wake.json.txt"])
def test_the_arena_is_judged_to_the_byte_on_the_usual_chip(manifest, name):
    enough, short = (engine.plan(engine.load(manifest(NEEDS["esp32s3"] - less, name=name)), NEWEST) for less in (0, 1))
    assert (enough.fits, short.fits, short.ram.kernels) == (True, False, "esp32s3")
    assert f"raise tensor_arena_size to {NEEDS['esp32s3']:,}" in " ".join(short.notes)


def test_options_win_over_the_manifest(manifest):
    model = engine.load(manifest(NEEDS["esp32"]))
    assert engine.plan(model).fits is False
    assert engine.plan(model, Options(kernels="esp32", release="1.4.0")).fits
    assert engine.plan(model, Options(ram="1MiB")).fits
    assert engine.plan(model, Options(runtime="compiled")).fits is None


def test_the_file_is_judged_without_a_plan_and_embedding_mends_it(manifest):
    file = MODELS["3x3"]
    wasteful = write_file(file._replace(offsets=(0, -1, -1, 65_536)))
    plan = engine.plan(engine.load(manifest(32_000, wasteful)), NEWEST)
    assert plan.fits is False and "embedded, it fits" in plan.judgement.reason
    assert engine.plan(engine.load(manifest(32_000, engine.embed(plan).content)), NEWEST).fits


def test_every_call_takes_the_budget(manifest):
    model = engine.load(manifest(16, write_file(MODELS["3x3"]._replace(offsets=(0, -1, -1, 1024)))))
    plans = [*engine.compare(model), *engine.compare(model, Options(kernels="all")), engine.verify(model)]
    assert {(plan.fits, plan.options.ram) for plan in plans} == {(False, 16)}
    assert engine.shrink(model).judgement.passed is False
    assert engine.diff(model, model).passed is False


def test_models_in_one_arena_take_only_the_chip(manifest):
    shared = engine.plan([engine.load(MODEL), engine.load(manifest(16))])
    assert shared.fits is None and {plan.ram.kernels for plan in shared.plans} == {"esp32s3"}


def test_the_first_version_has_a_fixed_arena(manifest):
    assert engine.plan(engine.load(manifest(version=1, micro={}))).options.ram == 45_672
    assert engine.plan(engine.load(manifest("2000"))).options.ram == 2000


def test_an_operator_that_esphome_lacks_is_named(manifest):
    model = engine.load(manifest(content=write_file(one("TANH"))))
    judgement = engine.plan(model).judgement
    assert judgement.outcome == "cannot run" and "does not register TANH" in judgement.reason
    with pytest.raises(engine.InputError, match="TANH"):
        engine.shrink(model)
    assert not engine.plan(engine.load(manifest())).ram.failure


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "https://example.invalid/wake.tflite"}, "never fetched.*4,096 bytes"),
        ({"model": "other.tflite"}, "without its model, 'other.tflite'"),
        ({"model": "x" * 5000}, "without its model"),
        ({"model": "../wake.tflite"}, "outside the manifest's folder"),
        ({"model": "/wake.tflite"}, "outside the manifest's folder"),
        ({"model": "C:\\models\\wake.tflite"}, "outside the manifest's folder"),
        ({"model": "."}, "without its model"),
        ({"model": "wake.json"}, "not a TensorFlow Lite model"),
        ({"model": None}, "under 'model'"),
        ({"micro": []}, "lacks 'tensor_arena_size'"),
        *(({"arena": size}, "whole number of bytes") for size in (-1, 1.5, True, "30 kB")),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_manifest_that_cannot_be_followed_says_why(manifest, changes, message):
    with pytest.raises(InputError, match=f"wake.json: .*{message}"):
        engine.load(manifest(**changes))


def test_a_graph_that_mentions_micro_stays_a_graph():
    graph = {"name": "micro", "inputs": ["micro"], "outputs": ["micro"], "tensors": {"micro": {"size": 4}}, "nodes": []}
    assert engine.load(json.dumps(graph).encode()).format == "graph"


@pytest.mark.parametrize("command", ["embed -o", "shrink -o", "plan --csv"])
def test_no_output_replaces_the_manifests_model(manifest, capsys, command):
    path, (name, flag) = manifest(2**20), command.split()
    assert main([name, str(path), flag, str(path.with_suffix(".tflite"))]) == 2
    assert "never overwritten" in capsys.readouterr().err and path.with_suffix(".tflite").read_bytes() == MODEL
