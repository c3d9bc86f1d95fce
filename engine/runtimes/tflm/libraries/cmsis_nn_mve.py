from engine.runtimes.tflm.libraries.cmsis_nn import HELIUM_RELEASES as RELEASES

__all__ = ["RELEASES"]
