/* When and where the collector runs, so that its looks are fair and the job does not feel them. */
#ifndef MPIPROF_PACE_H
#define MPIPROF_PACE_H

#include <glib.h>

#include "sampler/collector/cpu_set.h"
#include "sampler/collector/looks.h"

struct pace {
    uint64_t look_at;   /* the instant drawn for the next look */
    uint64_t weight_ns; /* the mean of the gap that it was drawn from */
    uint32_t looks_hz;
    uint64_t fresh_at; /* looks get rarer from here on */

    double standstill_ns; /* from the timer's interrupt to the look, smoothed */
    bool is_touring;      /* each look is for the ranks of one core only */

    double look_cost_ns; /* CPU time, smoothed */
    double other_share;  /* of a core, for all but the looks, smoothed */
    uint64_t looks;      /* since the last review */
    uint64_t reviewed_cpu_ns;

    struct cpu_set allowed; /* by the cpuset */
    struct cpu_set cores;   /* of those, where the collector runs */
    unsigned core_count;
    int core;
};

/* Frees the calling thread of the rank's binding, keeps it to `cores` ("0-1,64", or "" for any),
 * and asks the scheduler to let it in promptly. */
void pace_start(struct pace *pace, const char *cores);

/* Something new has begun: back to the full rate, which is at least `looks_hz`. */
void pace_refresh(struct pace *pace, uint32_t looks_hz, uint64_t now);

/* The mean gap between looks: by the rate, the age of the newest rank, and the budget. */
uint64_t pace_interval_ns(const struct pace *pace, uint64_t now);

/* Describes the look that is due, and draws the next. */
struct look pace_take_look(struct pace *pace, uint64_t now);

/* Call it after each look: whether that one was only good for the ranks of its own core. The
 * collector then goes on to the next core at once, and keeps up its rate for longer. */
void pace_tour(struct pace *pace, bool is_touring);

/* Whether the collector ever runs on that core. */
bool pace_visits(const struct pace *pace, int core);

/* Call a few times a second: learns what a look costs, and moves on to the next core.
 * `other_cpu_ns` is the CPU time in the `elapsed_ns` since the last review that was not spent on
 * looks. */
void pace_review(struct pace *pace, uint64_t other_cpu_ns, uint64_t elapsed_ns);

/* The share of one core that is left for the probes. */
double pace_probe_budget(const struct pace *pace);

/* The calling thread's CPU time. */
uint64_t pace_cpu_ns(void);

#endif
