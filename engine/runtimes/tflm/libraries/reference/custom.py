"""The custom operators whose kernels come with the runtime, by the names that they are registered under."""

import struct
from contextlib import suppress
from math import prod
from typing import Any

from flatbuffers import flexbuffers

from engine.formats.tflite.file import ABSENT
from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, KernelRefusalError, refuse_defect, require
from engine.runtimes.tflm.libraries.reference.arithmetic import FLOAT
from engine.runtimes.tflm.records import WORD, scale_count

ETHOS_U = "ethos-u"
DECODE = "TFLM_DECODE"

_PRUNED = 2
_DECODER_BYTES = {0: 36, 1: 28, _PRUNED: 40}  # DecodeStateLut, DecodeStateHuffman, DecodeStatePrune


def _settings(call: KernelCall, *names: str) -> list[Any]:
    try:
        settings = flexbuffers.GetRoot(bytes(call.operator.custom_options or b"")).AsMap
        return [settings[name].AsInt for name in names]
    except (ValueError, TypeError, LookupError, struct.error) as error:
        raise KernelRefusalError(f"needs {' and '.join(names)} among its options") from error


def _detection(call: KernelCall) -> None:
    detections, classes = _settings(call, "max_detections", "num_classes")
    require(detections >= 0, "has a negative max_detections")
    boxes, scores = call.shape(0, 3)[1], call.shape(1, 3)
    words_per_box = (4, 1, 1, 1, detections, detections, detections, max(classes, detections), min(boxes, detections))
    call.scratch += [boxes, WORD * scores[1] * scores[2], *(WORD * boxes * words for words in words_per_box)]


def _check_detection(call: KernelCall) -> None:
    detections, classes, categories = _settings(call, "max_detections", "num_classes", "max_classes_per_detection")
    (batch, boxes, coordinates), scores = call[0].shape, call[1].shape
    require(batch == 1 and coordinates >= 4, "needs a batch of 1, and four coordinates for each box")
    require(scores[:2] == (1, boxes) and 0 <= scores[2] - classes <= 1, "needs a score for each box and class")
    call.require_shape(2, (boxes, 4))
    outputs = [call.loading.tensors[index] for index in call.operator.outputs]
    require([each.dtype for each in outputs] == [FLOAT] * 4, "needs four outputs of float32")
    shapes = (1, detections, 4), (1, detections), (1, detections), (1,)
    counts = [prod(output.shape) for output in outputs]  # a converter may leave room for each category
    refuse_defect(
        counts not in ([4 * rows, rows, rows, 1] for rows in (detections, detections * categories)),
        "writes past its outputs, or only a part of them, because it does not set their shapes",
        f"store the shapes {', '.join(str(list(shape)) for shape in shapes)} for them",
    )
    refuse_defect(
        min(categories, classes) > 1 and not _is_regular(call),
        "writes past its outputs with several classes for a detection",
        "export it with a max_classes_per_detection of 1",
    )


def _is_regular(detection: KernelCall) -> bool:
    with suppress(KernelRefusalError):  # the option may be absent
        return bool(_settings(detection, "use_regular_nms")[0])
    return False


def _circular_buffer(call: KernelCall) -> None:
    batch, _, width, depth = call.shape(OUT, 4)
    call.require_shape(0, (batch, 1, width, depth))


def _decode(call: KernelCall) -> None:
    """Each output comes from a pair of inputs: the compressed data, and a table whose first byte names the method."""
    outputs = call.operator.outputs
    require(ABSENT not in outputs and len(call.operator.inputs) == 2 * len(outputs), "needs two inputs for each output")
    call.open_inputs()
    call.persistent.append(WORD * len(outputs))
    for position, index in enumerate(outputs):
        output, table = call.loading.tensors[index], call[2 * position + 1].data
        if not table or table[0] not in _DECODER_BYTES:
            raise KernelRefusalError("uses a method of compression that the runtime lacks")
        call.opened.append(output)
        call.persistent.append(_DECODER_BYTES[table[0]])
        if table[0] == _PRUNED and scale_count(output) > 1 and output.quantization:
            call.persistent += [scale_count(output)] * any(output.quantization.zero_point)


def _ethos_u(call: KernelCall) -> None:
    """Vela stores the places of the NPU's tensors in the file. The kernel adds lists of their addresses and sizes."""
    operands = len(call.operator.inputs) + len(call.operator.outputs)
    call.scratch += [8 * operands, WORD * operands]
    call.doubt = "runs on an Ethos-U, whose driver may need memory beyond the plan that Vela stored"


KERNELS = {
    "TFLite_Detection_PostProcess": Kernel(
        "detection_postprocess.cc: DetectionPostProcessPrepare",
        FLOAT,
        (0, 1, 2),
        (0, 1, 2),
        112,
        _detection,
        _check_detection,
    ),
    "CIRCULAR_BUFFER": Kernel(
        "circular_buffer_common.cc: CircularBufferPrepare", "int8", state=8, prepare=_circular_buffer
    ),
    DECODE: Kernel("decode.cc: Prepare", typed=(), opens=(), prepare=_decode, takes_any_rank=True),
    ETHOS_U: Kernel(
        "ethos_u/ethosu.cc: Prepare", typed=(), opens=(0,), state=12, prepare=_ethos_u, takes_any_rank=True
    ),
}
