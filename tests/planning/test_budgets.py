from dataclasses import replace

import pytest

import memplan
from engine.analysis.alternatives import common_bound
from engine.planning.planner import with_budgets
from memplan import InputError, Options
from tests.graphs import chain, graph, node

TWO_SPACES = b"id,lower,upper,size,space\na,0,2,100,sram\nb,1,3,50,sram\nc,0,1,700,dram\n"
WEIGHTED = graph([node("n", "x w", "y")], "x", "y", "generic", x=64, y=128, w={"size": 1024, "kind": "constant"})
HYBRID = graph(
    [node("n", "x", "t"), node("m", "t", "y")], "x", "y", "generic", x=64, t=64, y={"shape": [-1], "dtype": "int8"}
)


def planned(given, **options):
    return memplan.plan(memplan.load(given), Options(**options))


def test_the_ram_is_every_space():
    ram = planned(WEIGHTED).ram
    assert (ram.parts, ram.total, ram.as_given, ram.exact) == ({"tensors": 192, "weights": 1024}, 1216, 1216, True)
    assert planned(TWO_SPACES).ram.parts == {"sram": 150, "dram": 700}


@pytest.mark.parametrize(
    ("budgets", "verdict"),
    [
        ({"ram": 1216}, "fits"),
        ({"ram": 1215}, "impossible"),
        ({"ram": 1216, "capacity": 191}, "impossible"),
        ({"ram": 1215, "capacity": 192}, "impossible"),
        ({"capacity": 192}, "fits"),
        ({"space_capacities": {"weights": 1023}}, "impossible"),
    ],
)
def test_every_budget_is_judged(budgets, verdict):
    plan = planned(WEIGHTED, **budgets)
    assert (plan.verdict, plan.fits) == (verdict, verdict == "fits")


def test_a_miss_that_better_packing_would_mend_is_no_proof():
    document = chain(64, 64, 64, target="generic")
    assert planned(document, ram=128, strategy="naive").verdict == "not found"
    assert planned(document, ram=127, strategy="naive").verdict == "impossible"


def test_memory_of_unknown_size_never_gives_a_plain_fit():
    plan = planned(HYBRID, ram="1MiB")
    assert (plan.verdict, plan.fits, plan.ram.exact) == ("may fit", None, False)
    assert planned(HYBRID, ram=1).fits is False


def test_a_budget_for_a_space_that_holds_nothing_is_refused():
    for budgets in ({"capacity": 1024}, {"space_capacities": {"flash": 1024}}):
        with pytest.raises(InputError, match="has only 'sram', 'dram'") as raised:
            planned(TWO_SPACES, **budgets)
        assert raised.value.remedy.option == "space_capacities"


def test_each_space_can_have_its_budget():
    assert planned(TWO_SPACES, space_capacities={"sram": 150, "dram": 700}).fits
    assert planned(TWO_SPACES, space_capacities={"sram": 149, "dram": 1000}).verdict == "impossible"


def test_an_empty_arena_is_not_called_optimal_beside_other_spaces():
    assert not planned(TWO_SPACES).optimal


def test_the_arena_limit_holds_for_a_list(tmp_path):
    (tmp_path / "plan.csv").write_text(memplan.buffers_csv(planned(TWO_SPACES, arena_limit=850)))
    with pytest.raises(InputError, match="850 bytes, above the limit of 849"):
        planned(TWO_SPACES, arena_limit=849)
    checked = memplan.verify(memplan.load(TWO_SPACES), tmp_path / "plan.csv", Options(arena_limit=849))
    assert [fault.rule for fault in checked.faults] == ["limit"]


def test_a_tensor_larger_than_every_pool_is_a_proof():
    document = chain(64, 640, 64, target="generic")
    assert planned(document, pools={"a": 512, "b": 512}).verdict == "impossible"
    assert planned(document, pools={"a": 512, "b": 640}).fits


def test_no_plan_lies_below_the_common_bound():
    plans = memplan.compare(
        memplan.load(chain(100, 300, 200, 700, target="generic")), Options(pools={"a": 400, "b": None})
    )
    assert common_bound(plans) <= min(plan.peak for plan in plans)


def test_a_missed_budget_gets_no_more_than_the_time_limit():
    options = Options(time_limit=5)
    made = replace(planned(chain(64, 64, 64, target="generic"), strategy="naive"), strategy="best", seconds=5.0)
    assert with_budgets(made, replace(options, capacity=128)).peak == 192
    assert with_budgets(replace(made, seconds=1.0), replace(options, capacity=128)).peak == 128
