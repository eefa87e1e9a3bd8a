// Runs the bodies, from the last item to the first. It is compiled once for each precision.
#include "device/device.h"

#include "cuda/bodies/all.h"

#include <setjmp.h>

// The lanes of a team take turns. Each starts afresh, is told the results of the `team_` calls that
// all have reached, and is stopped at the next one.
enum { MOST_TEAM_CALLS = 8 };

static _Thread_local struct {
    jmp_buf stop;
    real results[MOST_TEAM_CALLS];
    int known, reached, arrived;
} team;

static real meet(real value, bool takes_largest) {
    if (team.reached < team.known) return team.results[team.reached++];
    real *result = &team.results[team.known];
    *result = !team.arrived++ ? value : takes_largest ? fmax(*result, value) : *result + value;
    longjmp(team.stop, 1); // NOLINT(cert-err52-cpp)
}

static real team_sum(real value) {
    return meet(value, false);
}

static real team_largest(real value) {
    return meet(value, true);
}

typedef void lane_function(const void *arguments, int64_t row, int lane);

static void take_turn(lane_function *run, const void *arguments, int64_t row, int lane) {
    team.reached = 0;
    if (!setjmp(team.stop)) run(arguments, row, lane); // NOLINT(cert-err52-cpp)
}

static void run_team(lane_function *run, const void *arguments, int64_t row) {
    for (team.known = 0; team.known < MOST_TEAM_CALLS; team.known++) {
        team.arrived = 0;
        for (int lane = 0; lane < LANES; lane++) take_turn(run, arguments, row, lane);
        if (team.arrived == 0) return;
        if (team.arrived < LANES) break;
    }
    __builtin_trap(); // A warp would hang.
}

#define ALONE(name, kind)                                                                          \
    static void run_##name(const void *arguments) {                                                \
        const frl_arguments_of_##name *at = arguments;                                             \
        for (int64_t i = at->count - 1; i >= 0; i--) name(at, i);                                  \
    }
#define TEAM(name, kind)                                                                           \
    static void lane_of_##name(const void *at, int64_t row, int lane) {                            \
        name(at, row, lane);                                                                       \
    }                                                                                              \
    static void run_##name(const void *arguments) {                                                \
        const frl_arguments_of_##name *at = arguments;                                             \
        for (int64_t row = at->count - 1; row >= 0; row--) run_team(lane_of_##name, at, row);      \
    }
FRL_BODIES(ALONE, TEAM)

#define ROW(name, kind)                                                                            \
    {sizeof(frl_arguments_of_##name), offsetof(frl_arguments_of_##name, count) / sizeof(void *),   \
     run_##name},
const test_body TEST_BODIES[] = {FRL_BODIES(ROW, ROW)};
