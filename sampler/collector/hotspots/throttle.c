#include "sampler/collector/hotspots/throttle.h"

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

struct throttle throttle_initial(uint64_t now_ns)
{
    return (struct throttle){.affordable_hz = INFINITY,
                             .relief = 1,
                             .window_start_ns = now_ns,
                             .credit_ns = MAX_CREDIT_NS};
}

static void close_window(struct throttle *throttle, const struct throttle_round *round)
{
    double allowed_ns = round->allowed_share * (double)(round->now_ns - throttle->window_start_ns);
    double load = throttle->window_cost_ns / allowed_ns;
    throttle->credit_ns =
        CLAMP(throttle->credit_ns + allowed_ns - throttle->window_cost_ns, 0, MAX_CREDIT_NS);
    double hz = MIN(throttle->affordable_hz, round->default_hz);
    if (round->default_hz > 0 && load > 1 && throttle->credit_ns == 0)
        throttle->affordable_hz = MAX(MIN_HZ, hz * MAX(TARGET_LOAD / load, 0.25));
    else if (round->default_hz > 0 && load < LOW_LOAD)
        throttle->affordable_hz = hz * TARGET_LOAD / LOW_LOAD;
    if (!throttle->window_crowded)
        throttle->relief = MAX(1, throttle->relief / 1.25);
    throttle->window_start_ns = round->now_ns;
    throttle->window_cost_ns = 0;
    throttle->window_crowded = false;
}

void throttle_update(struct throttle *throttle, const struct throttle_round *round)
{
    if (round->processes > throttle->most_processes && round->allowed_share > 0) {
        throttle->most_processes = round->processes;
        double guess = round->allowed_share / FIRST_GUESS_SECONDS / round->processes;
        throttle->affordable_hz = MAX(MIN_HZ, MIN(throttle->affordable_hz, guess));
    }
    if (round->crowded) {
        throttle->relief = MIN(MAX_RELIEF, throttle->relief * 2);
        throttle->window_crowded = true;
    }
    throttle->window_cost_ns += (double)round->cost_ns;
    if (round->now_ns - throttle->window_start_ns >= WINDOW_NS && round->allowed_share > 0)
        close_window(throttle, round);
}

double throttle_rate(const struct throttle *throttle, double hz, bool hz_given)
{
    double wanted = hz_given ? hz : MIN(hz, throttle->affordable_hz);
    return MAX(MIN_HZ, wanted / throttle->relief);
}
