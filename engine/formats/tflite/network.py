"""A .tflite file's subgraphs as networks of operators, under the names that its graph has."""

from functools import cache

from engine.formats.tflite.file import ModelFile
from engine.formats.tflite.graph import Translation
from engine.formats.tflite.mediapipe import as_built_in
from engine.formats.tflite.operators import operand_of, operator_of
from engine.formats.tflite.shapes import with_prepared_shapes
from engine.formats.tflite.sparse import densified
from engine.ops.operator import Network, Operand


def networks(file: ModelFile, translation: Translation) -> tuple[Network, ...]:
    """By the subgraph's number, so the first is the model."""
    tensors = with_prepared_shapes(file).tensors
    tensor_names = {index: name for name, index in reversed(translation.tensor_index.items())}
    node_names = {place: name for name, place in reversed(translation.operator_index.items())}

    @cache
    def operand_at(index: int) -> Operand:
        return operand_of(densified(tensors[index]), tensor_names.get(index))

    return tuple(
        Network(
            tuple(
                operator_of(as_built_in(operator, tensors), operand_at, node_names.get((number, position), ""))
                for position, operator in enumerate(subgraph.operators)
            ),
            tuple(map(operand_at, subgraph.inputs)),
            tuple(map(operand_at, subgraph.outputs)),
        )
        for number, subgraph in enumerate(file.subgraphs)
    )
