"""Sizes that vary: each must cover what ONNX Runtime produces, at every length up to the bound."""

import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

import engine
from engine.base.errors import InputError, UnknownSizeError
from engine.formats.onnx.facts import label_of, least_of
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Network
from engine.ir.model import Sizes
from tests.formats.onnx.models import parse, save, shapes_of

BOUND = 7
NUMBERS = {f"{'m' if n < 0 else 'p'}{abs(n)}": n for n in (-9, -3, -2, -1, 0, 1, 2, 3, 6, 2**63 - 1)}
WEIGHTS = ", ".join(f"int64[1] {name} = {{{n}}}" for name, n in NUMBERS.items())
WEIGHTS += (
    ", float[1, 1, 3] filter = {1, 2, 3}, float[2] scales = {1.5, 0.6}, float half = {0.5}, float[1] wide = {1.5}"
)

# A and B stand for matrices, I and J for lists of one integer, C for a fixed one, and Y for the result.
NUMBER_STEPS = [
    *(f"Y = {op}(I, J)" for op in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Mod")),
    *(f"Y = {op}({pair})" for op in ("Add", "Sub", "Mul", "Div", "Mod") for pair in ("I, C", "C, I")),
    "Y = Neg(I)",
    "Y = Abs(I)",
    "Yt = Concat<axis = 0>(p1, p6, J, p2)  Y = Gather(Yt, I)",
    "Ys = Shape(A)  Y = Gather(Ys, C)",
    "Ys = Shape(A)  Y = ReduceProd(Ys)",
    "Ys = Size(A)  Y = Unsqueeze(Ys, p0)",
    "Yt = Less(I, C)  Y = Where(Yt, I, J)",
    "Yt = Equal(I, J)  Y = Where(Yt, p6, p1)",
    "Yf = Cast<to = 1>(I)  Ym = Mul(Yf, wide)  Yc = Floor(Ym)  Y = Cast<to = 7>(Yc)",
    "Ym = Mul(I, p6)  Yn = Mul(Ym, p6)  Yc = Cast<to = 3>(Yn)  Y = Cast<to = 7>(Yc)",
]
MATRIX_STEPS = [
    *(f"Y = Slice(A, {ends}, {axis})" for ends in ("I, J", "p0, I", "C, C", "I, C") for axis in ("p0", "m1")),
    *(f"Y = Slice(A, {ends}, p0, {step})" for ends in ("I, C", "C, I") for step in ("m1", "m2", "p2", "J")),
    "Ye = Add(I, C)  Y = Slice(A, I, Ye, p0)",
    *(f"Yt = Concat<axis = 0>({target})  Y = Reshape(A, Yt)" for target in ("I, m1", "m1, C", "I, J", "p0, m1")),
    "Yt = Concat<axis = 0>(I, J)  Y = Expand(A, Yt)",
    "Yt = Concat<axis = 0>(I, J)  Y = ConstantOfShape(Yt)",
    "Yt = Concat<axis = 0>(I, p1)  Y = Tile(A, Yt)",
    "Yt = Concat<axis = 0>(I, p0, J, C)  Y = Pad(A, Yt)",
    "Yt = Concat<axis = 0>(I, J)  Y, Yrest = Split(A, Yt)",
    "Ya, Yb, Y = Split<num_outputs = 3>(A)",
    "Y, Yat = TopK<axis = 0>(A, I)",
    'Y = Resize(A, "", scales)',
    'Yt = Concat<axis = 0>(I, p6)  Y = Resize(A, "", "", Yt)',
    'Yt = Concat<axis = 0>(p6, p6)  Y = Resize<keep_aspect_ratio_policy = "not_larger">(A, "", "", Yt)',
    'Yt = Concat<axis = 0>(p6, p6)  Y = Resize<keep_aspect_ratio_policy = "not_smaller">(A, "", "", Yt)',
    "Ya = Squeeze(I)  Yb = Squeeze(J)  Yc = Squeeze(C)  Yr = Range(Ya, Yb, Yc)  Yf = Cast<to = 1>(Yr)  Y = Flatten(Yf)",
    "Yg = Greater(A, half)  Yw = NonZero(Yg)  Y = Cast<to = 1>(Yw)",
    "Yg = Greater(B, half)  Yf = Reshape(Yg, m1)  Y = Compress<axis = 0>(A, Yf)",
    "Y, Ya, Yb, Yc = Unique<axis = 1>(A)",
    "Ys = Squeeze(A)  Y = Flatten<axis = 0>(Ys)",
    "Ys = Squeeze(A, p0)  Y = Unsqueeze(Ys, p1)",
    "Yu = Unsqueeze(A, p1)  Yc = Conv<strides = [2]>(Yu, filter)  Y = Squeeze(Yc, p1)",
    "Yu = Unsqueeze(A, p1)  Yv = Unsqueeze(B, p1)  Yc = Conv(Yu, Yv)  Y = Flatten(Yc)",
    "Yu = Unsqueeze(A, p1)  Yc = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(Yu)  Y = Flatten(Yc)",
    *(f"Y = {op}(A, B)" for op in ("Add", "MatMul", "Concat<axis = 0>", "Concat<axis = 1>")),
    *(f"Y = {op}(A)" for op in ("Transpose", "Softmax", "Flatten<axis = 0>")),
    "Y = ReduceSum(A, p1)",
]


def filled(step, name, pick, matrices, numbers):
    words = {"A": matrices[-1:] + matrices, "B": matrices, "I": numbers[-1:] + numbers, "J": numbers, "C": [*NUMBERS]}
    for letter, among in words.items():
        chosen = pick.choice(among)
        for before, after in ("(,", "()", " ,", " )"):
            step = step.replace(before + letter + after, before + chosen + after)
    return step.replace("Y", name)


def text_of(lines):
    return f"g (float[n, 2] x) => (n) <{WEIGHTS}> {{ {'  '.join(lines)} }}"


def facts_of(text):
    return Inference(Network(parse(text)), Sizes(bounds={"x": (BOUND,)}), all_values=True).facts


def runs_of(model):
    """For each length at which the model runs, the value of every tensor."""
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    names = [name for node in model.graph.node for name in node.output]
    model.graph.ClearField("output")
    for name in names:
        model.graph.output.add(name=name)
    runs = []
    with suppress(Exception):
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        for length in range(BOUND + 1):
            with suppress(Exception):
                x = np.random.default_rng(length).random((length, 2), dtype=np.float32)
                runs.append(dict(zip(names, session.run(None, {"x": x}), strict=True)))
    return runs


def require_covered(facts, run, text):
    below = {}  # by label
    for name, array in run.items():
        fact = facts[name]
        for planned, real in zip(fact.shape, array.shape, strict=True):
            assert least_of(planned) <= real <= planned, (name, array.shape, text)
            if label := label_of(planned):
                assert below.setdefault(label, planned - real) == planned - real, (name, label, text)
        if fact.value is not None:
            assert np.all((fact.least_value <= array) & (array <= fact.value)), (name, array, text)


def check_random_chains(seeds):
    checked = Counter()
    for seed in seeds:
        pick = random.Random(seed)
        lines, matrices, numbers = ["n = Shape<end = 1>(x)"], ["x"], ["n"]
        for index in range(10):
            steps, results = pick.choice([(NUMBER_STEPS, numbers), *[(MATRIX_STEPS, matrices)] * 2])
            step = pick.choice(steps)
            line = filled(step, f"t{index}", pick, matrices, numbers)
            text = text_of([*lines, line])
            try:
                facts = facts_of(text)
            except InputError:
                continue
            is_small = all(fact.elements < 10**5 for fact in facts.values())
            if is_small and (runs := runs_of(parse(text))):
                for run in runs:
                    require_covered(facts, run, text)
                checked[step] += 1
                lines.append(line)
                results.append(f"t{index}")
    return checked


def test_every_run_stays_within_the_planned_ranges():
    checked = check_random_chains(range(30))
    assert len(checked) > 0.75 * len(NUMBER_STEPS + MATRIX_STEPS)


@pytest.mark.parametrize(
    "step", ["Y = Add(I, p9223372036854775807)", "Yt = Concat<axis = 0>(I, I)  Y = Reshape(A, Yt)"]
)
def test_sums_that_wrap_and_zeros_that_copy_are_covered(step):
    text = text_of(["n = Shape<end = 1>(x)", filled(step, "t", random.Random(0), ["x"], ["n"])])
    runs = runs_of(parse(text))
    assert len(runs) > 1, "the runtime refuses the model, so nothing would be compared"
    for run in runs:
        require_covered(facts_of(text), run, text)


def looped(body):
    return f"""g (float[1000] x) => (y) <{WEIGHTS}, int64 trips = {{3}}> {{
        y = Loop(trips, "") <body = b (int64 i, bool go) => (bool on, s) {{
            on = Identity(go)  at = Unsqueeze(i, p0)  {body}  s = ReduceSum(part)
        }}>
    }}"""


@pytest.mark.parametrize(
    ("body", "length"),
    [
        ("end = Sub(at, p1)  part = Slice(x, p0, end)", 999),  # on the first trip
        ("part = Slice(x, at, p6)", 6),
        ("next = Add(at, p1)  start = Mul(at, p6)  end = Mul(next, p6)  part = Slice(x, start, end)", 6),
        ("left = Sub(p6, at)  part = ConstantOfShape(left)", 6),
        ("rest = Mod(at, p2)  part = ConstantOfShape(rest)", 1),
        ("table = Concat<axis = 0>(p1, p6, p2)  length = Gather(table, at)  part = ConstantOfShape(length)", 6),
    ],
)
def test_a_loop_is_sized_for_every_trip(tmp_path, body, length):
    assert shapes_of(tmp_path, looped(body))["part"] == (length,)


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        ("y = NonZero(x)", (2, 30)),
        ("y = NonMaxSuppression(boxes, scores, p6)", (18, 3)),
        ("y = NonMaxSuppression(boxes, scores, k)", (150, 3)),
        ("y = Unique(x)", (30,)),
        ("y = Compress<axis = 1>(x, chosen)", (6, 4)),
        ("y, at = TopK(x, k)", (6, 5)),
        ("y = Slice(x, p0, k)", (6, 5)),
    ],
)
def test_a_bound_that_follows_from_the_file_is_taken_and_stated(tmp_path, node, shape):
    inputs = "float[6, 5] x, float[1, 50, 4] boxes, float[1, 3, 50] scores, int64[1] k, bool[4] chosen"
    model = engine.load(save(tmp_path, f"g ({inputs}) => (y) <{WEIGHTS}> {{ {node} }}"))
    assert model.content.tensors["y"].shape == shape
    assert f"'y' as {'x'.join(map(str, shape))}" in model.notes[0]


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ConstantOfShape(k)",
        "y = Squeeze(x)",
        'to = Concat<axis = 0>(p6, p6)  y = Resize<keep_aspect_ratio_policy = "not_smaller">(x, "", "", to)',
        "n = Shape<end = 1>(x)  power = Pow(p2, n)  y = ConstantOfShape(power)",
    ],
)
def test_a_size_without_a_known_range_needs_a_bound(tmp_path, nodes):
    with pytest.raises(UnknownSizeError, match=r"tensor 'y'.*depends on the data") as caught:
        shapes_of(tmp_path, f"g (float[n, 2] x, int64[1] k) => (y) <{WEIGHTS}> {{ {nodes} }}", bounds={"x": (5,)})
    assert caught.value.bounds == ("y",)


@pytest.mark.parametrize("sizes", [{"dims": {"n": 5}}, {"bounds": {"x": (5,)}}])
def test_a_reshape_to_one_axis_needs_no_bound(tmp_path, sizes):
    assert shapes_of(tmp_path, "g (float[n, 2] x, int64[1] k) => (y) { y = Reshape(x, k) }", **sizes)["y"] == (10,)


def test_a_bounded_length_cancels_in_a_reshape(tmp_path):
    nodes = "h = Relu(x)  lead = Shape<end = 2>(h)  to = Concat<axis = 0>(lead, m1, p2)  y = Reshape(h, to)"
    text = f"g (float[b, s, 8] x) => (y) <{WEIGHTS}> {{ {nodes} }}"
    assert shapes_of(tmp_path, text, bounds={"x": (3, 50, 8)})["y"] == (3, 50, 4, 2)
