"""The instructions of one run in TFLite Micro with CMSIS-NN, as recorded on QEMU's mps3-an547.

They belong to tensorflow/tflite-micro 90b983c2b at -O2 and ARM-software/CMSIS-NN 4ab83cc3 at -O3, each in its default
configuration and built by GCC 12. They are of `Invoke` alone.
"""

from hashlib import sha256
from typing import NamedTuple


class Recorded(NamedTuple):
    name: str
    source: str  # the repository on GitHub that the model is from
    cortex_m4: int
    cortex_m55: int


# By the start of the file's SHA-256.
RECORDED = {
    "505ee4fae7fa": Recorded("hello_world_int8", "tensorflow/tflite-micro", 3_550, 2_200),
    "2335faf0a066": Recorded("keyword_scrambled", "tensorflow/tflite-micro", 136_500, 62_350),
    "87cf24194ef9": Recorded("ad01_int8", "mlcommons/tiny", 582_500, 150_150),
    "a44e4d8a6c05": Recorded("trained_lstm_int8", "tensorflow/tflite-micro", 566_050, 255_550),
    "21a7976add39": Recorded("hey_jarvis", "esphome/micro-wake-word-models", 166_100, 56_200),
    "0689abe1912a": Recorded("okay_nabu", "esphome/micro-wake-word-models", 198_250, 79_400),
    "09e5e2a9dfb2": Recorded("micro_speech_quantized", "tensorflow/tflite-micro", 1_495_000, 837_250),
    "aeea43680070": Recorded("kws_ref_model", "mlcommons/tiny", 7_845_500, 1_785_500),
    "3c002613d1b2": Recorded("pretrainedResnet_quant", "mlcommons/tiny", 29_875_200, 4_811_850),
    "808cfdfc0cf3": Recorded("person_detect", "tensorflow/tflite-micro", 23_527_300, 6_383_900),
    "597a384c8c2c": Recorded("vww_96_int8", "mlcommons/tiny", 24_720_950, 6_434_100),
    "2778683128d5": Recorded("mobilenet_v2_quantized", "tensorflow/tflite-micro", 812_091_750, 175_655_000),
    # Chosen by kind before any ratio was known, and not tuned to.
    "e803bb4e93b1": Recorded("blazeface_front_128", "openmv/openmv", 148_135_550, 36_326_650),
    "4364bc4abfaf": Recorded("cifar10_q", "sipeed/TinyMaix", 6_172_100, 895_600),
    "3de55e364269": Recorded("face_landmarks_192", "openmv/openmv", 329_790_750, 174_545_250),
    "fc3aec94b4b0": Recorded("fomo_face_detection", "openmv/openmv", 31_508_700, 9_162_050),
    "b8619232d751": Recorded("mnist_resnet_q", "sipeed/TinyMaix", 1_382_950, 275_350),
    "f0cb6452f6f4": Recorded("mnv3_post_quant", "anilsathyan7/Portrait-Segmentation", 698_651_450, 344_430_550),
    "c526d48ed3d0": Recorded("movenet_singlepose_192", "openmv/openmv", 687_621_400, 176_289_550),
    "9a37bf944462": Recorded("nano_u", "federico-pizz/Nano-U", 23_301_100, 12_250_500),
    "3af8550895ba": Recorded("str_ww_ref_model", "mlcommons/tiny", 2_226_500, 411_200),
    "039b7a3c84f8": Recorded("yolov8n_192", "openmv/openmv", 1_458_366_900, 839_946_000),
}


def recorded(content: bytes) -> Recorded | None:
    return RECORDED.get(sha256(content).hexdigest()[:12])
