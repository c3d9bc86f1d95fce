/* The time and the stack that a run takes; see measured.h. */

#include <stdio.h>

enum { PAINTED_WORDS = 4096, OWN_WORDS = 16, PAINT = 0x5AC3A53C };

uint32_t board_start(uint32_t *stack)
{
    for (volatile uint32_t *word = stack - PAINTED_WORDS; word < stack - OWN_WORDS; word++) *word = PAINT;
    return BOARD_COUNTER;
}

void board_report(uint32_t *stack, uint32_t start)
{
    const uint32_t ticks = BOARD_COUNTER - start;
    const volatile uint32_t *word = stack - PAINTED_WORDS;
    while (*word == PAINT) word++;
    printf("measured %lu %d\n", (unsigned long)ticks, (int)(stack - word) * 4);
}
