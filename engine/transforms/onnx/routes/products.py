"""Matrix products: each row, each column and each matrix of a batch is computed alone."""

import math
from dataclasses import dataclass

from engine.ops.reach import Reach
from engine.transforms.onnx.routes.site import Site
from engine.transforms.routes import Route, along


@dataclass(frozen=True)
class Product:
    """Where an operator has its operands. The left matrix is input 0."""

    right: int = 1
    left_parameters: tuple[int, ...] = ()  # scales and zero points
    right_parameters: tuple[int, ...] = ()
    addends: tuple[int, ...] = ()

    def __call__(self, site: Site, axis: int) -> Route | None:
        left, right, rank = site.shape(0), site.shape(self.right), len(site.result)
        is_shuffled = site.integer("transBatchA") or site.integer("transBatchB")
        if min(len(left), len(right)) < 2 or is_shuffled or not self._has_plain_parameters(site):
            return None
        reaches = site.broadcast(axis, self.addends)
        if axis == rank - 2:
            return Route(reaches | {0: Reach(len(left) - (1 if site.integer("transA") else 2))})
        if axis == rank - 1:
            reaches |= site.broadcast(axis, self.right_parameters)
            return Route(reaches | {self.right: Reach(len(right) - (2 if site.integer("transB") else 1))})
        return Route(reaches | site.broadcast(axis, (0, self.right)))

    def _has_plain_parameters(self, site: Site) -> bool:
        """One value for the left matrix, and at most one for each column of the right."""
        is_left_plain = all(math.prod(site.shape(position)) == 1 for position in self.left_parameters)
        return is_left_plain and all(len(site.shape(position)) <= 1 for position in self.right_parameters)


def packed_product(site: Site, axis: int) -> Route | None:
    """The right matrix is packed into blocks of a few bits, and stays whole."""
    return along(axis) if axis < len(site.result) - 1 else None


def einsum(site: Site, axis: int) -> Route | None:
    """A letter of the result passes to the operands that have it. So do the axes that `...` stands for."""
    operands, arrow, result = site.text("equation").replace(" ", "").partition("->")
    if not arrow:
        return None
    label = _labels(result, len(site.result))[axis]
    reaches = {}
    for position, term in enumerate(operands.split(",")):
        labels = _labels(term, len(site.shape(position)))
        if labels.count(label) > 1:
            return None
        if label in labels and site.shape(position)[labels.index(label)] > 1:
            reaches[position] = Reach(labels.index(label))
    return Route(reaches)


def _labels(term: str, rank: int) -> list[str]:
    """A label for each axis. Those behind `...` are numbered from the back, as they broadcast."""
    front, _, back = term.partition("...")
    return [*front, *map(str, range(rank - len(front) - len(back), 0, -1)), *back]


def product_work(site: Site) -> int:
    left = site.shape(0)
    return math.prod(site.result) * left[-2 if site.integer("transA") and len(left) > 1 else -1]


def einsum_work(site: Site) -> int:
    lengths: dict[str, int] = {}
    for position, term in enumerate(site.text("equation").replace(" ", "").partition("->")[0].split(",")):
        shape = site.shape(position)
        for label, length in zip(_labels(term, len(shape)), shape, strict=False):
            lengths[label] = max(length, lengths.get(label, 0))
    return math.prod(lengths.values())
