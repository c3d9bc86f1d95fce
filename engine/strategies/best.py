"""The portfolio."""

from engine.problem import Budget, Problem, Solution
from engine.strategies import skyline
from engine.strategies.greedy import FirstFit, by_hint, by_size
from engine.strategies.layout import lay_out
from engine.strategies.race import Record, follow


def best(problem: Problem, budget: Budget) -> Solution:
    record = Record(lay_out(problem), budget)
    first_fit = FirstFit(record.layout)
    work = follow(record, skyline.opening(first_fit))
    follow(record, by_hint(first_fit))
    follow(record, by_size(first_fit))
    skyline.improve(record, first_fit, work)
    return record.solution()
