"""ESP-NN's plain C (the files *_opt.c and *_ansi.c), for every chip but the S3 and the P4.

Its convolutions ask for no scratch.
"""

from engine.runtimes.tflm.kernel import KernelCall
from engine.runtimes.tflm.libraries.esp_nn.calls import Chip, Steps, check_window_position, is_handed_over
from engine.runtimes.tflm.libraries.esp_nn.versions import Version
from engine.runtimes.tflm.libraries.reference.layers import convolution_shape


def _convolution(call: KernelCall) -> None:
    if call[0].dtype == "int8":
        is_handed_over(call, convolution_shape(call))


def depthwise(call: KernelCall) -> None:
    if call[0].dtype == "int8" and is_handed_over(call, shape := convolution_shape(call)):
        check_window_position(max(shape.height.last_start, shape.width.last_start))


def _steps(_component: Version, _esp_nn: Version) -> Steps:
    return {"CONV_2D": (_convolution, {}), "DEPTHWISE_CONV_2D": (depthwise, {})}


GENERIC = Chip("ESP32", _steps)
