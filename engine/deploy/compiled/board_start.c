/* Start-up code for QEMU's mps3-an547, whose Cortex-M55 also runs code for the smaller cores.
 * Files and the exit status go through semihosting. Memory starts as zeros, so nothing is cleared. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define CONFIGURATION REGISTER(0xE000ED14)
#define FAULT_STATUS REGISTER(0xE000ED28)

extern char board_stack_top[];
void initialise_monitor_handles(void);
int main(void);

void board_reset(void)
{
    COPROCESSOR_ACCESS = 0xFu << 20; /* floats and vectors */
#ifndef __ARM_FEATURE_UNALIGNED
    CONFIGURATION |= 1u << 3; /* a misaligned access is a fault, as on a Cortex-M0 */
#endif
    __asm__ volatile("dsb\n isb");
    initialise_monitor_handles();
    const int status = main();
    fflush(stdout);
    _Exit(status);
}

static void fault(void)
{
    fprintf(stderr, "the processor faults, with the status %#lx\n", (unsigned long)FAULT_STATUS);
    _Exit(3);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {board_stack_top, {board_reset, fault, fault}};

/* The C library's exit names it. */
__attribute__((used)) void _fini(void) {}
