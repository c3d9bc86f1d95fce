"""What the kernels ask for, what they refuse, and what is unknown."""

import random

import pytest

from engine.base.errors import InputError
from engine.formats.tflite.editor import COMPRESSION_METADATA
from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor, read_file
from engine.formats.tflite.schema import OPERATOR_NAMES
from engine.runtimes.tflm.arena import arena_for
from engine.runtimes.tflm.libraries.table import LIBRARIES
from engine.runtimes.tflm.preparation import prepare
from engine.runtimes.tflm.resolver import resolver_method
from tests.board import KERNELS
from tests.runtimes.tflm import generate
from tests.runtimes.tflm.draft import Draft
from tests.runtimes.tflm.examples import MODELS, REFUSED, dense, one, without_bias


def custom(*ops):
    d = Draft()
    x = d.input((400,), "int8")
    for op in ops:
        d.operators.append(FileOperator(op, (x,), (x := d.tensor((400,), "int8"),), is_custom=True))
    return d.file()


@pytest.mark.parametrize("kernels", LIBRARIES)
def test_every_operator_that_can_be_registered_has_an_entry(kernels):
    built_in = set(OPERATOR_NAMES.values())
    registered = {op for op in built_in if resolver_method(FileOperator(op, (), ()))}
    library = LIBRARIES[kernels]
    assert registered == built_in & library.kernels.keys() >= set(library.in_place)


def test_an_unknown_library_is_named_with_the_nearest():
    with pytest.raises(InputError, match="did you mean 'cmsis-nn'"):
        prepare(one("RELU"), "cmsis_nn")


@pytest.mark.parametrize("op", generate.RECIPES)
def test_every_operator_loads_in_each_of_its_types(op):
    for dtype in generate.types_of(op):
        model = prepare(generate.single(op, dtype, 0))
        assert (model.failure, model.unknown) == ("", ())


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_operator_and_the_cause(name):
    file, sentence = REFUSED[name]
    assert prepare(file).failure == sentence


def test_one_library_may_refuse_what_another_runs():
    file = dense((1, 8), 4, scales=4, dtype="int16")
    assert [bool(prepare(file, kernels).failure) for kernels in KERNELS] == [False] + [True] * 5


@pytest.mark.parametrize("name", ["3x3", "3x3, dilated"])
def test_espressifs_int8_convolutions_need_a_bias(name):
    file = without_bias(MODELS[name])
    assert ["has no bias" in prepare(file, kernels).failure for kernels in KERNELS] == [False] * 3 + [True] * 3


def test_an_operator_has_its_scratch_and_persistent_bytes():
    (needs,) = prepare(MODELS["3x3"], "cmsis-nn").operators
    # The node, its options, its state, two arrays for 8 channels, and the handle of its scratch.
    assert (needs.scratch, needs.persistent) == ((576,), 32 + 28 + 64 + 2 * 32 + 4)


def test_custom_operators_are_named_once():
    model = prepare(custom("Mine", "Yours", "Mine"))
    assert model.unknown == ("The persistent and scratch bytes of the custom operators Mine, Yours are not counted.",)
    assert not model.failure


def test_a_custom_operator_is_not_taken_for_the_built_in_one_of_its_name():
    assert prepare(custom("RELU")).unknown


def test_supplied_bytes_count_for_each_node():
    file = custom("Mine", "Mine")
    floor, known = (arena_for(prepare(file, supplied=supplied), None) for supplied in ({}, {"Mine": (160, 1000)}))
    assert not known.unknown
    assert known.head - floor.head == 1008 and 2 * 160 <= known.tail - floor.tail <= 2 * 160 + 32


def test_what_cannot_be_known_makes_the_figure_a_least():
    assert "compressed" in prepare(one("RELU")._replace(metadata={COMPRESSION_METADATA: b""})).unknown[0]
    flat = one("SOFTMAX", (10,), scale=1 / 256, zero=-128)
    assert [bool(prepare(flat, kernels).unknown) for kernels in KERNELS] == [False] * 3 + [True] * 3


def test_weights_outside_the_flatbuffer_become_activations_and_fail():
    file = dense((1, 400), 50)
    tensors = tuple(tensor._replace(is_outside=tensor.data is not None) for tensor in file.tensors)
    result = arena_for(prepare(file._replace(tensors=tensors)), None)
    assert "outside the flatbuffer" in result.failure and result.head > 400 * 50


def test_a_type_without_a_size_fails_even_if_unused():
    file = one("RELU")
    assert "type string" in prepare(file._replace(tensors=(*file.tensors, FileTensor("s", (1,), "string")))).failure


def test_scratch_in_a_subgraph_that_nothing_runs_fails():
    d = Draft()
    d.result("RELU", [d.input((4,), "int8")], (4,), "int8")
    d.subgraph(lambda: [d.result("MEAN", [d.input((4,), "int8"), d.ints([0])], (), "int8")])
    assert prepare(d.file()).failure.startswith("MEAN (operator 0 of subgraph 1) asks for scratch")


def test_public_models_without_an_exact_figure(public_data):
    audio, vela, looping = (
        prepare(read_file((public_data / "tflite" / f"{name}.tflite").read_bytes()))
        for name in ("audio_preprocessor_int8", "person_detect_vela", "hey_mycroft_while")
    )
    assert "SignalRfft" in audio.unknown[0] and not audio.failure
    assert "ethos-u" in vela.unknown[0] and arena_for(vela, vela.file.offsets).parts["tensors"] == 74464
    assert looping.failure.startswith("The input 'net_input' has an open batch, [?, 29, 13]")
    assert "FILL (operator 7, and 2 more) needs constant dimensions." in looping.failure


def damaged(file, choices):
    tensors, (main,) = list(file.tensors), file.subgraphs
    operator, index = main.operators[-1], choices.randrange(len(tensors))
    shape = tuple(choices.choices((-1, 0, 1, 3), k=choices.randrange(6)))
    tensors[index] = tensors[index]._replace(
        **choices.choice(({}, {"shape": shape}, {"dtype": "string"}, {"quantization": None}, {"data": b"\xff" * 5}))
    )
    inputs = operator.inputs[: choices.randrange(len(operator.inputs))]
    numbers = [name for name, value in operator.options.items() if isinstance(value, int | float)]
    options = {**operator.options, **{name: choices.choice((0, -1, 9)) for name in numbers}}
    changes = [{"inputs": inputs}, {"inputs": (*inputs, ABSENT)}, {"outputs": ()}, {"options": options}]
    operator = operator._replace(**choices.choice([{}, {}, {"custom_options": b"\x01"}, *changes]))
    return file._replace(tensors=tuple(tensors), subgraphs=(main._replace(operators=(operator,)),))


@pytest.mark.parametrize("op", generate.RECIPES)
def test_a_damaged_operator_gives_a_figure_or_a_sentence_and_never_an_exception(op):
    choices = random.Random(op)
    for seed in range(25):
        file = damaged(generate.single(op, choices.choice(generate.types_of(op)), seed), choices)
        parts = arena_for(prepare(file, choices.choice(KERNELS)), None).parts
        assert min(parts.values()) >= 0
