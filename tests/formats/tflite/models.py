"""Small .tflite models, built field by field."""

import struct
from dataclasses import dataclass, field
from importlib.util import find_spec

import flatbuffers
import numpy as np
import pytest
import tflite

needs_interpreter = pytest.mark.skipif(find_spec("tflite_micro") is None, reason="tflite-micro is not installed")


@dataclass
class T:
    name: str
    shape: tuple = (16,)
    type: str = "FLOAT32"
    data: bytes | None = None
    variable: bool = False
    signature: tuple | None = None
    scale: float | None = None
    zero: int = 0


@dataclass
class Op:
    op: str  # a builtin's name, or else a custom code
    inputs: str  # tensor names, with - for an absent one
    outputs: str
    options: tuple | None = None  # the options' type, then its int32 fields


@dataclass
class G:
    tensors: list
    ops: list
    inputs: str = "x"
    outputs: str = "y"
    name: str = ""
    index: dict = field(init=False)

    def __post_init__(self):
        self.index = {"-": -1} | {tensor.name: number for number, tensor in enumerate(self.tensors)}


def floats(name, *values, shape=None):
    return T(name, shape or (len(values),), data=np.array(values, "<f4").tobytes())


def ints(name, *values):
    return T(name, (len(values),), "INT32", np.array(values, "<i4").tobytes())


def plan_bytes(*offsets):
    return struct.pack(f"<3i{len(offsets)}i", 0, 1, len(offsets), *offsets)


class Builder(flatbuffers.Builder):
    def table(self, references=(), **scalars):
        """`references` maps slots to built objects; a scalar is given as Kind_slot=value."""
        self.StartObject(16)
        for slot, reference in dict(references).items():
            if reference is not None:
                self.PrependUOffsetTRelativeSlot(slot, reference, 0)
        for key, value in scalars.items():
            kind, slot = key.split("_")
            getattr(self, f"Prepend{kind}Slot")(int(slot), value, 0)
        return self.EndObject()

    def tables(self, items):
        self.StartVector(4, len(items), 4)
        for item in reversed(items):
            self.PrependUOffsetTRelative(item)
        return self.EndVector()

    def numbers(self, values, dtype="<i4"):
        return None if values is None else self.CreateNumpyVector(np.array(values, dtype))


def build(*graphs, metadata=(), alignment=16, root_fields=(), outside=None):
    """`root_fields` maps slots of the root table to strings. `outside` is an (offset, size) after the flatbuffer."""
    b = Builder()
    buffers = [b.table()]
    codes = list(dict.fromkeys(op.op for graph in graphs for op in graph.ops))

    def buffer(data):
        b.Prep(alignment, len(data))
        buffers.append(b.table({0: b.CreateByteVector(data)}))
        return len(buffers) - 1

    def tensor(t):
        scaling = t.scale and b.table({2: b.numbers([t.scale], "<f4"), 3: b.numbers([t.zero], "<i8")})
        parts = {0: b.numbers(t.shape), 3: b.CreateString(t.name), 4: scaling, 7: b.numbers(t.signature)}
        kind = getattr(tflite.TensorType, t.type)
        return b.table(parts, Int8_1=kind, Uint32_2=buffer(t.data) if t.data else 0, Bool_5=t.variable)

    def operands(graph, names):
        return b.numbers([graph.index[name] if name in graph.index else int(name) for name in names.split()])

    def operator(graph, op):
        kind, *values = op.options or ("NONE",)
        options = op.options and b.table(**{f"Int32_{slot}": value for slot, value in enumerate(values)})
        parts = {1: operands(graph, op.inputs), 2: operands(graph, op.outputs), 4: options}
        return b.table(parts, Uint32_0=codes.index(op.op), Uint8_3=getattr(tflite.BuiltinOptions, kind))

    def subgraph(graph):
        tensors = b.tables([tensor(each) for each in graph.tensors])
        operators = b.tables([operator(graph, op) for op in graph.ops])
        ends = {1: operands(graph, graph.inputs), 2: operands(graph, graph.outputs)}
        return b.table({0: tensors, 3: operators, 4: b.CreateString(graph.name), **ends})

    def code(name):
        number = getattr(tflite.BuiltinOperator, name, tflite.BuiltinOperator.CUSTOM)
        custom = b.CreateString(name) if number == tflite.BuiltinOperator.CUSTOM else None
        return b.table({1: custom}, Int8_0=min(number, 127), Int32_3=number)

    root = {1: b.tables([code(name) for name in codes]), 2: b.tables([subgraph(graph) for graph in graphs])}
    entries = [b.table({0: b.CreateString(name)}, Uint32_1=buffer(data)) for name, data in dict(metadata).items()]
    if outside:
        buffers.append(b.table(Uint64_1=outside[0], Uint64_2=outside[1]))
    root |= {4: b.tables(buffers), 6: b.tables(entries) if entries else None}
    root |= {slot: b.CreateString(text) for slot, text in dict(root_fields).items()}
    b.Finish(b.table(root, Uint32_0=3), b"TFL3")
    return bytes(b.Output())


def chain():
    """208, 192, 128 and 224 bytes in a row. 400 are enough, but placing the largest first takes 528."""
    tensors = [T("x", (52,)), T("a", (48,)), T("b", (32,)), T("y", (56,))]
    tensors += [ints("start", 2), ints("most", 48), ints("fewer", 32)]
    tensors += [T("margin", (1, 2), "INT32", np.array([12, 12], "<i4").tobytes())]
    ops = [Op("SLICE", "x start most", "a"), Op("SLICE", "a start fewer", "b"), Op("PAD", "b margin", "y")]
    return G(tensors, ops)


def residual():
    """y = (x * x + x) - tanh(x): x must outlive three operators."""
    ops = [Op("MUL", "x x", "a", ("MulOptions",)), Op("ADD", "a x", "b", ("AddOptions",)), Op("TANH", "x", "c")]
    return G([T(name) for name in "xabcy"], [*ops, Op("SUB", "b c", "y", ("SubOptions",))])


def two_branches():
    """Two wide tensors are made before either is narrowed; one after the other takes less."""
    tensors = [T("x", (4,)), T("a", (256,)), T("b", (256,)), T("c", (4,)), T("d", (4,)), T("y", (4,))]
    tensors += [T("margin", (1, 2), "INT32", np.array([1, 251], "<i4").tobytes()), ints("start", 1), ints("count", 4)]
    ops = [Op("PAD", "x margin", "a"), Op("PAD", "x margin", "b")]
    ops += [Op("SLICE", "a start count", "c"), Op("SLICE", "b start count", "d")]
    return G(tensors, [*ops, Op("MUL", "c d", "y", ("MulOptions",))])


def branching(calls=1):
    """Each IF gives x * x + x or -x of the last one's result."""
    values = ["x", *(f"v{call}" for call in range(calls - 1)), "y"]
    ops = [Op("IF", f"flag {values[call]}", values[call + 1], ("IfOptions", 1, 2)) for call in range(calls)]
    main = G([T("flag", (1,), "BOOL"), *map(T, values)], ops, "flag x")
    square = [Op("MUL", "x x", "a", ("MulOptions",)), Op("ADD", "a x", "y", ("AddOptions",))]
    return (
        main,
        G([T(name) for name in "xay"], square, name="then"),
        G([T("y"), T("x")], [Op("NEG", "x", "y")], name="else"),
    )


def looping():
    """Three rounds of x = tanh(x) + x, to which the first x is then added."""
    state = [T("i", (1,)), T("x")]
    ops = [Op("WHILE", "zero x", "n looped", ("WhileOptions", 1, 2)), Op("ADD", "looped x", "y", ("AddOptions",))]
    main = G([floats("zero", 0), T("x"), T("n", (1,)), T("looped"), T("y")], ops)
    cond = G([*state, floats("three", 3), T("go", (1,), "BOOL")], [Op("LESS", "i three", "go")], "i x", "go", "cond")
    ops = [Op("ADD", "i one", "j", ("AddOptions",)), Op("TANH", "x", "t"), Op("ADD", "t x", "y", ("AddOptions",))]
    return main, cond, G([*state, floats("one", 1), T("j", (1,)), T("t"), T("y")], ops, "i x", "j y", "body")


def saved(folder, *graphs, **options):
    path = folder / "model.tflite"
    path.write_bytes(build(*graphs, **options))
    return path
