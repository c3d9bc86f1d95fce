"""What the reference kernels cannot run."""

import pytest

import engine
from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import FileOperator
from engine.runtimes.tflm.preparation import prepare
from tests.board import KERNELS
from tests.runtimes.tflm import generate
from tests.runtimes.tflm.draft import Draft
from tests.runtimes.tflm.examples import conv
from tests.runtimes.tflm.limits import LIMITS, changed


@pytest.mark.parametrize(("words", "sound", "beyond"), LIMITS, ids=[words for words, _, _ in LIMITS])
def test_only_the_model_beyond_the_limit_is_refused(words, sound, beyond):
    assert prepare(sound).failure == ""
    assert words in prepare(beyond).failure


def test_a_model_that_is_unsound_in_itself_is_refused_with_every_library():
    file = changed(conv((1, 4, 4, 4), (3, 3), dtype="float32", kind="float32"), 2, dtype="int32")
    assert all("has int32 for its input 2" in prepare(file, kernels).failure for kernels in KERNELS)


def test_a_flex_operator_is_a_failure_even_with_a_tensor_that_has_no_size():
    d = Draft()
    x, items, y = d.input((4,), "float32"), d.tensor((), "variant"), d.tensor((4,), "float32")
    d.operators += [FileOperator("FlexTo", (x,), (items,), is_custom=True)]
    d.operators += [FileOperator("FlexFrom", (items,), (y,), is_custom=True)]
    ram = engine.plan(engine.load(write_file(d.file()))).ram
    assert "FlexTo (operator 0) is a Flex operator" in ram.failure and not ram.unknown


def test_inputs_of_different_ranks_cannot_be_joined():
    d = Draft()
    d.result("CONCATENATION", [d.input((2, 2), "float32"), d.input((2,), "float32")], (2, 3), "float32", axis=1)
    assert all("the same number of axes" in prepare(d.file(), kernels).failure for kernels in KERNELS)


@pytest.mark.parametrize("op", generate.RECIPES)
def test_a_tensor_with_an_axis_too_few_or_too_many_gives_a_figure_or_a_sentence(op):
    file = generate.single(op, generate.types_of(op)[0], 0)
    for index, tensor in enumerate(file.tensors):
        for shape in (tensor.shape[:-1], tensor.shape[1:], (*tensor.shape, 1)):
            failure = prepare(changed(file, index, shape=shape)).failure
            assert not failure or failure.endswith(".")
