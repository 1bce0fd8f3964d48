#include "sampler/collector/hotspots/pace.h"

#include <glib.h>
#include <math.h>

#define WINDOW_NS 1000000000
#define MAX_CREDIT_NS 10e6
#define MIN_HZ 1.0
#define MAX_RELIEF 64.0
/* What a sample is taken to cost before that is measured: most of it is cache misses. */
#define FIRST_GUESS_SECONDS 3e-6
/* A change of rate interrupts every thread, so there is a wide band in which nothing changes. */
#define TARGET_LOAD 0.75
#define LOW_LOAD 0.45

struct pace pace_initial(uint64_t now_ns)
{
    return (struct pace){.affordable_hz = INFINITY,
                         .relief = 1,
                         .window_start_ns = now_ns,
                         .credit_ns = MAX_CREDIT_NS};
}

static void close_window(struct pace *pace, const struct pace_round *round)
{
    double allowed_ns = round->allowed_share * (double)(round->now_ns - pace->window_start_ns);
    double load = pace->window_cost_ns / allowed_ns;
    pace->credit_ns = CLAMP(pace->credit_ns + allowed_ns - pace->window_cost_ns, 0, MAX_CREDIT_NS);
    double hz = MIN(pace->affordable_hz, round->default_hz);
    if (round->default_hz > 0 && load > 1 && pace->credit_ns == 0)
        pace->affordable_hz = MAX(MIN_HZ, hz * MAX(TARGET_LOAD / load, 0.25));
    else if (round->default_hz > 0 && load < LOW_LOAD)
        pace->affordable_hz = hz * TARGET_LOAD / LOW_LOAD;
    if (!pace->window_crowded)
        pace->relief = MAX(1, pace->relief / 1.25);
    pace->window_start_ns = round->now_ns;
    pace->window_cost_ns = 0;
    pace->window_crowded = false;
}

void pace_update(struct pace *pace, const struct pace_round *round)
{
    if (round->processes > pace->most_processes && round->allowed_share > 0) {
        pace->most_processes = round->processes;
        double guess = round->allowed_share / FIRST_GUESS_SECONDS / round->processes;
        pace->affordable_hz = MAX(MIN_HZ, MIN(pace->affordable_hz, guess));
    }
    if (round->crowded) {
        pace->relief = MIN(MAX_RELIEF, pace->relief * 2);
        pace->window_crowded = true;
    }
    pace->window_cost_ns += (double)round->cost_ns;
    if (round->now_ns - pace->window_start_ns >= WINDOW_NS && round->allowed_share > 0)
        close_window(pace, round);
}

double pace_rate(const struct pace *pace, double hz, bool hz_given)
{
    double wanted = hz_given ? hz : MIN(hz, pace->affordable_hz);
    return MAX(MIN_HZ, wanted / pace->relief);
}
