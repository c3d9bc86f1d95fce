"""Random models with nested control flow: each plan must survive a real run, before and after embedding."""

import random
from itertools import count

import pytest

import engine
from tests.formats.onnx.models import save

pytest.importorskip("onnxruntime")

WEIGHTS = "<int64[1] zero = {0}, int64[2] matrix = {2, 8}, int64[1] flat = {16}, int64 trips = {3}, float limit = {4}>"


class Writer:
    """Every tensor that it hands on is float[16], so any node can read any of them."""

    def __init__(self, seed):
        self.pick = random.Random(seed)
        self.numbers = count()

    def model(self):
        nodes, names = self.nodes(["x", "z"], depth=0)
        return f"g (float[16] x, float[16] z) => ({', '.join(names[-2:])}) {WEIGHTS} {{ {nodes} }}"

    def nodes(self, visible, depth):
        lines, visible = [], list(visible)
        for _ in range(self.pick.randint(2, 7 - 2 * depth)):
            kinds = [self.elementwise] * 3 + [self.joined] + [self.branch, self.loop, self.scan] * (depth < 2)
            name = f"t{next(self.numbers)}"
            lines.append(self.pick.choice(kinds)(name, *self.pick.choices(visible, k=2), visible, depth + 1))
            visible.append(name)
        return "\n".join(lines), visible

    def elementwise(self, y, a, b, visible, depth):
        return self.pick.choice([f"{y} = Sin({a})", f"{y} = Sub({a}, {b})", f"{y} = Identity({a})"])

    def joined(self, y, a, b, visible, depth):
        return f"""{y}a = Reshape({a}, matrix)  {y}b = Reshape({b}, matrix)  {y}c = Concat<axis = 0>({y}a, {y}b)
                   {y}d, {y}unused = Split<axis = 1, num_outputs = 2>({y}c)  {y} = Reshape({y}d, flat)"""

    def branch(self, y, a, b, visible, depth):
        first, second = (self.nodes(visible, depth) for _ in range(2))
        return f"""{y}sum = ReduceSum<keepdims = 0>({a})  {y}test = Less({y}sum, limit)
                   {y} = If({y}test) <then_branch = g () => ({first[1][-1]}) {{ {first[0]} }},
                                      else_branch = g () => ({second[1][-1]}) {{ {second[0]} }}>"""

    def loop(self, y, a, b, visible, depth):
        nodes, names = self.nodes([*visible, f"{y}p", f"{y}q"], depth)
        return f"""{y}other, {y} = Loop(trips, "", {a}, {b}) <body = g (int64 {y}i, bool {y}go, {y}p, {y}q)
                   => ({y}on, {names[-1]}, {y}r)
                   {{ {y}on = Identity({y}go)  {nodes}  {y}r = Add({y}p, {names[-2]}) }}>"""

    def scan(self, y, a, b, visible, depth):
        nodes, names = self.nodes([*visible, f"{y}p"], depth)
        return f"""{y}rows = Reshape({b}, matrix)
                   {y}last, {y}all = Scan({a}, {y}rows) <num_scan_inputs = 1, body = g ({y}p, {y}row)
                   => (float[16] {names[-1]}, float[8] {y}out)
                   {{ {nodes}  {y}s = ReduceMean({y}p)  {y}out = Add({y}row, {y}s) }}>
                   {y}flat = Reshape({y}all, flat)  {y} = Add({y}flat, {y}last)"""


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("levers", [{}, {"reorder": True}, {"reorder": True, "in_place": True}], ids=str)
def test_plans_survive_a_run(tmp_path, seed, levers):
    plan = engine.plan(engine.load(save(tmp_path, Writer(seed).model())), engine.Options(strategy="greedy", **levers))
    if not plan.options.in_place:
        (tmp_path / "planned.onnx").write_bytes(engine.embed(plan).content)
        plan = engine.verify(engine.load(tmp_path / "planned.onnx"), None, engine.Options())
        assert not plan.faults
    result = engine.run(plan)
    assert result.passed, result.message
