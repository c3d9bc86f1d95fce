"""The versions of Espressif's two components, and the checks that several of its kernels share."""

from engine.runtimes.tflm.kernel import ON_THE_STACK, KernelCall, refuse_defect
from engine.runtimes.tflm.libraries.reference.weights import ADD_A_BIAS

Version = tuple[int, ...]

# The first esp-nn with each change to the S3's code.
NN_FIRST: Version = (1, 1, 0)
NN_WIDER_GAP: Version = (1, 2, 0)  # depthwise kernels ask for the whole gap between their 16-bit copies
NN_REWRITTEN: Version = (1, 2, 1)  # new methods and scratch sizes for both convolutions, FULLY_CONNECTED and SOFTMAX
NN_MENDED: Version = (1, 2, 3)  # FULLY_CONNECTED and the 1x1 convolution are mended; convolutions have a wider margin

# The same for esp-tflite-micro.
KERNELS_MENDED: Version = (1, 3, 4)  # FULLY_CONNECTED takes a scale for each channel; CONV_2D's record is whole
TELLS_FILTER_CHANNELS: Version = (1, 3, 7)

_NOTABLE_STACK = 1024  # ESP-IDF gives its main task 3,584 bytes


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


# Not to the first that mends a given defect, since 1.2.1 and 1.2.2 have others.
UPDATE_ESP_NN = f"update esp-nn to {dotted(NN_MENDED)} or later"


def refuse_before(mended: Version, nn: Version, is_hit: object, effect: str) -> None:
    refuse_defect(nn < mended and is_hit, effect, UPDATE_ESP_NN)


def require_bias(call: KernelCall) -> None:
    """EvalQuantizedPerChannel reads an absent bias through a null pointer."""
    refuse_defect(not call.optional(2), "has no bias, without which this library's kernel crashes", ADD_A_BIAS)


def note_stack(call: KernelCall, size: int) -> None:
    if size > _NOTABLE_STACK:
        call.caveats.append(f"keeps {size:,} {ON_THE_STACK}")
