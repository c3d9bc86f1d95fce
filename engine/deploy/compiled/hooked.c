/* A compiled model, unchanged, that shows each row to driver.c. */

#include <stddef.h>

void memplan_row_made(size_t step, size_t row, void *bytes, size_t size);

#define MEMPLAN_ROW_MADE(step, row, bytes, size) memplan_row_made(step, (size_t)(row), bytes, size)

#include "model/model.c"
