/* QEMU's mps3-an547. It starts from address 0, and all else lies in its large memory, where QEMU loads it. */

MEMORY {
    first (rx) : ORIGIN = 0x00000000, LENGTH = 1K
    large (rwx) : ORIGIN = 0x60000000, LENGTH = 512M
}

ENTRY(board_reset)

SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > first
    .text : { *(.text*) *(.rodata*) } > large
    .ARM.exidx : { *(.ARM.exidx*) } > large
    .data : { *(.data*) } > large
    .bss : { *(.bss*) *(COMMON) } > large
    end = ALIGN(16); /* the heap starts here */
    board_stack_top = ORIGIN(large) + LENGTH(large);
}
