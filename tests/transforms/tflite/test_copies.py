"""Shrinking for firmware that has only some operators."""

import pytest

import engine
from engine.formats.tflite.file import read_file
from engine.transforms.cuts import actions_of
from engine.transforms.shrinking import smallest_choice
from tests.transforms.forced import random_cuts, rewriter_for
from tests.transforms.networks import Net, RandomNet, bottleneck


def operators_of(content):
    return {each.op for each in read_file(content).subgraphs[0].operators}


def smallest(content, operators, kernels="reference"):
    return smallest_choice(engine.load(content), engine.Options(operators=operators, kernels=kernels, effort=0.1))


@pytest.mark.parametrize(
    ("operators", "kernels", "dtype", "needed"),
    [
        ("STRIDED_SLICE,CONCATENATION", "esp32s3", "int8", {"STRIDED_SLICE", "CONCATENATION"}),
        ("strided_slice,concatenation,softmax", "reference", "float32", {"STRIDED_SLICE", "CONCATENATION"}),
        ("SLICE,PAD,ADD", "cmsis-nn", "int8", {"SLICE", "PAD", "ADD"}),
        ("STRIDED_SLICE,PAD,ADD", "reference", "int16", {"STRIDED_SLICE", "PAD", "ADD"}),
    ],
)
def test_it_adds_only_those_and_runs_in_the_stated_arena(tflite_micro, operators, kernels, dtype, needed):
    content = bottleneck(dtype=dtype)
    choice = smallest(content, operators, kernels)
    small = choice.plan.model.source.content
    assert operators_of(small) - operators_of(content) == set(choice.new_operators) == needed
    assert choice.ram < 0.75 * engine.plan(engine.load(content), engine.Options(kernels=kernels)).ram.as_given
    assert (
        tflite_micro.run(kernels, small, arena=choice.ram)["outputs"] == tflite_micro.run(kernels, content)["outputs"]
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_cut_by_strided_slices_and_sums_gives_the_same_outputs(tflite_micro, seed):
    content = RandomNet(seed).model()
    rewriter = rewriter_for(content, operators="STRIDED_SLICE,PAD,ADD")
    cuts = [cut for draw in range(40) if (cut := random_cuts(rewriter, draw))]
    small = rewriter.write(actions_of(rewriter, max(cuts, key=len, default=[]))).content
    assert operators_of(small) <= operators_of(content) | {"STRIDED_SLICE", "PAD", "ADD"}
    assert tflite_micro.run("reference", small)["outputs"] == tflite_micro.run("reference", content)["outputs"]


def test_the_models_own_operators_need_not_be_named():
    net = Net((1, 32, 32, 3))
    narrow = net.conv(net.depthwise(net.conv(net.input, 24)), 2, (1, 1))
    choice = smallest(net.content(net.mean(net.concat([narrow, net.conv(net.input, 2)]))), "SLICE")
    assert (choice.new_operators, bool(choice.regions)) == (("SLICE",), True)


@pytest.mark.parametrize(
    ("operators", "dtype"), [("SLICE,PAD", "int8"), ("none", "int8"), ("SLICE,PAD,ADD", "float32")]
)
def test_without_a_way_to_join_that_is_what_is_in_the_way(operators, dtype):
    result = engine.shrink(engine.load(bottleneck(dtype=dtype)), engine.Options(operators=operators))
    assert (result.regions, result.new_operators) == ((), ())
    assert "None of the operators that may be used" in result.reason
    assert "CONCATENATION" in result.reason


@pytest.mark.parametrize(("operators", "cause"), [("STRIDED_SLISE", "STRIDED_SLICE"), ("", "must name an operator")])
def test_a_mistake_in_the_list_is_refused(operators, cause):
    with pytest.raises(engine.InputError, match=cause) as refusal:
        smallest(bottleneck(), operators)
    assert refusal.value.option == "operators"
