"""Choosing the kind of task for a model."""

from dataclasses import replace
from threading import Event

from engine.base.errors import InputError
from engine.ir.model import BufferList, Model
from engine.planning.options import Options
from engine.planning.stored_offsets import without_offsets
from engine.planning.tasks.task import Task
from engine.runtimes.table import runtime_for

_NO_LEVERS = "Compiled code orders its steps and works in place by itself, so those options change nothing."


def set_up(model: Model, options: Options, *, pinned: bool = True, stop: Event | None = None) -> Task:
    """With `pinned` false, the file's own offsets do not bind the problem; they are left for the checker to judge.

    A buffer list needs none of the code for graphs, which takes time to load.
    """
    if options.replan and pinned:
        model = without_offsets(model)
    setup = options.setup
    if options.integer_io or model.given:
        from engine.planning.integer_io import setup_for_edited, with_integer_ends

        model = with_integer_ends(model)
        setup = setup_for_edited(model, setup)
    runtime = runtime_for(model, setup)
    runtime.stop, model = stop, runtime.model
    if runtime.makes_schedule:
        for option in options.changed:
            if objection := runtime.objection(option):
                raise InputError(f"does not apply: {objection}", option=option)
        if options.reorder or options.in_place:
            options = replace(options, reorder=False, in_place=False)
            model = replace(model, notes=(*model.notes, _NO_LEVERS))
    if isinstance(model.content, BufferList):
        from engine.planning.tasks.lists import list_task

        return list_task(model, model.content, options, runtime, pinned)
    from engine.planning.tasks.graphs import graph_task

    return graph_task(model, model.content, options, runtime, pinned)
