"""An op's workspaces, and which of them a clean op must zero."""

from collections.abc import Iterable
from typing import NamedTuple

from engine.base.errors import InputError
from engine.formats.graphengine.dump import CLEAN_TYPES, Attributed, DumpOp
from engine.formats.graphengine.links import LinkedOp
from engine.formats.graphengine.tensors import L1, spaces
from engine.ir.graph import Workspace

_SESSION_SCOPE = 1  # such a workspace outlasts a run, in a memory that is not part of memory_size


class DumpWorkspace(NamedTuple):
    workspace: Workspace
    offset: int | None  # as the dump stores it
    is_atomic: bool


def lists_no_workspace(ops: Iterable[DumpOp]) -> bool:
    return not any(op.workspace_bytes for op in ops if op.type not in CLEAN_TYPES)


def cleaner_of(linked: LinkedOp) -> LinkedOp | None:
    return next((other for other in linked.after if other.op.type in CLEAN_TYPES), None)


def clean_ranges(op: DumpOp) -> list[range]:
    starts, sizes = (op.byte_counts(key, op.name) for key in ("automic_add_addr_start", "automic_add_mem_size"))
    if len(starts) != len(sizes):
        raise InputError(f"op {op.name!r}: automic_add_addr_start and automic_add_mem_size differ in length")
    return [range(start, start + size) for start, size in zip(starts, sizes, strict=True)]


def atomic_sizes(op: DumpOp) -> dict[tuple[str, int], int]:
    """The atomic workspaces by sub-node and index. Only the dumps of later releases list them."""
    table = op.value("sub_node_workspace_info").func or Attributed()
    sizes: dict[tuple[str, int], int] = {}
    for owner in sorted(filter(None, table.values)):
        pairs = table.byte_counts(owner, op.name)
        if len(pairs) % 2:
            raise InputError(f"op {op.name!r}: sub_node_workspace_info does not hold pairs of index and size")
        sizes |= {(owner, index): size for index, size in zip(pairs[::2], pairs[1::2], strict=True)}
    return sizes


def workspaces_of(linked: LinkedOp) -> list[DumpWorkspace]:
    op = linked.op
    if op.type in CLEAN_TYPES:  # its workspaces are only the way in which its kernel is told the ranges
        return []
    listed, atomic = _listed(linked), atomic_sizes(op)
    if op.flag("is_fusion_node"):
        return listed + [
            DumpWorkspace(Workspace(size=size, owner=owner), None, True) for (owner, _), size in atomic.items()
        ]
    if not listed:  # the JSON form has no other trace of them
        return [DumpWorkspace(Workspace(size=size), None, True) for size in atomic.values()]
    if not atomic:
        return listed
    indices = {index for _, index in atomic}
    if not indices <= set(range(len(listed))):
        raise InputError(f"op {op.name!r}: sub_node_workspace_info names a workspace that it does not have")
    return [scratch._replace(is_atomic=index in indices) for index, scratch in enumerate(listed)]


def _listed(linked: LinkedOp) -> list[DumpWorkspace]:
    op, cleaner = linked.op, cleaner_of(linked)
    key = "tvm_workspace_type" if op.has("tvm_workspace_type") else "_workspace_type"
    may_reuse = op.numbers("workspace_reuse_flag")
    scopes = op.numbers("_workspace_memory_no_reuse_scope")
    ranges = clean_ranges(cleaner.op) if cleaner and op.workspace_bytes else []
    scratch = []
    for index, (size, space) in enumerate(
        zip(op.workspace_bytes, spaces(op, key, len(op.workspace_bytes)), strict=True)
    ):
        offset = op.workspace[index] if index < len(op.workspace) and op.workspace[index] >= 0 else None
        keep = index < len(may_reuse) and not may_reuse[index]
        if not space and scopes[index : index + 1] == [_SESSION_SCOPE]:
            space, keep = "session", True
        # The stored ranges show which workspaces are atomic. Without them, any might be.
        may_be_cleaned = offset is None or not ranges or any(offset in cleaned for cleaned in ranges)
        # A size of -1 is known only while running.
        workspace = Workspace(
            size=0 if size == -1 else size, space=space, offset=offset if space == L1 else None, keep=keep
        )
        scratch.append(DumpWorkspace(workspace, offset, op.flag("is_atomic_node") and not space and may_be_cleaned))
    return scratch
