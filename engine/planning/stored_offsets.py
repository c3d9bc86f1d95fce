"""A buffer list or graph in which everything has an offset is another tool's plan."""

from dataclasses import replace

import numpy as np

from engine.base.arrays import UNSET
from engine.ir.model import BufferList, Model
from engine.planning.options import Options


def has_stored_plan(model: Model) -> bool:
    return bool(model.stored) or _is_all_pinned(model)


def planning_freely(model: Model, options: Options) -> Options:
    """The options under which a strategy's plan can stand beside the stored one."""
    return replace(options, replan=True) if _is_all_pinned(model) else options


def without_stored_offsets(model: Model) -> Model:
    """Offsets on only some buffers are the user's demands, and stay."""
    return without_offsets(model) if _is_all_pinned(model) else model


def without_offsets(model: Model) -> Model:
    content = model.content
    if isinstance(content, BufferList):
        return replace(model, content=replace(content, offset=np.full_like(content.offset, UNSET)))
    from msgspec import structs

    tensors = {
        name: structs.replace(tensor, offset=None) if tensor.kind == "activation" else tensor
        for name, tensor in content.tensors.items()
    }
    return replace(model, content=structs.replace(content, tensors=tensors))


def _is_all_pinned(model: Model) -> bool:
    content = model.content
    if isinstance(content, BufferList):
        return bool(len(content.offset) and (content.offset != UNSET).all())
    from engine.ir.graph import walk

    planned = [tensor for tensor in content.tensors.values() if tensor.kind == "activation" and not tensor.external]
    if not planned or any(tensor.offset is None for tensor in planned):
        return False
    return not any(node.workspaces for node in walk(content.nodes))  # a workspace cannot be given an offset
