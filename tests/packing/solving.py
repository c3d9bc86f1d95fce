from engine.packing.bounds import lower_bound
from engine.packing.problem import SearchLimits
from engine.packing.table import load_strategy


def solve(name, problem, **limits):
    """As the planner calls a strategy."""
    return load_strategy(name)(problem, SearchLimits(lower_bound=lower_bound(problem), **limits))


def peak(name, problem, **limits):
    return problem.peak(solve(name, problem, **limits).offsets)
