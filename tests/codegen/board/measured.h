/* Given to every file of a build for the board, so that the driver reports what each run takes. */

#include <stdint.h>

#define BOARD_COUNTER (*(volatile uint32_t *)0x59302018) /* it counts at 20 MHz */

uint32_t board_start(uint32_t *stack);
void board_report(uint32_t *stack, uint32_t start);

#define MEMPLAN_MEASURED(call)                           \
    do {                                                 \
        uint32_t *stack;                                 \
        __asm__ volatile("mov %0, sp" : "=r"(stack));    \
        const uint32_t start = board_start(stack);       \
        call;                                            \
        board_report(stack, start);                      \
    } while (0)
