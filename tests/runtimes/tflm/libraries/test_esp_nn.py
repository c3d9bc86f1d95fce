"""Espressif's kernels, against the recorded answers of builds of each esp-nn."""

import json

import pytest

from engine.base.errors import InputError
from engine.formats.tflite.file import read_file
from engine.runtimes.tflm.arena import arena_for
from engine.runtimes.tflm.libraries.table import library_named, releases_of
from engine.runtimes.tflm.preparation import prepare
from tests.runtimes.tflm.esp_edges import EXAMPLES, P4_EXAMPLES, RECORD, answers, dense, depthwise, models

RELEASES = releases_of("esp32s3")
RECORDED = json.loads(RECORD.read_text())


DEFECTS = {
    f"{kernels}: {name}": (kernels, *example)
    for kernels, examples in (("esp32s3", EXAMPLES), ("esp32p4", P4_EXAMPLES))
    for name, example in examples.items()
}


def arena(file, release=None, kernels="esp32s3"):
    return arena_for(prepare(file, library_named(kernels, release)), file.offsets)


@pytest.mark.parametrize(("kernels", "file", "words"), DEFECTS.values(), ids=DEFECTS)
def test_a_defect_is_a_failure_that_names_the_operator_and_a_way_out(kernels, file, words):
    failure = arena(file, kernels=kernels).failure
    if words:
        assert failure.startswith(f"{file.subgraphs[0].operators[0].op} (operator 0) ")
        assert words in failure.partition("; ")[0]
        assert failure.partition("; ")[2]
    else:
        assert not failure


@pytest.mark.parametrize("build", RECORDED)
def test_exactly_what_went_wrong_on_the_board_is_refused_and_the_rest_needs_what_it_used(build):
    kernels, release = build.split()
    found = {name: arena(file, release, kernels) for name, file in models().items()}
    ours = {name: 0 if each.failure else each.head + each.tail for name, each in found.items()}
    assert ours == {name: -(-used // 16) * 16 for name, used in zip(models(), RECORDED[build], strict=True)}


@pytest.mark.parametrize("kernels", ["esp32", "esp32s3", "esp32p4"])
def test_the_live_board_gives_the_recorded_answers(board, kernels):
    assert answers(board, kernels, models().values()) == RECORDED[f"{kernels} {RELEASES.known[0].name}"]


@pytest.mark.parametrize(
    ("name", "component", "esp_nn"),
    [
        ("1.4.0", "1.4.0", "1.2.3"),
        ("v1.3.8", "1.3.8", "1.2.3"),
        ("1.3.3~1", "1.3.3", "1.1.2"),
        ("1.1.2", "1.3.3", "1.1.2"),
        ("1.2.0~1", "1.3.5", "1.2.0"),
        ("1.3.3+1.2.3", "1.3.3", "1.2.3"),
    ],
)
def test_a_release_is_named_by_either_component_or_both(name, component, esp_nn):
    assert RELEASES.named(name).title == f"esp-tflite-micro {component} and esp-nn {esp_nn}"


@pytest.mark.parametrize("name", ["", "1.3", "1.3.9", "1.2.3+1.4.0", "1.3.3+", "1.4.0+1.2.3+1.2.3", "2025-07"])
def test_an_unknown_release_is_refused(name):
    with pytest.raises(InputError, match="not a known release"):
        RELEASES.named(name)


def test_a_large_layer_says_what_it_puts_on_the_stack():
    assert "FULLY_CONNECTED keeps 4,000 bytes on the stack" in " ".join(arena(dense(1, 32, 1000)).notes)
    assert "2,496 bytes on the stack" in " ".join(arena(depthwise((1, 3, 3, 200), (3, 3))).notes)
    assert "stack" not in " ".join((*arena(dense(1, 32, 1000), "1.3.3").notes, *arena(dense(1, 32, 10)).notes))


@pytest.mark.parametrize(
    ("folder", "name", "newest", "oldest"),
    [("data/tflite", "kws_ref_model", 35_504, 57_248), ("cases", "s3_older_release", 153_264, 228_464)],
)
def test_public_models_need_more_with_an_old_release(shared, folder, name, newest, oldest):
    file = read_file((shared(folder) / f"{name}.tflite").read_bytes())
    assert (arena(file).total, arena(file).failure, arena(file, "1.3.3").total) == (newest, "", oldest)
