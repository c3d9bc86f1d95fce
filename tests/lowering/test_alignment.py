import random
import threading

import pytest

import engine
from engine import InputError, Options
from engine.passes.variants import AllowedChanges, variants
from engine.runtimes.in_place import OPERATORS
from tests.generate import random_graph
from tests.graphs import faults_after, graph, model_of, node, offsets, planned
from tests.simulator import simulate


def aligned(size, alignment, **keys):
    return {"size": size, "alignment": alignment, **keys}


def compared(document, **options):
    return engine.compare(model_of(document), Options(effort=0.01, **options))


def test_every_strategy_aligns_tensors_workspaces_weights_and_variables():
    nodes = [node("f", "x w0 w1 v0 v1", "a", workspaces=[aligned(10, 256)]), node("g", "a x", "y")]
    lasting = {"w0": aligned(8, 1, kind="constant"), "w1": aligned(8, 1024, kind="constant")}
    lasting |= {"v0": aligned(8, 1, kind="variable"), "v1": aligned(8, 1024, kind="variable")}
    for plan in compared(graph(nodes, "x", "y", "generic", x=aligned(64, 4096), a=aligned(64, 96), y=64, **lasting)):
        x, a, scratch, weight, variable = offsets(plan, "x a f:workspace0 w1 v1")
        assert (x % 4096, a % 192, scratch % 256, weight, variable) == (0, 0, 0, 1024, 1024)


def test_the_size_is_not_rounded_up_to_the_alignment():
    assert planned(graph([node("f", "x", "y")], "x", "y", "generic", x=aligned(64, 4096), y=64)).peak == 128


def test_a_member_of_a_run_is_aligned_behind_its_guard_and_its_neighbour():
    nodes = [node("f", "x", "a b", continuous_outputs=True), node("g", "a b", "y")]
    for plan in compared(graph(nodes, "x", "y", x=64, a=512, b=aligned(512, 4096), y=64)):
        a, b = offsets(plan, "a b")
        assert (b % 4096, b - a) == (0, 512)


def test_two_members_that_cannot_both_be_aligned_are_refused():
    nodes = [node("f", "x", "a b", continuous_outputs=True)]
    with pytest.raises(InputError, match="node 'f': tensor 'b' cannot be aligned to 256"):
        planned(graph(nodes, "x", "a b", "generic", x=64, a=aligned(64, 256), b=aligned(64, 256)))


def test_a_pin_must_keep_the_alignment():
    with pytest.raises(InputError, match="its offset 64 breaks the alignment of 256"):
        planned(graph([node("f", "x", "y")], "x", "y", "generic", x=aligned(64, 256, offset=64), y=64))


def test_the_checker_knows_the_alignment():
    plan = planned(graph([node("f", "x", "y")], "x", "y", "generic", x=aligned(64, 256), y=64))
    assert [fault.message for fault in faults_after(plan, x=128)] == ["'x' at offset 128 is not aligned to 256"]


def test_a_concat_that_would_misalign_a_piece_copies_and_the_other_uses_stay():
    nodes = [node("f", "x", "a"), node("g", "x", "b"), node("relu", "b", "c", op="Relu")]
    nodes += [node("join", "a c", "j", op="Concat", axis=0), node("last", "j", "y", op="Relu")]
    document = graph(nodes, "x", "y", "generic", x=64, a=aligned(64, 256), b=aligned(4096, 256), c=4096, j=4160, y=4160)
    sharing = variants(planned(document).program, AllowedChanges(False, OPERATORS), threading.Event()).programs[0]
    assert [each.name for each in sharing.graph.nodes if each.alias or each.arrangement.virtual] == ["relu", "last"]


def test_random_graphs_with_alignments():
    planned_ones = 0
    for seed in range(24):
        rng, document = random.Random(seed), random_graph(seed, 15, 1 + seed % 2)
        wanted = {name: rng.choice([4, 96, 1024, 4096]) for name in rng.sample(list(document["tensors"]), 5)}
        for name, alignment in wanted.items():
            document["tensors"][name]["alignment"] = alignment
        try:
            plans = compared(document, **({"pools": {"fast": 20_000, "slow": None}} if seed % 4 == 0 else {}))
        except InputError as error:
            assert "cannot be aligned" in str(error)
            continue
        planned_ones += 1
        for plan in plans:
            assert not any(plan.address(name).offset % alignment for name, alignment in wanted.items())
            simulate(plan, seed)
    assert planned_ones > 12
