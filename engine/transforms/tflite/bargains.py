"""Whether a saving of RAM is worth its price on a microcontroller, to a user who has named no budget."""

from engine.transforms.result import ShrinkChoice

FLASH_PER_BYTE = 16  # chips have a few times as much flash as RAM, so this is well past the usual rate
INSTRUCTIONS_PER_RAM = 20  # each percent of the RAM is worth this many percent more instructions


def is_bargain(dearer: ShrinkChoice, cheaper: ShrinkChoice) -> bool:
    saving = cheaper.ram - dearer.ram
    flash = dearer.added_flash + dearer.kernel_flash - cheaper.added_flash - cheaper.kernel_flash
    slowing = (1 + (dearer.extra_instructions or 0)) / (1 + (cheaper.extra_instructions or 0)) - 1
    return saving > 0 and flash <= FLASH_PER_BYTE * saving and slowing <= INSTRUCTIONS_PER_RAM * saving / cheaper.ram
