/* Calls a compiled model as firmware would. It reads the file "script" and writes the file "trace"; see executable.py.
 *
 * binding.h includes the model's header, and defines MEMPLAN_MACRO and MEMPLAN_FUNCTION to put the model's name first. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binding.h"

/* Bytes on each side of the arena and the state that must keep their value. A sanitizer needs none. */
#ifndef MEMPLAN_GUARD
#define MEMPLAN_GUARD 4096
#endif

/* For a build that measures the runs. */
#ifndef MEMPLAN_MEASURED
#define MEMPLAN_MEASURED(call) call
#endif

enum { GUARD_BYTE = 0xA5, FAULT_OF_MODEL = 3, FAULT_OF_COMPUTER = 4 };

struct step {
    size_t size; /* of its whole output; 0 if that is not traced */
    size_t made;
    unsigned char *found;
    unsigned char *due; /* if not NULL, it replaces each row, so that later steps start from the reference's values */
};

struct memory {
    unsigned char *block, *start;
    size_t size;
};

static FILE *script, *trace;
static struct step *steps;
static size_t step_count;

static void require(int condition, int status, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "%s\n", complaint);
        exit(status);
    }
}

static unsigned char *allocated(size_t size)
{
    unsigned char *bytes = (unsigned char *)malloc(size);
    require(bytes || !size, FAULT_OF_COMPUTER, "it needs more memory than there is");
    return bytes;
}

static void take(void *bytes, size_t size)
{
    require(!size || fread(bytes, size, 1, script) == 1, FAULT_OF_COMPUTER, "its inputs could not be read");
}

static size_t take_number(void)
{
    uint32_t number = 0;
    take(&number, sizeof number);
    return number;
}

static void give(const void *bytes, size_t size)
{
    require(!size || fwrite(bytes, size, 1, trace) == 1, FAULT_OF_COMPUTER, "the temporary folder is full");
}

static struct memory guarded(size_t size)
{
    struct memory memory;
    memory.size = size;
    memory.start = memory.block = allocated(size + 2 * MEMPLAN_GUARD);
#if MEMPLAN_GUARD
    memset(memory.block, GUARD_BYTE, size + 2 * MEMPLAN_GUARD);
    memory.start += MEMPLAN_GUARD;
    memory.start -= (uintptr_t)memory.start % MEMPLAN_MACRO(ALIGNMENT) % MEMPLAN_GUARD;
#endif
    return memory;
}

static int is_intact(struct memory memory)
{
    const unsigned char *end = memory.block + memory.size + 2 * MEMPLAN_GUARD;
    for (const unsigned char *at = memory.block; at < memory.start; at++) {
        if (*at != GUARD_BYTE) return 0;
    }
    for (const unsigned char *at = memory.start + memory.size; at < end; at++) {
        if (*at != GUARD_BYTE) return 0;
    }
    return 1;
}

static void fill_with_noise(struct memory memory)
{
    static uint32_t noise = 1;
    for (size_t at = 0; at < memory.size; at++) {
        noise = noise * 1664525u + 1013904223u;
        memory.start[at] = (unsigned char)(noise >> 24);
    }
}

void memplan_row_made(size_t step, size_t row, void *bytes, size_t size);

void memplan_row_made(size_t step, size_t row, void *bytes, size_t size)
{
    require(step < step_count, FAULT_OF_MODEL, "it runs a step that the plan does not have");
    struct step *own = &steps[step];
    if (!own->size) return;
    require(row * size == own->made && own->made + size <= own->size, FAULT_OF_MODEL, "it makes a row out of turn");
    memcpy(own->found + own->made, bytes, size);
    if (own->due) memcpy(bytes, own->due + own->made, size);
    own->made += size;
}

#if MEMPLAN_BY_ROWS
struct camera {
    unsigned char *image;
    int next_row;
};

static void read_row(void *context, int row, void *bytes)
{
    struct camera *camera = (struct camera *)context;
    const int is_due = row == camera->next_row++ && row < MEMPLAN_MACRO(INPUT0_ROWS);
    require(is_due, FAULT_OF_MODEL, "it asks for a row of the input out of turn");
    memcpy(bytes, camera->image + (size_t)row * MEMPLAN_MACRO(INPUT0_ROW_BYTES), MEMPLAN_MACRO(INPUT0_ROW_BYTES));
}
#endif

static void fill_inputs(unsigned char *arena, int first)
{
    for (int index = first; index < MEMPLAN_MACRO(INPUT_COUNT); index++) {
        void *input = MEMPLAN_FUNCTION(input)(arena, index);
        const size_t size = take_number();
        require(input || !size, FAULT_OF_MODEL, "it has no place for an input");
        take(input, size);
    }
}

static void fill_and_call(unsigned char *arena, unsigned char *state)
{
#if MEMPLAN_BY_ROWS
    const size_t size = take_number();
    struct camera camera = {allocated(size), 0};
    take(camera.image, size);
    require(!MEMPLAN_FUNCTION(input)(arena, 0), FAULT_OF_MODEL, "it has a place for the input that arrives by rows");
    fill_inputs(arena, 1);
    MEMPLAN_MEASURED(MEMPLAN_FUNCTION(run_rows)(arena, state, read_row, &camera));
    require(camera.next_row == MEMPLAN_MACRO(INPUT0_ROWS), FAULT_OF_MODEL, "it does not ask for every row of the input");
    free(camera.image);
#else
    fill_inputs(arena, 0);
    MEMPLAN_MEASURED(MEMPLAN_FUNCTION(run)(arena, state));
#endif
}

static void run_once(struct memory arena, struct memory state)
{
    unsigned char *kept = state.size ? state.start : NULL;
    if (take_number()) {
        fill_with_noise(state);
        MEMPLAN_FUNCTION(reset)(kept);
    }
    for (struct step *step = steps; step < steps + step_count; step++) {
        step->made = 0;
        if (step->due) take(step->due, step->size);
    }
    fill_with_noise(arena);
    fill_and_call(arena.start, kept);
    require(is_intact(arena), FAULT_OF_MODEL, "it writes outside its arena");
    require(is_intact(state), FAULT_OF_MODEL, "it writes outside its state");
    for (struct step *step = steps; step < steps + step_count; step++) {
        require(step->made == step->size, FAULT_OF_MODEL, "it leaves out a row");
        give(step->found, step->size);
    }
    for (int index = 0; index < MEMPLAN_MACRO(OUTPUT_COUNT); index++) {
        give(MEMPLAN_FUNCTION(output)(arena.start, index), take_number());
    }
}

int main(void)
{
    script = fopen("script", "rb");
    trace = fopen("trace", "wb");
    require(script && trace, FAULT_OF_COMPUTER, "its files could not be opened");
    step_count = take_number();
    steps = (struct step *)(void *)allocated(step_count * sizeof *steps);
    for (struct step *step = steps; step < steps + step_count; step++) {
        step->size = take_number();
        step->found = allocated(step->size);
        step->due = take_number() ? allocated(step->size) : NULL;
    }
    const struct memory arena = guarded(MEMPLAN_MACRO(ARENA_BYTES)), state = guarded(MEMPLAN_MACRO(STATE_BYTES));
    for (size_t runs = take_number(); runs; runs--) run_once(arena, state);
    require(!fclose(trace), FAULT_OF_COMPUTER, "the temporary folder is full");
    free(arena.block);
    free(state.block);
    return 0;
}
