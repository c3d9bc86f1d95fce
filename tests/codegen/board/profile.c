/* Books the time since the last row to the step that has just made one. */

#include <stdio.h>

enum { MOST_STEPS = 65536, IDLE = MOST_STEPS - 1, IDLE_ROWS = 64 };

static struct {
    double ticks;
    uint32_t rows;
} steps[MOST_STEPS];
static uint32_t last;

__attribute__((noipa)) static void book(int step, uint32_t now)
{
    steps[step].ticks += now - last;
    steps[step].rows++;
}

__attribute__((noipa)) void board_row_made(int step)
{
    book(step, BOARD_COUNTER);
    last = BOARD_COUNTER;
}

/* Rows of a step that does nothing show what the booking itself costs. */
void board_profile_start(void)
{
    board_row_made(IDLE - 1);
#pragma GCC unroll 64
    for (int row = 0; row < IDLE_ROWS; row++) board_row_made(IDLE);
}

void board_profile_report(void)
{
    const double idle = steps[IDLE].ticks / steps[IDLE].rows;
    for (int step = 0; step < IDLE - 1; step++) {
        if (steps[step].rows) printf("step %d %.0f\n", step, steps[step].ticks - idle * steps[step].rows);
    }
}
