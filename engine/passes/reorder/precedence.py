"""Which node must stay before which, for a new order to compute what the given one does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from engine.ir.graph import walk
from engine.ir.program import Program
from engine.lowering.buffers import Buffer
from engine.ops.kinds import only_renames
from engine.passes.rewrite import steps_of
from engine.program.aliases import aliases
from engine.program.links import Links
from engine.program.order import Nodes, predecessors, state_edges

Edges = Iterator[tuple[int, int]]


class Precedence:
    def __init__(self, program: Program, buffers: Sequence[Buffer]) -> None:
        self.program = program
        self.buffer_of = {name: buffer for buffer in buffers for name in buffer.shifts}
        self.replacing: set[str] = set()  # tensors that are written over an earlier value, by the graph's own rules
        for node in walk(program.graph.nodes):
            self.replacing.update(node.inputs if node.flow.merge else ())
            self.replacing.update(node.flow.loop[-1].outputs if node.flow.loop and not node.flow.copies else ())
        self.replacing |= _new_state(program)

    def needs(self, nodes: Nodes) -> list[list[int]]:
        """For each node of one list, the earlier positions that must stay before it."""
        needs = [set(earlier) for earlier in predecessors(nodes)]
        for first, second in (*state_edges(nodes), *_stream_edges(nodes), *self._update_edges(nodes)):
            needs[second].add(first)
        return [sorted(earlier) for earlier in needs]

    def _update_edges(self, nodes: Nodes) -> Edges:
        """A node that changes a buffer's contents stays between the same uses of that buffer."""
        last_update: dict[Buffer, int] = {}
        uses_since: defaultdict[Buffer, list[int]] = defaultdict(list)
        for position, node in enumerate(nodes):
            steps = steps_of(self.program, node)
            names = (name for step in steps for name in self._named(step))
            updated = {self.buffer_of[name] for step in steps for name in self._updated(step) if name}
            for buffer in updated.union(self.buffer_of[name] for name in names if name):
                if buffer in last_update:
                    yield last_update[buffer], position
                if buffer in updated:
                    yield from ((use, position) for use in uses_since.pop(buffer, ()))
                    last_update[buffer] = position
                else:
                    uses_since[buffer].append(position)

    def _named(self, step: int) -> tuple[str, ...]:
        return self.program.steps[step].inputs + self.program.steps[step].outputs

    def _updated(self, index: int) -> Iterator[str]:
        step = self.program.steps[index]
        node = step.node
        if not only_renames(node):
            yield from node.alias
        if node.flow.loop and not node.flow.copies:
            yield from node.inputs[: len(node.outputs)]
        for name in filter(None, step.outputs):
            if name in self.replacing or self.program.values[name].spec.variable:
                yield name


def _new_state(program: Program) -> set[str]:
    """What is written over a state's old value must stay after the readers of that, or it would need a copy."""
    links = Links()
    for first, second, node in aliases(program) if program.state else ():
        links.join(first, second, 0, node)
    roots = {links.root(state.output) for state in program.state if state.update == "in place"}
    return {name for name in program.values if links.root(name) in roots} if roots else set()


def is_fixed(nodes: Nodes) -> bool:
    """Whether no legal order of these nodes needs less memory than the given one."""
    return _has_streams(nodes) or _has_back_edge(nodes)


def _has_streams(nodes: Nodes) -> bool:
    return len({node.stream for node in nodes}) > 1


def _has_back_edge(nodes: Nodes) -> bool:
    return any(node.flow.next_iteration for node in nodes)


def _stream_edges(nodes: Nodes) -> Edges:
    """Each stream keeps its order, which others rely on. With a back edge, the order says what the loop repeats."""
    if _has_back_edge(nodes):
        yield from pairwise(range(len(nodes)))
    elif _has_streams(nodes):
        last: dict[int, int] = {}
        for position, node in enumerate(nodes):
            if node.stream in last:
                yield last[node.stream], position
            last[node.stream] = position
