from tests.codegen.moving import MovingDraft, kinds_of
from tests.codegen.running import assert_exact


def test_operators_that_change_no_byte_vanish():
    draft = MovingDraft()
    value = draft.conv(draft.new_input((1, 1, 6, 3), "int8"), 4)
    value = draft.sliced(draft.transposed(value, [0, 2, 1, 3]), [0] * 4, [1, 6, 1, 4])
    value = draft.result_like("SQUEEZE", [draft.joined([draft.padded(value, [[0, 0]] * 4)], 1)], (6, 4))
    value = draft.result_like("PACK", [value], (6, 1, 4), axis=1, values_count=1)
    value = draft.result_like("EXPAND_DIMS", [value, draft.ints([0])], (1, 6, 1, 4))
    last = draft.reshaped(draft.conv(value, 2), [12])
    plan = assert_exact(draft.file())
    assert kinds_of(plan) == ["CONV_2D"] * 2
    assert plan.runtime.chain.layers[-1].output.name == draft.tensors[last].name


def test_a_view_between_two_ends_of_the_model_is_a_copy():
    draft = MovingDraft()
    source = draft.new_input((1, 4, 4, 2), "int8")
    result = draft.conv(source, 2)
    for value, shape in ((source, [32]), (result, [32]), (result, [4, 8])):
        draft.reshaped(value, shape)
    assert kinds_of(assert_exact(draft.file())) == ["CONV_2D", "RESHAPE", "RESHAPE"]


def test_a_flattened_image_need_not_exist_whole():
    draft = MovingDraft()
    draft.dense(draft.reshaped(draft.conv(draft.new_input((1, 32, 8, 1), "int8"), 16), [1, 4096]), 2)
    assert assert_exact(draft.file(), kernel_scratch=0).ram.total < 1024


def test_what_nothing_needs_is_dropped():
    draft = MovingDraft()
    source = draft.input((3, 8), "float32")
    rows = [draft.tensor((8,), "float32") for _ in range(3)]
    draft.add("UNPACK", [source], rows, num=3)
    draft.result_like("NEG", [rows[0]], (8,))
    file = draft.file()
    file = file._replace(subgraphs=(file.subgraphs[0]._replace(outputs=file.subgraphs[0].outputs[:1]),))
    assert kinds_of(assert_exact(file)) == ["SLICE"]
