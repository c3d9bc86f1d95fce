"""Why a model must not be rewritten at all."""

from collections.abc import Iterator

from engine.formats.tflite.editor import COMPRESSION_METADATA, ORDER_METADATA
from engine.formats.tflite.file import ModelFile
from engine.runtimes.tflm.stored import has_vela_plan


def operators_in(file: ModelFile) -> set[str]:
    return {operator.op for subgraph in file.subgraphs for operator in subgraph.operators}


def objections(file: ModelFile) -> Iterator[str]:
    if has_vela_plan(file):
        yield "Vela has compiled this model, and the NPU's command stream fixes its addresses. Shrink it before Vela."
    if ORDER_METADATA in file.metadata:
        yield f"The metadata {ORDER_METADATA} names operators by position, so none can be added."
    if COMPRESSION_METADATA in file.metadata or "TFLM_DECODE" in operators_in(file):
        yield "Its weights are compressed, and each piece would unpack them again. Shrink it before compressing it."
