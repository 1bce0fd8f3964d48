/* What runs and jobs cost, and how much of that was lost. */
#ifndef MPIPROF_SITE_COST_H
#define MPIPROF_SITE_COST_H

#include <jansson.h>

/* Core-hours. Those of runs whose efficiency was not measured are only in `used`. */
struct cost {
    double used, judged, lost;
};

/* `run` is one of a report's. */
struct cost cost_of_run(const json_t *run);

void cost_add(struct cost *sum, struct cost more);

/* NAN unless something was judged. */
double cost_lost(struct cost cost);
double cost_efficiency(struct cost cost);

/* Sets core_hours, core_hours_lost and efficiency; null where not measured. */
void cost_set_json(json_t *row, struct cost cost);

#endif
