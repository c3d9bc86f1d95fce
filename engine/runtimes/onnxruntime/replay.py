"""A replay of all that repeated runs take from the arena."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from engine.ir.graph import Node
from engine.runtimes.onnxruntime.arena import Arena, Pattern
from engine.runtimes.onnxruntime.call import NO_SCRATCH, Scratch
from engine.runtimes.onnxruntime.order import lives, runtime_order

_RUNS = 6  # the second takes the pattern's block, and the results need a few more to settle
_TRIPS = 3
# These take their outputs only after their scratch.
_RESULT_LAST = ("Einsum", "Loop", "Max", "Mean", "Min", "PRelu", "Sum", "Where", "com.microsoft.DynamicQuantizeMatMul")
_DEEPEST_REPEATED = 3  # loops within more graphs than this get one trip, so that the replay ends


class Use(Enum):
    TENSOR = "lies in the pattern's block, once there is one"
    RESULT = "comes from the arena, and outlives the run"
    SCRATCH = "comes from the arena"
    END = "is freed"


class Event(NamedTuple):
    use: Use
    buffer: object
    size: int = 0


class Frame:
    """What one run of a graph asks for, in order."""

    def __init__(self, events: "list[Event | Frame]", trips: int) -> None:
        self.events, self.trips = events, trips
        pattern, places = Pattern(), {}
        self.later: list[Event | Frame] = []  # what is left to ask for beside the block
        for event in events:
            if isinstance(event, Event) and event.use is Use.TENSOR:
                places[event.buffer] = pattern.take(event.size)
            elif isinstance(event, Event) and event.buffer in places:
                pattern.release(*places.pop(event.buffer))
            else:
                self.later.append(event)
        if pattern.size:
            self.later = [Event(Use.SCRATCH, pattern, pattern.size), *self.later, Event(Use.END, pattern)]

    @property
    def largest_tensor(self) -> int:
        inner = (event.largest_tensor for event in self.events if isinstance(event, Frame))
        own = (event.size for event in self.events if isinstance(event, Event) and event.use is not Use.SCRATCH)
        return max((*inner, *own), default=0)

    def total(self) -> int:
        """The bytes of all its requests."""
        return sum(event.size if isinstance(event, Event) else event.trips * event.total() for event in self.events)


class Requests(NamedTuple):
    sizes: Mapping[str, int]  # of the tensors that the runtime allocates while it runs
    scratch: Mapping[str, Scratch]  # by node
    shapes: Mapping[str, object]  # as far as the runtime knows them when it loads the model

    def frame(self, order: Sequence[Node], outputs: Sequence[str], owner: Node | None = None, depth: int = 0) -> Frame:
        kept = set(outputs)
        is_loop = bool(owner and owner.flow.loop)
        events: list[Event | Frame] = []
        order, sizes, shapes = self._with_inner_tensors(order)
        for node, starts, ends in zip(order, *lives(order, kept, sizes, shapes), strict=True):
            results = [
                Event(Use.RESULT if name in kept else Use.TENSOR, name, sizes[name])
                for name in starts
                if name not in kept or is_loop or not owner  # a branch writes straight into its node's outputs
            ]
            buffers = enumerate(self.scratch.get(node.name, NO_SCRATCH).buffers)
            taken = [Event(Use.SCRATCH, (node.name, index), size) for index, size in buffers if size]
            events += taken + results if node.op in _RESULT_LAST else results + taken
            events += [self.frame(runtime_order(each.nodes), each.outputs, node, depth + 1) for each in node.subgraphs]
            events += [Event(Use.END, event.buffer) for event in reversed(taken)]
            events += [Event(Use.END, name) for name in ends]
        return Frame(events, _TRIPS if is_loop and depth <= _DEEPEST_REPEATED else 1)

    def _with_inner_tensors(self, order: Sequence[Node]) -> tuple[list[Node], Mapping[str, int], Mapping[str, object]]:
        """The tensors within a node that runs as several become outputs that nothing reads."""
        nodes, sizes, shapes = [], dict[str, int](), dict[str, object]()
        for node in order:
            tensors = enumerate(self.scratch.get(node.name, NO_SCRATCH).tensors)
            inner = {f"{node.name} (inner {index})": size for index, size in tensors if size}
            nodes.append(replace(node, outputs=(*node.outputs, *inner)) if inner else node)
            sizes |= inner
            if inner and node.outputs[0] in self.shapes:
                shapes |= dict.fromkeys(inner, self.shapes[node.outputs[0]])
        return (
            (nodes, {**self.sizes, **sizes}, {**self.shapes, **shapes}) if sizes else (nodes, self.sizes, self.shapes)
        )


class Resident(NamedTuple):
    all_runs: int
    first_run: int


def replay(main: Frame, has_pattern: bool, holds_results: bool) -> Resident:
    """A caller's loop usually holds the results of one run until those of the next are there."""
    arena, known = Arena(), set[Frame]()

    def run(frame: Frame) -> list[tuple[int, int]]:
        """Gives the chunks of its results."""
        chunks: dict[object, tuple[int, int]] = {}
        for event in frame.later if has_pattern and frame in known else frame.events:
            if isinstance(event, Frame):
                repeat(event, event.trips, holds=True)
            elif event.use is Use.END:
                arena.release(*chunks.pop(event.buffer))
            else:
                chunks[event.buffer] = arena.take(event.size)
        known.add(frame)
        return list(chunks.values())

    def repeat(frame: Frame, times: int, holds: bool) -> int:
        """Gives what was resident after the first time."""
        held, first = list[tuple[int, int]](), 0
        for _ in range(times):
            results = run(frame)
            first = first or arena.resident
            for chunk in held if holds else results:
                arena.release(*chunk)
            held = results if holds else []
        for chunk in held:
            arena.release(*chunk)
        return first

    first_run = repeat(main, _RUNS if holds_results else 2, holds_results)
    return Resident(arena.resident, first_run)
