import pickle
from dataclasses import replace

import pytest

import engine
from engine import InputError, Options
from engine.base.errors import UnsafePlanError
from engine.formats.tflite import ends as editing
from engine.formats.tflite.editor import ORDER_METADATA, write_file
from engine.formats.tflite.file import read_file
from engine.transforms.shrinking import smallest_choice
from tests.board import KERNELS
from tests.codegen.drafts import RandomDraft
from tests.formats.tflite.float_ends import classifier, dense

INTEGERS = Options(integer_io=True)


def loaded(content):
    return engine.load(content, name="model.tflite")


@pytest.fixture
def model():
    return loaded(classifier())


@pytest.mark.parametrize("options", [{}, {"kernels": "esp32s3"}, {"runtime": "compiled"}, {"measured_ram": 20_000}])
def test_the_plan_is_smaller_and_as_given_is_the_file_as_it_came(model, options):
    plain, made = engine.plan(model, Options(**options)), engine.plan(model, replace(INTEGERS, **options))
    assert made.ram.total < plain.ram.total and made.ram.as_given == plain.ram.as_given
    assert made.ram.parts.get("measured") == plain.ram.parts.get("measured")
    assert engine.plan(made.model, made.options).ram == made.ram == pickle.loads(pickle.dumps(made)).ram
    assert "integer_io" not in plain.summary() and made.summary()["integer_io"]["inputs"][0]["dtype"] == "int8"


def test_models_that_share_an_arena(model):
    models = [model, loaded(dense())]
    plain, made = engine.plan(models), engine.plan(models, INTEGERS)
    assert made.ram.total < plain.ram.total and made.ram.as_given == plain.ram.as_given


def test_embedding_replaces_a_stored_plan_and_a_second_time_changes_nothing(model):
    planned = loaded(engine.embed(engine.plan(model)).content)
    with pytest.raises(InputError, match="its old inputs and outputs"):
        engine.verify(planned, None, INTEGERS)
    made = engine.plan(planned, INTEGERS)
    written = loaded(engine.embed(made).content)
    assert engine.verify(written).ram.total == made.ram.total
    again = engine.plan(written, INTEGERS)
    assert again.model.source is written.source and "int8 already: write q" in next(again.model.ends.instructions())[1]


def test_what_cannot_be_done_is_refused(model):
    d = RandomDraft()
    d.dense(d.input((1, 4), "float32"), 2)
    with pytest.raises(InputError, match="input 0 stays float32, as FULLY_CONNECTED reads it; convert the model"):
        engine.plan(loaded(write_file(d.file())), INTEGERS)
    ordered = loaded(write_file(read_file(classifier())._replace(metadata={ORDER_METADATA: b"\1"})))
    with pytest.raises(InputError, match="names operators by position"):
        engine.plan(ordered, INTEGERS)
    assert not any(each.options.integer_io for each in engine.advise(ordered))
    with pytest.raises(InputError, match="`measured_ram` applies only"):
        engine.plan(model, replace(INTEGERS, runtime="compiled", measured_ram=1000))
    with pytest.raises(InputError, match="`integer_io` applies only to TensorFlow Lite"):
        engine.plan(engine.load(b"id,lower,upper,size\na,0,1,8\n", name="list.csv"), INTEGERS)


@pytest.mark.parametrize("runtime", ["tflm", "compiled"])
def test_advice_gives_its_figure(model, runtime):
    advice = [each for each in engine.advise(model, Options(runtime=runtime)) if each.changes == {"integer_io": True}]
    assert [each.ram for each in advice] == [engine.plan(model, replace(INTEGERS, runtime=runtime)).ram.total]


def test_shrinking_writes_the_model_even_where_no_cut_helps():
    model = loaded(dense())
    result = engine.shrink(model, INTEGERS)
    assert not result.regions and result.after < result.before == engine.plan(model).ram.as_given
    assert result.verified and "identical to those of the file as given" in result.verification
    assert result.added_flash == len(result.content) - len(dense())
    assert {each.op for each in read_file(result.content).subgraphs[0].operators} == {"FULLY_CONNECTED"}
    assert result.summary()["integer_io"] == result.ends.summary()


@pytest.mark.parametrize("make", [engine.shrink, engine.compile])
def test_a_wrong_scaling_is_caught(monkeypatch, make):
    sound = editing._end_of
    monkeypatch.setattr(editing, "_end_of", lambda tensor: sound(tensor)._replace(zero_point=77))
    with pytest.raises(UnsafePlanError, match="output 0 differs from that of the file as given"):
        make(loaded(dense()), INTEGERS)


def test_compiled_code_takes_and_gives_the_integers(model):
    code = engine.compile(model, INTEGERS)
    assert code.verified and "identical to those of the file as given" in code.verification
    assert "MODEL_INPUT0_TYPE int8_t" in code.header and "MODEL_OUTPUT0_TYPE int8_t" in code.header


@pytest.mark.parametrize("kernels", KERNELS[:2])
def test_a_shrunk_model_runs_on_the_board_in_exactly_the_stated_arena(tflite_micro, model, kernels):
    options = replace(INTEGERS, kernels=kernels, effort=0.03)
    choice, whole = smallest_choice(model, options), engine.plan(model, options).model.source.content
    small = choice.plan.model.source.content
    assert tflite_micro.run(kernels, small, arena=choice.ram)["outputs"] == tflite_micro.run(kernels, whole)["outputs"]
    if tflite_micro.is_board:
        assert tflite_micro.run(kernels, small, arena=choice.ram - 16) is None
