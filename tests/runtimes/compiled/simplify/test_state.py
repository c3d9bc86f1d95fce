import pytest

from tests.codegen.drafts import VALID
from tests.codegen.moving import MovingDraft, kinds_of
from tests.codegen.running import assert_exact, refusal

SHAPE = (1, 4, 1, 3)


class StatefulDraft(MovingDraft):
    def handle(self, name):
        handle = self.tensor((), "resource")
        self.add("VAR_HANDLE", [], [handle], container="", shared_name=name)
        return handle

    def read(self, name):
        return self.result("READ_VARIABLE", [self.handle(name)], SHAPE, "int8", zero=5)

    def assign(self, name, value):
        self.add("ASSIGN_VARIABLE", [self.handle(name), value], [])

    def initialize(self, *names):
        def fill():
            for name in names:
                self.assign(name, self.tensor(SHAPE, "int8", zero=5, data=self.noise(SHAPE, "int8").tobytes()))
            return ()

        self.add("CALL_ONCE", [], [], init_subgraph_index=self.subgraph(fill))


def test_a_stream_copies_its_state_only_into_its_window():
    draft = StatefulDraft()
    draft.initialize("past")
    window = draft.joined([draft.read("past"), draft.input((1, 1, 1, 3), "int8", zero=5)], 1)
    draft.assign("past", draft.sliced(window, [0, 1, 0, 0], SHAPE))
    draft.conv(window, 4, (5, 1), padding=VALID)
    plan = assert_exact(draft.file(), runs=7)
    assert kinds_of(plan) == ["CONCATENATION", "SLICE", "CONV_2D"]
    assert plan.ram.parts["state"] == 16


def test_a_variable_that_no_run_assigns_takes_no_ram():
    draft = StatefulDraft()
    draft.initialize("fixed")
    draft.result("ADD", [draft.read("fixed"), draft.new_input(SHAPE, "int8")], SHAPE, "int8")
    assert "state" not in assert_exact(draft.file()).ram.parts


def shuffled_accesses(seed):
    draft = StatefulDraft(seed)
    groups = [(f"a{number}", f"b{number}") for number in range(4)]
    draft.initialize(*(first for first, _ in groups))  # the others start at their zero point
    for names in groups:
        values = [draft.input(SHAPE, "int8", zero=5)]
        for _ in range(12):
            action, source = draft.pick("read", "assign", "compute", "compute"), draft.pick(*values[-3:])
            if action == "read":
                values.append(draft.read(draft.pick(*names)))
            elif action == "assign":
                draft.assign(draft.pick(*names), source)
            elif draft.between(0, 2):
                values.append(draft.result("SUB", [source, draft.pick(*values)], SHAPE, "int8", 1 / 20, 5))
            else:
                values.append(draft.reshaped(source, SHAPE))
        for name in names:
            draft.assign(name, draft.pick(*values))
    return draft.file()


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_reads_and_assignments(seed):
    assert_exact(shuffled_accesses(seed), runs=4)


def test_an_initializer_that_comes_after_a_use_is_refused():
    draft = StatefulDraft()
    draft.assign("late", draft.result_like("RELU", [draft.read("late")], SHAPE))
    draft.initialize("late")
    assert "CALL_ONCE" in refusal(draft.file())


def test_an_assignment_of_another_size_is_refused():
    draft = StatefulDraft()
    draft.initialize("small")
    draft.read("small")
    draft.assign("small", draft.input((100,), "int8"))
    assert "differ in type or size" in refusal(draft.file())


@pytest.mark.parametrize("name", ["hey_jarvis", "okay_nabu"])
def test_wake_words(shared, name):
    plan = assert_exact((shared("data/tflite") / f"{name}.tflite").read_bytes(), runs=25)
    assert not [kind for kind in kinds_of(plan) if "VAR" in kind]
