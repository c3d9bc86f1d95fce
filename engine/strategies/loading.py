"""Loading kernels ahead of their use, by running each on a tiny problem."""

from collections.abc import Callable

from engine.problem import Problem, plain_problem
from engine.strategies import skyline
from engine.strategies.greedy import FirstFit, by_size
from engine.strategies.jit import announcing
from engine.strategies.layout import lay_out


def load_kernels(name: str, problem: Problem, on_compile: Callable[[], None]) -> None:
    tiny = lay_out(plain_problem([0, 1], [1, 2], [1, 1]))
    listed, unlisted = FirstFit(tiny), FirstFit(tiny)
    unlisted.conflicts = None
    with announcing(on_compile):
        for worker in (by_size(listed), by_size(unlisted), skyline.opening(listed)):
            list(worker)
