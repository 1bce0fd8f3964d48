/* Fits a node's clock to another's, between the bounds that their exchanges set. */
#ifndef MPIPROF_CLOCK_FIT_H
#define MPIPROF_CLOCK_FIT_H

#include "aggregator/trace/node_clock.h"

/* At `time`, the clock needs at least, or at most, this correction. */
struct clock_bound {
    double time, correction;
    double waited; /* see struct precedence */
};

struct clock_bounds {
    size_t count;
    struct clock_bound bounds[CLOCK_STRETCHES];
};

struct clock_corridor {
    struct clock_bounds lower, upper;
};

struct clock_line {
    double offset, drift;
    double doubt; /* a guess at its error, to choose between fits */
};

/* Each side needs a bound. `span` is the length of the run. */
struct clock_line clock_fit(const struct clock_corridor *corridor, double span);

#endif
