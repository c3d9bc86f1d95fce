"""Choosing the kind of task for a model."""

from engine.ir.model import BufferList, Model
from engine.planning.options import Options
from engine.planning.tasks.task import Task
from engine.runtimes.table import runtime_for


def set_up(model: Model, options: Options, *, pinned: bool = True) -> Task:
    """With `pinned` false, the file's own offsets do not bind the problem; they are left for the checker to judge.

    A buffer list needs none of the code for graphs, which takes time to load.
    """
    runtime = runtime_for(model, options.setup, options.runtime)
    if isinstance(model.content, BufferList):
        from engine.planning.tasks.lists import list_task

        return list_task(model, model.content, options, runtime, pinned)
    from engine.planning.tasks.graphs import graph_task

    return graph_task(model, model.content, options, runtime, pinned)
