"""Releases of a kernel library: how they are named, how they differ, and what a verdict makes of them."""

import pickle

import pytest

import engine
from engine.base.errors import InputError
from engine.formats.tflite.editor import write_file
from engine.runtimes.tflm import older
from engine.runtimes.tflm.arena import arena_for
from engine.runtimes.tflm.kernel import Kernel
from engine.runtimes.tflm.libraries.history import reference_on
from engine.runtimes.tflm.libraries.snapshots import LAST_DAY, by_date
from engine.runtimes.tflm.libraries.table import LIBRARIES, RELEASES
from engine.runtimes.tflm.library import Release, Releases
from engine.runtimes.tflm.preparation import prepare, with_library
from engine.runtimes.tflm.records import SHORT_ENUMS
from tests.runtimes.tflm import generate
from tests.runtimes.tflm.draft import Draft
from tests.runtimes.tflm.examples import conv, dense, one, without_bias
from tests.transforms.networks import Net

JANUARY_2025 = reference_on("2025-01-07")


def of_two(op, first, second, result, dtype="float32", makes=None, **options):
    d = Draft()
    d.result(op, [d.input(first, dtype), d.input(second, dtype)], result, makes or dtype, **options)
    return d.file()


def layer(build, shape=(1, 4, 4, 2), dtype="int8"):
    net = Net(shape, dtype)
    return net.file(build(net, net.input))


def clamped_transposed(zero_point):
    file = layer(lambda net, x: net.transposed(x, 4))
    (main,), output = file.subgraphs, file.tensors[-1]
    operator = main.operators[0]._replace(options={**main.operators[0].options, "fused_activation_function": 1})
    output = output._replace(quantization=output.quantization._replace(zero_point=(zero_point,)))
    return file._replace(tensors=(*file.tensors[:-1], output), subgraphs=(main._replace(operators=(operator,)),))


def nearest(size):
    return layer(lambda net, x: net.resize("RESIZE_NEAREST_NEIGHBOR", x, size, half_pixel_centers=True))


FIVE, SIX = (2, 2, 2, 2, 3), (2, 2, 2, 2, 2, 3)
# The day of each change, with a model that needs it and a similar one that does not.
CHANGES = {
    "int16 TRANSPOSE": ("2025-03-17", *(one("TRANSPOSE", (2, 3), t, [(1, 0)], (3, 2)) for t in ("int16", "int8"))),
    "int16 scales": ("2025-03-17", dense((1, 8), 4, 4, "int16"), dense((1, 8), 4, 1, "int16")),
    "int16 RELU": ("2025-03-21", one("RELU", dtype="int16"), one("RELU")),
    "int32 SUB": ("2025-06-04", *(of_two("SUB", (4,), (4,), (4,), t) for t in ("int32", "int8"))),
    "REVERSE_V2": ("2025-07-10", one("REVERSE_V2", constants=[[1]]), one("RELU")),
    "REDUCE_MIN": ("2025-08-05", *(one(op, (2, 8), "int8", [[1]], (2,)) for op in ("REDUCE_MIN", "REDUCE_MAX"))),
    "int16 PACK": ("2025-08-20", *(of_two("PACK", (4,), (4,), (2, 4), t, values_count=2) for t in ("int16", "int8"))),
    "int16 PRELU": ("2025-09-09", *(generate.single("PRELU", t, 0) for t in ("int16", "int8"))),
    "DYNAMIC_UPDATE_SLICE": ("2025-11-10", generate.single("DYNAMIC_UPDATE_SLICE", "int8", 0), one("RELU")),
    "REDUCE_ALL": ("2026-01-08", one("REDUCE_ALL", (2, 8), "bool", [[1]], (2,)), one("RELU")),
    "three axes": ("2026-01-16", *(layer(lambda net, x, a=a: net.mean(x, a)) for a in ((1, 2, 3), (1, 2)))),
    "activation": ("2026-02-10", clamped_transposed(0), clamped_transposed(-128)),
    "pixel centres": ("2026-02-10", nearest((6, 6)), nearest((8, 12))),
    "adj_x": (
        "2026-04-09",
        *(of_two("BATCH_MATMUL", (2, 3, 3), (each, 3, 4), (2, 3, 4), adj_x=True) for each in (1, 2)),
    ),
    "no bias": ("2026-06-16", *(without_bias(conv((1, 8, 8, 24), (3, 3), dtype=t)) for t in ("int16", "int8"))),
    "5-D LESS": ("2026-07-01", *(of_two("LESS", FIVE, each, FIVE, makes="bool") for each in ((3,), FIVE))),
    "6-D MAXIMUM": ("2026-07-01", *(of_two("MAXIMUM", each, (3,), each) for each in (SIX, FIVE))),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_model_that_needs_a_change_runs_from_its_day_on(name):
    day, needing, similar = CHANGES[name]
    assert day in prepare(needing, JANUARY_2025).failure
    assert not prepare(needing, reference_on(day)).failure
    assert not prepare(similar, JANUARY_2025).failure


def test_a_stretch_of_days_is_named_by_its_first_whole_month_and_found_by_any_date():
    releases = by_date(lambda day: LIBRARIES["reference"]._replace(version=day), ["2025-11-10", "2025-11-20"])
    assert [each.name for each in releases.known] == ["2025-12", "2025-11-10", "2025-07"]
    names = "2025-11", "2025-11-09", "2025-11-10", "2025-11-20", "2030-01"
    days = ["2025-11-09", "2025-11-09", "2025-11-19", LAST_DAY, LAST_DAY]
    assert [releases.named(name).library.version for name in names] == days


@pytest.mark.parametrize("name", ["2025-06", "2025-13", "2025-11-31", "20251110", "2025-W46", "newest", ""])
def test_an_unknown_release_is_refused_with_those_that_are_known(name):
    with pytest.raises(InputError, match=r"not a known release.*2025-07"):
        RELEASES["reference"].named(name)


@pytest.mark.parametrize("kernels", RELEASES)
def test_replaying_only_the_changed_kernels_equals_replaying_all(kernels):
    for file in [*map(generate.network, range(8)), *map(generate.control_flow, range(4))]:
        model = prepare(file, kernels)
        for release in RELEASES[kernels].known:
            model, afresh = with_library(model, release.library), prepare(file, release.library)
            assert (model.operators, model.failure) == (afresh.operators, afresh.failure)


def test_the_s3_counts_its_wide_enums():
    file, library = dense((1, 4000), 8), LIBRARIES["esp32s3"]
    chip, arm = (arena_for(prepare(file, each), None) for each in (library, library._replace(enums=SHORT_ENUMS)))
    assert chip.total == chip.total_with_wide_enums == arm.total_with_wide_enums > arm.total
    assert chip.layouts[0].model.operators[0].persistent == arm.layouts[0].model.operators[0].persistent + 11


def test_a_failure_names_each_kind_of_obstacle_once():
    d = Draft()
    for op, dtype in (("EXP", "int8"), ("TILE", "int8"), ("EXP", "int8"), ("EXP", "int8"), ("GELU", "int8")):
        d.result(op, [d.input((4,), dtype)], (4,), dtype)
    first, second, third = prepare(d.file()).failure.split(". ")
    assert first.startswith("EXP (operator 0, and 2 more) has int8")
    assert second.startswith("TILE (operator 1) has no kernel")
    assert third == "The same holds for GELU (operator 4)."


@pytest.fixture
def hungry_old_release(monkeypatch):
    """Its RELU asks for 1,600 bytes of scratch, and cannot work in place."""
    new = LIBRARIES["reference"]
    relu = Kernel("", state=new.kernels["RELU"].state, prepare=lambda call: call.scratch.append(1600))
    old = new._replace(version="v1", kernels={**new.kernels, "RELU": relu}, in_place=())
    known = Release("2", "the new one", new), Release("1", "the old one", old)
    monkeypatch.setitem(RELEASES, "reference", Releases(known))


def planned(file, **options):
    return engine.plan(engine.load(write_file(file)), engine.Options(**options))


RELU = one("RELU", (1, 4000))


def test_a_fit_must_hold_in_every_release_unless_one_is_chosen(hungry_old_release):
    new, old = (planned(RELU, release=release).ram for release in "21")
    assert old.total >= new.total + 1600 and not old.releases and "v1" in old.version
    assert list(planned(RELU).ram.releases) == [("1", "the old one", old.total, old.as_given, "")]
    assert [planned(RELU, ram=new.total, release=each).fits for each in (None, "2", "1")] == [None, True, False]
    assert planned(RELU, ram=old.total).fits


def test_a_plan_works_in_place_only_where_every_release_allows_it(hungry_old_release):
    assert [planned(RELU, in_place=True, release=each).peak for each in (None, "2", "1")] == [8000, 4000, 8000]


def test_each_release_gets_what_a_measurement_leaves_unexplained(hungry_old_release):
    old = planned(RELU, release="1").ram.total
    assert [each.total for each in planned(RELU, measured_ram=old - 160).ram.releases] == [old]
    assert planned(RELU, measured_ram=old + 160).ram.total == old + 160
    assert not planned(RELU, measured_ram=old + 160).ram.releases


def test_models_in_one_arena_are_judged_in_every_release(hungry_old_release):
    models = [engine.load(write_file(file), name=f"{at}.tflite") for at, file in enumerate((RELU, one("TANH")))]
    together, old = (engine.plan(models, engine.Options(release=each)).ram for each in (None, "1"))
    assert [each.total for each in together.releases] == [old.total]


def test_a_release_that_lacks_an_operator_makes_it_may_fit():
    file = CHANGES["DYNAMIC_UPDATE_SLICE"][1]
    verdicts = [planned(file, ram="1MiB", release=each).judgement.outcome for each in (None, "2025-11-10", "2025-11")]
    assert verdicts == ["may fit", "fits", "cannot run"]


def test_a_name_that_tells_only_one_component_must_hold_with_each_other_one():
    file = conv((1, 1, 1, 64), (1, 1), 64)
    alone, *pairs = (
        planned(file, kernels="esp32s3", release=each).ram for each in ("1.3.4", "1.3.4+1.1.2", "1.3.4+1.2.3")
    )
    assert alone.total == pairs[0].total != pairs[1].total and not pairs[0].releases
    assert {each.release: each.total for each in alone.releases}["1.3.4+1.2.3"] == pairs[1].total


def test_releases_that_cannot_differ_are_not_replayed(monkeypatch):
    monkeypatch.setattr(older, "shared_arena", None)
    assert not planned(dense((1, 8), 4)).ram.releases


def test_a_footprint_keeps_its_releases_when_it_is_pickled():
    ram = planned(CHANGES["REDUCE_MIN"][1]).ram
    assert ram.releases and pickle.loads(pickle.dumps(ram)) == ram
