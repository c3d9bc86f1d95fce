"""The whole arena, without a board."""

import re

import pytest

from engine.formats.tflite.file import ONLINE, FileTensor, read_file
from engine.runtimes.tflm.arena import arena_for, shared_arena
from engine.runtimes.tflm.libraries.table import library_named
from engine.runtimes.tflm.preparation import prepare
from engine.runtimes.tflm.records import SHORT_ENUMS
from tests.board import KERNELS
from tests.runtimes.tflm import generate, layer_recipes
from tests.runtimes.tflm.draft import Draft
from tests.runtimes.tflm.examples import MODELS, counter, dense, one

# The published figures are from a build of each library with Arm's short enums.
ON_ARM = [library_named(kernels)._replace(enums=SHORT_ENUMS) for kernels in KERNELS[:4]]


def arena(file, kernels="reference", offsets=None):
    return arena_for(prepare(file, kernels), offsets or file.offsets)


def test_public_models_need_what_the_board_does(shared, public_data):
    rows = re.findall(r"^\| `(\S+)` \|[^|]*\|(.*)\|$", (shared("probe") / "README.md").read_text(), re.MULTILINE)
    rows = [(names, cells) for names, cells in rows if cells.count("|") == len(ON_ARM) - 1]
    assert len(rows) >= 13
    for names, cells in rows:
        files = [read_file((public_data / "tflite" / f"{name}.tflite").read_bytes()) for name in names.split("+")]
        arenas = [shared_arena([(prepare(file, kernels), file.offsets) for file in files]) for kernels in ON_ARM]
        assert [f"{each.total:,}" for each in arenas] == cells.replace("|", " ").split(), names
        assert not any(each.failure or each.unknown for each in arenas), names


@pytest.mark.parametrize("seed", range(40))
def test_parts_add_up_and_nothing_alive_overlaps(seed):
    file = (generate.network, generate.control_flow)[seed % 2](seed)
    file = generate.with_offsets(file, seed) if seed % 3 else file
    result = arena(file, KERNELS[seed // 2 % len(KERNELS)])
    assert sum(result.parts.values()) == result.total and min(result.parts.values()) >= 0
    (layout,) = result.layouts
    lives = layout.model.lives
    blocks = [block for block in zip(layout.offsets, layout.sizes, lives.tensors, strict=True) if block[1]]
    blocks += [(each.offset, each.size, lives.operators[each.subgraph, each.position]) for each in layout.scratch]
    assert max(offset + size for offset, size, _ in blocks) == result.head
    for number, (offset, size, (first, last)) in enumerate(blocks):
        for other, other_size, (other_first, other_last) in blocks[:number]:
            is_apart = offset + size <= other or other + other_size <= offset
            assert is_apart or last < other_first or other_last < first


def test_scratch_takes_a_gap_that_a_plan_leaves():
    file = MODELS["3x3"]  # 1,024 bytes in, two constants, 512 out, and 576 of scratch
    roomy, tight = (arena(file, "cmsis-nn", (0, ONLINE, ONLINE, at)) for at in (1600, 1584))
    assert [(each.offset, each.size) for each in roomy.layouts[0].scratch] == [(1024, 576)]
    assert (roomy.head, roomy.parts["scratch"]) == (1600 + 512, 0)
    assert (tight.head, tight.parts["scratch"]) == (1584 + 512 + 576, 576)


def test_scratch_below_the_tensors_still_counts_as_scratch():
    result = arena(MODELS["3x3"], "esp32s3")
    assert result.layouts[0].scratch[0].offset == 0
    assert result.parts["tensors"] == 1024 + 512


def test_start_up_decides_only_for_small_tensors():
    assert arena(one("RELU", (1, 4))).parts["start-up"] > 0
    assert arena(one("RELU", (1, 400))).parts["start-up"] == 0


def test_an_unused_tensor_takes_its_bytes_at_its_offset():
    file = one("RELU")
    file = file._replace(tensors=(*file.tensors, FileTensor("idle", (100,), "int8")))
    assert arena(file).head == 800
    assert arena(file, offsets=(0, 400, 1008)).head == 1008 + 112


def test_handles_of_one_name_share_a_resource_variable():
    model = prepare(counter("aba"))
    assert model.resource_variables == 3
    assert arena_for(model, None).parts["variables"] == 2 * 112


def test_a_variable_with_an_offset_moves_from_the_tail_to_the_head():
    file = MODELS["svdf"]
    offsets = [4096 if tensor.is_variable else ONLINE for tensor in file.tensors]
    own, planned = arena(file), arena(file, offsets=offsets)
    assert planned.variables == 0 and planned.head == 4096 + own.variables


def test_a_plan_can_leave_a_later_subgraphs_variable_without_memory():
    d = Draft()
    for _ in range(6):
        d.result("RELU", [d.source("int8")], d.shape_of(d.values[0]), "int8")
    d.add("CALL_ONCE", [], [], init_subgraph_index=d.subgraph(lambda: layer_recipes.svdf(d, "SVDF", "int8") or []))
    file = d.file()
    assert not arena(file).failure
    assert "gets no memory" in arena(file, offsets=arena(file).layouts[0].offsets).failure


def test_an_output_has_the_size_that_its_kernel_sets():
    file = one("DEPTH_TO_SPACE", (1, 4, 4, 32), result=(1, 1, 1, 1), block_size=2)
    assert arena(file).head == 2 * 512


def test_several_models_share_the_head_and_add_their_tails():
    files = [MODELS["3x3"], MODELS["svdf"]]
    alone, together = [arena(file) for file in files], shared_arena([(prepare(file), None) for file in files])
    assert together.head == max(each.head for each in alone)
    assert max(each.tail for each in alone) < together.tail < sum(each.tail for each in alone)


def test_only_an_espressif_figure_has_a_caveat():
    file = dense((1, 4000), 8)
    assert not any(arena(file, kernels).notes for kernels in KERNELS[:3])
    # 8 bytes for each of the input and the output, and 11 for the options; the tail is aligned to 16.
    result = arena(file, "esp32s3")
    assert result.total - arena(file, ON_ARM[3]).total in (16, 32, 48) and result.notes


def test_an_arena_beyond_32_bits_is_refused():
    assert "2 GiB" in arena(one("RELU", (2**15, 2**15))).failure
