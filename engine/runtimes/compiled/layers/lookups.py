"""Layers that pick slices of a table by their indices."""

from math import gcd, prod

import numpy as np
from numpy.typing import NDArray

from engine.ops.operator import Operand, Operator
from engine.runtimes.compiled.layer import Builder, Call, Layer, Read, require, row_count, row_for_row
from engine.runtimes.compiled.layers.checks import require_shape
from engine.runtimes.compiled.layers.movement import moved, suffix_of
from engine.runtimes.compiled.moves.lookups import LOOKUPS, Lookup, addressing_of, lookup_of
from engine.runtimes.compiled.moves.table import moves_of


def looked_up(operator: Operator) -> list[Layer]:
    if moves_of(operator):
        return moved(operator)
    lookup, output = lookup_of(operator), operator.output
    table, indices, axis, batch_axes = lookup
    require_shape(output, lookup.shape)
    suffix, index_suffix = _suffixes(operator, table, indices)
    groups, picks = prod(table.shape[:axis]), prod(indices.shape[batch_axes:])
    rows = gcd(row_count(output.shape), groups * picks)
    is_by_rows = not groups % rows  # each row of the output then comes from one row of the table
    settings = {
        "length": table.shape[axis],
        "width": prod(table.shape[axis + 1 :]),
        "picks": picks,
        "groups_per_batch": prod(table.shape[batch_axes:axis]),
        "groups_per_row": groups // rows if is_by_rows else groups,
        "slices_per_turn": groups * picks // rows,
    }
    reads = (row_for_row(table, rows) if is_by_rows else Read(table), Read(indices))
    if table.dtype == output.dtype:
        call = Call(f"gather_{suffix}_{index_suffix}", settings, reads)
    else:
        call = Call(f"gather_real_{suffix}_{index_suffix}", settings, (*reads, _scale(operator, lookup)))
    return [Layer(operator, output, rows, (call,))]


def _scale(operator: Operator, lookup: Lookup) -> NDArray[np.float32]:
    """Of an int8 embedding that gives floats."""
    table, quantization = lookup.table, lookup.table.quantization
    is_embedding = (operator.kind, table.dtype, operator.output.dtype) == ("EMBEDDING_LOOKUP", "int8", "float32")
    require(is_embedding, "its table and its output differ in type")
    scales = quantization.scale if quantization and not any(quantization.zero_point) else ()
    require(len(scales) == 1, "its table does not have one scale and the zero point 0")
    return np.array(scales, np.float32)


def addressed(operator: Operator) -> list[Layer]:
    table, indices = addressing = addressing_of(operator)
    output, lengths = operator.output, addressing.lengths
    require_shape(output, addressing.shape)
    require(table.dtype == output.dtype, "its table and its output differ in type")
    suffix, index_suffix = _suffixes(operator, table, indices)
    slices = indices.count // len(lengths)
    rows = gcd(row_count(output.shape), slices)
    settings = {"axes": len(lengths), "width": output.count // slices, "slices_per_turn": slices // rows}
    arguments = Read(table), row_for_row(indices, rows), np.array(lengths, np.int32)
    return [Layer(operator, output, rows, (Call(f"gather_nd_{suffix}_{index_suffix}", settings, arguments),))]


def _suffixes(operator: Operator, table: Operand, indices: Operand) -> tuple[str, str]:
    require(not table.is_packed and not indices.is_packed, "its input is sparse, packed or kept in another file")
    require(len(operator.outputs) == 1, "it has several outputs")
    suffix_of(operator.output)
    return suffix_of(table), suffix_of(indices)


BUILDERS: dict[str, Builder] = {**dict.fromkeys(LOOKUPS, looked_up), "GATHER_ND": addressed}
