"""What a rewrite costs on a microcontroller, and whether a user who has named no budget would pay that."""

from functools import cached_property

from engine.formats.tflite.file import ModelFile
from engine.formats.tflite.reader import parsed
from engine.ir.model import Model
from engine.runtimes.tflm.instructions import instructions_of
from engine.transforms.result import ShrinkChoice

FLASH_PER_BYTE = 16  # chips have a few times as much flash as RAM, so this is well past the usual rate
INSTRUCTIONS_PER_RAM = 20  # each percent of the RAM is worth this many percent more instructions


class RunTime:
    """Of rewrites, beside that of the file as given."""

    def __init__(self, model: Model, kernels: str) -> None:
        self._given, self._kernels = parsed((model.given or model).source)[0], kernels

    def extra_instructions(self, file: ModelFile) -> float:
        return 0.0 if file is self._given else instructions_of(file, self._kernels) / self._as_given - 1

    @cached_property
    def _as_given(self) -> float:
        return max(instructions_of(self._given, self._kernels), 1)


def is_bargain(dearer: ShrinkChoice, cheaper: ShrinkChoice) -> bool:
    saving = cheaper.ram - dearer.ram
    flash = dearer.added_flash + dearer.kernel_flash - cheaper.added_flash - cheaper.kernel_flash
    slowing = (1 + (dearer.extra_instructions or 0)) / (1 + (cheaper.extra_instructions or 0)) - 1
    return saving > 0 and flash <= FLASH_PER_BYTE * saving and slowing <= INSTRUCTIONS_PER_RAM * saving / cheaper.ram
