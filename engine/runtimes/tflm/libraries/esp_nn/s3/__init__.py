"""ESP-NN's code for the ESP32-S3."""

from engine.runtimes.tflm.libraries.esp_nn.calls import Chip, Steps
from engine.runtimes.tflm.libraries.esp_nn.s3 import others
from engine.runtimes.tflm.libraries.esp_nn.s3.convolution import convolution
from engine.runtimes.tflm.libraries.esp_nn.s3.depthwise import depthwise
from engine.runtimes.tflm.libraries.esp_nn.versions import (
    NN_MENDED,
    NN_REWRITTEN,
    NN_WIDER_GAP,
    Version,
    is_taken_for_groups,
    since,
)


def _steps(component: Version, esp_nn: Version) -> Steps:
    nn = since(esp_nn, NN_REWRITTEN, NN_MENDED)
    return {
        "CONV_2D": (convolution, {"nn": nn, "is_portable": is_taken_for_groups(component, esp_nn)}),
        "DEPTHWISE_CONV_2D": (depthwise, {"nn": since(esp_nn, NN_WIDER_GAP, NN_REWRITTEN)}),
        "FULLY_CONNECTED": (others.fully_connected, {"nn": nn}),
        "SOFTMAX": (others.softmax, {"nn": since(esp_nn, NN_REWRITTEN)}),
        "AVERAGE_POOL_2D": (others.average_pooling, {}),
        "MAX_POOL_2D": (others.max_pooling, {}),
        "MUL": (others.multiplication, {}),
    }


# The vector code of ADD and MUL does not promise to read before it writes.
S3 = Chip("ESP32-S3", _steps, not_in_place=("ADD", "MUL"))
