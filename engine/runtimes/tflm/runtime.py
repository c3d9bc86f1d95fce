"""TensorFlow Lite Micro, as the rest of the engine sees it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import ClassVar

from engine.formats.tflite.file import ModelFile
from engine.formats.tflite.reader import parsed
from engine.ir.in_place import InPlaceRule
from engine.ir.model import Address, Model, StoredPlan
from engine.runtimes.runtime import Footprint, Placed, Runtime
from engine.runtimes.setup import Setup
from engine.runtimes.tflm.arena import Arena, HeadLayout, arena_for, shared_arena
from engine.runtimes.tflm.footprint import NodeNames, calibrated, footprint_from
from engine.runtimes.tflm.in_place import in_place_rules
from engine.runtimes.tflm.kernel import PROVISOS
from engine.runtimes.tflm.libraries.table import DEFAULT_LIBRARY, LIBRARIES, library_named, releases_of
from engine.runtimes.tflm.older import LazyNeeds, older_needs
from engine.runtimes.tflm.planned import PlannedFile, obstacles, planned_file
from engine.runtimes.tflm.preparation import PreparedModel, prepare
from engine.runtimes.tflm.stored import addresses_in, has_vela_plan, stored_plan

_OBJECTIONS = {
    "pools": "a plan with pools cannot be embedded: TFLite Micro keeps every tensor in its one arena",
    "external": "a plan with external tensors cannot be embedded: TFLite Micro keeps every tensor in its one arena",
}
_CHANGES_A_PLAN = ("reorder", "in_place", "in_place_ops", "pins", "keep", "align", "target", "state")
_VELA = "the NPU's command stream relies on the addresses that Vela stored, so no other plan can be used"


def arena_of(file: ModelFile, setup: Setup) -> Arena:
    """For a file as it is, in the release that is chosen or else the newest."""
    library = library_named(setup.kernels or DEFAULT_LIBRARY, setup.release)
    return arena_for(prepare(file, library, setup.operator_bytes), file.offsets)


class MicroRuntime(Runtime):
    libraries: ClassVar[Mapping[str, str]] = {name: library.title for name, library in LIBRARIES.items()}
    provisos: ClassVar[Collection[str]] = PROVISOS
    places_buffers_itself = True

    def __init__(self, model: Model, setup: Setup) -> None:
        super().__init__(model, setup)
        self.kernels = setup.kernels or DEFAULT_LIBRARY
        self.served = releases_of(self.kernels).to_serve(setup.release)  # the figures are those of the first
        self.library = self.served[0].library
        self.file, self.translation = parsed(model.source)
        self.is_from_vela = has_vela_plan(self.file)

    @classmethod
    def releases(cls, kernels: str | None) -> Mapping[str, str]:
        return {release.name: release.title for release in releases_of(kernels or DEFAULT_LIBRARY).known}

    def as_loaded(self) -> Model:
        if self.file.offsets is None:
            note = "TFLite Micro follows a plan only once it is embedded; until then it makes its own."
            return replace(self.model, notes=(note,))
        stored = self.stored_plan()
        note = f"The file holds Vela's plan of {stored.peak:,} bytes. The NPU works with that plan and no other."
        return replace(self.model, stored=stored, notes=(note,) if self.is_from_vela else ())

    def in_place_rules(self) -> Mapping[str, InPlaceRule]:
        """Only what is safe in every release that the plan is for."""
        rules = in_place_rules(self.library).items()
        return {op: rule for op, rule in rules if all(op in each.library.in_place for each in self.served)}

    def scratch(self) -> Mapping[str, Sequence[int]]:
        requests = {(each.subgraph, each.position): each.scratch for each in self._prepared.operators if each.scratch}
        return {name: requests[place] for name, place in self.translation.operator_index.items() if place in requests}

    def own_plans(self) -> Iterator[Mapping[str, Address]]:
        """The stored plan comes first. It may be unsafe, as the runtime checks nothing."""
        yield addresses_in(self._as_given.layouts[0], self.translation)
        if self.file.offsets is not None:
            yield addresses_in(HeadLayout(self._prepared, None), self.translation)

    def instructions(self) -> int | None:
        """The rates were measured on Arm's cores alone."""
        from engine.runtimes.tflm.instructions import instructions_of, is_covered

        is_known = not library_named(self.kernels).emulated_chip and is_covered(self.file, self.kernels)
        return round(instructions_of(self.file, self.kernels)) if is_known else None

    def objection(self, option: str) -> str | None:
        return _VELA if self.is_from_vela and option in _CHANGES_A_PLAN else _OBJECTIONS.get(option)

    def footprint(self, placed: Placed) -> Footprint:
        """The arena of the file that embedding this plan gives."""
        planned, doubts = self._deployed(placed)
        footprint = self.footprint_of(planned)
        return replace(footprint, unknown=footprint.unknown + doubts, ignores_plan=bool(doubts))

    def shared_footprint(self, models: Sequence[tuple[Runtime, Placed]]) -> Footprint:
        runtimes = [runtime for runtime, _ in models if isinstance(runtime, MicroRuntime)]
        deployed = [runtime._deployed(placed) for runtime, (_, placed) in zip(runtimes, models, strict=True)]
        pairs = zip(runtimes, (planned for planned, _ in deployed), strict=True)
        arena = shared_arena([(runtime._prepared_for(planned), planned.file.offsets) for runtime, planned in pairs])
        as_given = shared_arena([(runtime._prepared, runtime.file.offsets) for runtime in runtimes])
        footprint = self._footprint(arena, as_given)
        doubts = dict.fromkeys(doubt for _, own in deployed for doubt in own)
        return replace(footprint, unknown=(*footprint.unknown, *doubts), ignores_plan=bool(doubts))

    def stored_plan(self) -> StoredPlan:
        """The file's offsets, as the runtime completes them with these kernels."""
        return stored_plan(self._as_given.layouts[0], self.translation)

    def planned(self, placed: Placed) -> PlannedFile:
        """The model with this plan in it."""
        return PlannedFile(self.file, {}) if placed.is_stored else planned_file(self.file, self.translation, placed)

    def footprint_of(self, planned: PlannedFile) -> Footprint:
        arena = (
            self._as_given
            if planned.file is self.file
            else arena_for(self._prepared_for(planned), planned.file.offsets)
        )
        footprint = self._footprint(arena, self._as_given, self._node_names(planned))
        return replace(footprint, notes=(*footprint.notes, *self._notes(arena)))

    def _footprint(self, arena: Arena, as_given: Arena, names: NodeNames | None = None) -> Footprint:
        footprint = calibrated(footprint_from(arena, as_given.total, self.kernels, names), self.setup.measured_ram)
        older = LazyNeeds(partial(older_needs, self.served[1:], arena, as_given, self.setup.measured_ram))
        chosen = "" if self.setup.release is None else f"release {self.setup.release}: "
        failure = f"{footprint.failure} {self.model.unloadable}".strip()
        return replace(footprint, version=chosen + footprint.version, releases=older, failure=failure)

    def _deployed(self, placed: Placed) -> tuple[PlannedFile, tuple[str, ...]]:
        """The file as it is stands in for a plan that cannot be written into it."""
        as_it_is = PlannedFile(self.file, {})
        if placed.is_stored or self.is_from_vela:
            return as_it_is, ()
        if obstacle := next(obstacles(self.translation, placed), None):
            return as_it_is, (f"This is the arena of the file as it is, not of this plan: {obstacle}.",)
        return self.planned(placed), ()

    def _notes(self, arena: Arena) -> Iterator[str]:
        if self.is_from_vela and arena is self._as_given:
            yield "This is the arena that Vela's stored plan needs."
        if absent := sorted(self.setup.operator_bytes.keys() - {needs.op for needs in self._prepared.operators}):
            yield f"Bytes were given for {', '.join(absent)}, but the model has no operator of that name."
        if replaced := sorted(self.setup.operator_bytes.keys() & self.library.kernels.keys()):
            yield (
                f"The figure holds only with kernels of your own for {', '.join(replaced)}. Their bytes are those that "
                "you gave, and nothing about them is checked."
            )
        if self._as_given.failure and not arena.failure:
            yield f"The file cannot run as it is, but it can once the plan is embedded. {self._as_given.failure}"

    @cached_property
    def _prepared(self) -> PreparedModel:
        return self._prepare(self.file)

    @cached_property
    def _as_given(self) -> Arena:
        return arena_for(self._prepared, self.file.offsets)

    def _prepared_for(self, planned: PlannedFile) -> PreparedModel:
        is_same = not planned.orders and not any(tensor.is_outside for tensor in self.file.tensors)
        return self._prepared if is_same else self._prepare(planned.file)

    def _prepare(self, file: ModelFile) -> PreparedModel:
        return prepare(file, self.library, self.setup.operator_bytes)

    def _node_names(self, planned: PlannedFile) -> NodeNames:
        """An operator of a subgraph with several callers is named after its first call."""
        names = {place: name for name, place in reversed(self.translation.operator_index.items())}
        orders = planned.orders.items()
        return names | {(index, new): names[index, old] for index, order in orders for new, old in enumerate(order)}
