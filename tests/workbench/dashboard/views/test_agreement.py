"""The headline, the table of strategies, the verdict, the answer on packing and the advice never contradict another."""

import json
import random
import re

import pytest
from onnx.parser import parse_model

import engine
from engine.facade import Sizes, format_size
from engine.formats.tflite.editor import write_file
from tests.formats.tflite import models
from tests.generate import random_graph
from tests.runtimes.tflm.examples import MODELS
from tests.workbench.examples import write_json, write_onnx
from tests.workbench.pages import Screen, received, sizes_in, text_of
from workbench.dashboard.server.serving import first_query
from workbench.dashboard.session.server_state import ServerState

STRATEGIES = ["naive", "binary", "max", "greedy", "best", "best", "size * life", "-size"]
NETWORKS = [models.residual, models.two_branches, models.with_scratch, models.branching]


def random_file(chance, state, folder):
    """Its token, and the options that it takes."""
    kind, levers = (
        chance.choice(["graph", "graph", "list", "tflite", "stored", "onnx"]),
        ["reorder", "in_place", "pools"],
    )
    if kind == "graph":
        document = random_graph(chance.randrange(1000), nodes=12, streams=chance.choice([1, 1, 2]))
        return received(state, "graph.json", json.dumps(document)), levers
    if kind == "list":
        starts = [chance.randrange(8) for _ in range(14)]
        rows = (f"b{at},{low},{low + chance.randint(1, 4)},{chance.randint(1, 99)}" for at, low in enumerate(starts))
        return received(state, "list.csv", "\n".join(["id,lower,upper,size", *rows])), ["pools"]
    if kind == "onnx":
        return received(
            state, "net.onnx", write_onnx(folder / "net.onnx", chance.choice([1, 4096])).read_bytes()
        ), levers
    content = (model := models.loaded(*_graphs(chance.choice(NETWORKS)()))).source.content
    if kind == "stored":
        options = engine.Options(**chance.choice([{"strategy": "naive"}, {"in_place": True}, {}]))
        content = engine.embed(engine.plan(model, options), force=True).content
    return received(state, "net.tflite", content), levers


def _graphs(made):
    return [made] if isinstance(made, models.G) else made


def random_screen(seed, state, folder):
    chance = random.Random(seed)
    token, levers = random_file(chance, state, folder)
    query = {"file": token, "effort": "0.01", "page": "compare", "priorities": "life"}
    plain = engine.plan(state.model(query), engine.Options(effort=0.01))
    for lever in chance.sample(levers, chance.choice([0, 1, 1])):
        query[lever] = f"fast={plain.peak * 2 // 3}\nslow" if lever == "pools" else "on"
    if budget := chance.choice([None, "ram", "ram", "ram" if "pools" in query else "capacity"]):
        query[budget] = int((plain.ram.total if budget == "ram" else plain.peak) * chance.choice([0.6, 0.99, 1, 1.1]))
    return Screen(state, **query, strategy=chance.choice([*STRATEGIES, *["stored"] * 3 * bool(plain.model.stored)]))


def tile(screen, label):
    return next(text for text in map(text_of, screen.part("headline").children) if text.startswith(label))


def hold_the_headline(screen, rivals):
    plan, overhead, bound = screen.plan, tile(screen, "Overhead"), tile(screen, "Lower bound")
    assert [screen.plan_in(row) for row in screen.rows().values() if "Shown" in text_of(row)] == [plan]
    assert f"{plan.peak:,} bytes" in tile(screen, "Peak")
    least = min(each.peak for each in rivals)
    if ", for " not in bound:
        assert int(re.search(r"([\d,]+) bytes", bound)[1].replace(",", "")) <= least
    if overhead.endswith(("at the bound", "proved optimal")):
        assert plan.peak <= least
    if overhead.endswith(("% proved optimal", "no arena is smaller")):
        assert plan.ram.total <= min(each.ram.total for each in rivals)


def hold_the_verdicts(screen, rivals):
    if any(each.judgement.outcome == "impossible" for each in rivals):
        assert not any(each.fits for each in rivals)
    plan, budget = screen.plan, screen.plan.options.ram
    if plan.judgement.passed is not False and budget is not None and plan.peak > budget:
        assert "not used" in tile(screen, "Peak") and "does not use this plan" in plan.judgement.reason
    for row in screen.rows().values():
        if "optimal" in text_of(row):
            assert screen.plan_in(row).peak <= min(each.peak for each in rivals)


def hold_the_answer_on_packing(smaller, rivals):
    plan, said = smaller.plan, smaller.text("packing-answer") or smaller.text("smaller-answer")
    is_about_tensors = plan.options.capacity is not None
    saved = max(plan.peak - each.peak if is_about_tensors else plan.ram.total - each.ram.total for each in rivals)
    if saved > 0:
        assert re.search(f"Yes, by packing: .* needs {format_size(saved)} less", said)
    else:
        assert "Yes, by packing" not in said or plan.is_from_elsewhere or "do not allow" in said


def hold_the_advice(smaller):
    for row in smaller.rows("advice").values():
        if "Apply" not in text_of(row):
            continue
        before, after = smaller.plan, smaller.press(row, "Apply").changed(page="fit", advise=None).plan
        peak_change, *_ = cells = [sizes_in(cell) for cell in row.children[1:-2]]
        assert cells[1::2] == [[after.peak], [after.ram.total]][: len(cells) // 2]
        assert text_of(row.children[-2]) == after.judgement.phrase
        assert after.overflow < before.overflow or after.peak < before.peak or after.ram.total < before.ram.total
        if "Measured against" not in text_of(row):
            assert sum(peak_change) == abs(before.peak - after.peak)
            assert (" more" in text_of(row.children[1:-2])) == (
                after.peak > before.peak or after.ram.total > before.ram.total
            )


def hold_all(screen):
    rows = [row for row in screen.rows().values() if "CSV" in text_of(row)]
    rivals = [plan for plan in map(screen.plan_in, rows) if not plan.faults and not plan.is_from_elsewhere]
    hold_the_headline(screen, rivals)
    hold_the_verdicts(screen, rivals)
    smaller = screen.changed(page="smaller", advise="on", extra_work="0")
    hold_the_answer_on_packing(smaller, rivals)
    hold_the_advice(smaller)


@pytest.mark.parametrize("seed", range(10))
def test_the_figures_agree(seed, tmp_path):
    hold_all(random_screen(seed, ServerState(tmp_path), tmp_path))


def test_every_strategy_knows_that_scratch_puts_a_budget_out_of_reach(tmp_path):
    screen = Screen(
        ServerState(tmp_path),
        file="camera_int8.tflite",
        page="compare",
        kernels="esp32s3",
        ram="110KiB",
        priorities="life",
    )
    assert {screen.plan_in(row).verdict for row in screen.rows().values()} == {"impossible"}


def test_a_manifest_that_is_missed_until_the_plan_is_embedded_says_so_everywhere(tmp_path):
    (tmp_path / "wake.tflite").write_bytes(write_file(MODELS["3x3"]._replace(offsets=(0, -1, -1, 65_536))))
    fields = {"type": "micro", "model": "wake.tflite", "version": 2, "micro": {"tensor_arena_size": 32_000}}
    state, path = ServerState(tmp_path), write_json(tmp_path / "wake.json", fields)
    screen = Screen(state, **first_query(state, path, Sizes(), engine.Options()), page="compare")
    assert screen.plan.ram.total < 32_000 and "once embedded" in tile(screen, "Whole arena")
    assert "until the plan is embedded" in tile(screen, "Budget")
    assert "until the plan is embedded" in text_of(screen.rows()["best"])
    assert text_of(screen.changed(page="smaller").rows("advice")["Embed this plan in the model's file"]).endswith(
        "fits Download"
    )


def test_a_bound_that_only_a_search_has_proved_is_named_as_such(tmp_path):
    screen = Screen(ServerState(tmp_path), file="above_the_bound.csv", page="compare", strategy="greedy")
    assert "above the bound" in tile(screen, "Overhead") and "optimal" in text_of(screen.rows()["greedy"])
    assert "which a search has proved" in screen.text("table-caption")
    assert "Overhead" not in screen.text("strategy-table")  # the headline's is against another bound
    assert "A search has proved" in screen.changed(page="smaller").text("smaller-answer")


def test_with_pools_the_bound_is_one_for_every_split(tmp_path):
    screen = Screen(
        ServerState(tmp_path), file="mobilenet_v2.json", page="compare", pools="sram=1MiB\npsram", effort=0.05
    )
    assert screen.plan.peak == screen.plan.lower_bound > screen.plan_in(screen.rows()["binary"]).peak
    overhead = tile(screen, "Overhead")
    assert "above the bound" in overhead and overhead.split()[1] in text_of(screen.rows()["best"])
    assert "first keeps traffic in the fast ones" in screen.text("compare-answer")


def test_a_fit_beside_a_larger_peak_says_that_the_runtime_does_not_use_the_plan(tmp_path):
    wide = [f"t{step + 1} = Relu(t{step})" for step in range(40)]
    text = f'<ir_version: 8, opset_import: ["": 17]> g (float[999999] t0) => (float[999999] t40) {{ {" ".join(wide)} }}'
    state = ServerState(tmp_path)
    token = received(state, "wide.onnx", parse_model(text).SerializeToString())
    screen = Screen(state, file=token, page="fit", strategy="naive", ram="64MiB")
    assert screen.plan.fits and screen.plan.peak > 64 * 2**20
    assert "not used by the runtime" in tile(screen, "Peak") and "without this plan" in tile(screen, "Budget")
    assert f"its peak of {screen.plan.peak:,} bytes does not count" in screen.text("fit-answer")
    smaller = screen.changed(page="smaller")
    assert "Not by packing: ONNX Runtime makes its own plan" in smaller.text("page-smaller")
