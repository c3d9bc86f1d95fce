/* Given to every file of a build that counts the instructions of each step; see profile.c. */

void board_row_made(int step);

#define MEMPLAN_ROW_MADE(step, row, bytes, size) ((void)(row), (void)(bytes), board_row_made(step))

void board_profile_start(void);
void board_profile_report(void);

#undef MEMPLAN_MEASURED
#define MEMPLAN_MEASURED(call) (board_profile_start(), call, board_profile_report())
