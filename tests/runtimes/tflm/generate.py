"""Seeded models that the reference kernels run."""

import random

from engine.formats.tflite.file import ONLINE
from engine.runtimes.tflm.arena import arena_for
from engine.runtimes.tflm.libraries.reference import REFERENCE
from engine.runtimes.tflm.placement import fill_gaps, variable_lookups
from engine.runtimes.tflm.preparation import prepare
from tests.runtimes.tflm import layer_recipes, simple_recipes
from tests.runtimes.tflm.draft import Draft

RECIPES = layer_recipes.RECIPES | simple_recipes.RECIPES
# The operators whose needs depend on the library.
LAYERS = [op for op in layer_recipes.RECIPES if op.isupper() and op != "L2_POOL_2D"] + ["SOFTMAX"]
# Those for which some library has a kernel of its own.
OPTIMIZED = [*LAYERS, "ADD", "MUL", "MAXIMUM", "MINIMUM", "PAD", "PADV2", "TRANSPOSE"]


def types_of(op):
    return (REFERENCE.kernels[op].types or "float32 int8 int16").split()


def single(op, dtype, seed):
    d = Draft(f"{op} {dtype} {seed}")
    RECIPES[op](d, op, dtype)
    return d.file()


def add_operators(d, dtype, count):
    """Half of them are layers. Each reads an earlier result where one suits it."""
    for _ in range(count):
        op = d.pick(*(op for op in d.pick(list(RECIPES), LAYERS) if dtype in types_of(op)))
        RECIPES[op](d, op, dtype)


def network(seed):
    d = Draft(seed)
    add_operators(d, d.pick("int8", "int8", "int8", "int16", "float32"), d.between(2, 12))
    return d.file()


def _rows(d, x):
    """An int8 result of the shape of `x`, by way of operators that ask for scratch and may keep a variable."""
    shape = d.shape_of(x)
    mean = d.result("MEAN", [x, d.ints([1])], (shape[0], 1), "int8", keep_dims=True)
    if d.between(0, 1):
        d.values = [x]
        layer_recipes.svdf(d, "SVDF", "int8", states=["int16"])
    return d.result("ADD", [x, mean], shape, "int8")


def _branches(d, x):
    shape = d.shape_of(x)

    def branch():
        value = d.input(shape, "int8")
        return [_branches(d, value) if not d.between(0, 3) else _rows(d, value)]

    first, second = d.subgraph(branch), d.subgraph(branch)
    for _ in range(d.between(1, 2)):
        flag = d.tensor((1,), "bool", data=bytes([d.between(0, 1)]))
        x = d.result("IF", [flag, x], shape, "int8", then_subgraph_index=first, else_subgraph_index=second)
    return x


def _loop(d, x):
    shape = d.shape_of(x)

    def condition():
        turn, _ = d.input((1,), "int32"), d.input(shape, "int8")
        return [d.result("LESS", [turn, d.ints([2])], (1,), "bool")]

    def body():
        turn, value = d.input((1,), "int32"), d.input(shape, "int8")
        return [d.result("ADD", [turn, d.ints([1])], (1,), "int32"), _rows(d, value)]

    callees = {"cond_subgraph_index": d.subgraph(condition), "body_subgraph_index": d.subgraph(body)}
    outputs = [d.tensor((1,), "int32"), d.tensor(shape, "int8")]
    d.add("WHILE", [d.ints([0]), x], outputs, **callees)
    return outputs[1]


def _resource(d, x):
    shape, name = d.shape_of(x), d.pick("shared", f"own{x}")

    def handle():
        return d.result("VAR_HANDLE", [], (), "resource", shared_name=name, container="")

    def initialise():
        d.add("ASSIGN_VARIABLE", [handle(), d.constant(shape, "int8")], [])
        return []

    if d.between(0, 1):
        d.add("CALL_ONCE", [], [], init_subgraph_index=d.subgraph(initialise))
    variable = handle()
    total = d.result("ADD", [x, d.result("READ_VARIABLE", [variable], shape, "int8")], shape, "int8")
    d.add("ASSIGN_VARIABLE", [variable, total], [])
    return total


def control_flow(seed):
    d = Draft(seed)
    x = d.input((d.between(1, 3), d.pick(3, 40, 700)), "int8")
    for _ in range(d.between(1, 3)):
        x = d.pick(_branches, _loop, _resource)(d, x)
    _rows(d, x)
    return d.file()


def with_offsets(file, seed):
    """The model with a safe stored plan that has gaps, and leaves some tensors and all variables to the runtime."""
    choices, model = random.Random(seed), prepare(file)
    share = choices.choice((1, 1, 0.6))
    sizes = [size + choices.choice((0, 0, 16, 256)) if size else 0 for size in arena_for(model, None).layouts[0].sizes]
    offsets = fill_gaps(sizes, model.lives.tensors, [ONLINE] * len(sizes))
    offsets = [offset if choices.random() < share else ONLINE for offset in offsets]
    for _, entry in variable_lookups(file):
        offsets[entry] = ONLINE
    return file._replace(offsets=tuple(offsets))
