/* Turns one node's ticks into nanoseconds on the run's clock, in three steps: through the node's
 * own anchors, then by an offset and a drift, then by small repairs along the run. */
#ifndef MPIPROF_NODE_CLOCK_H
#define MPIPROF_NODE_CLOCK_H

#include <glib.h>
#include <stdbool.h>

#include "common/clock.h"

/* Alignment cuts a run into this many stretches of equal length. */
#define CLOCK_STRETCHES 32

struct node_clock {
    const char *host;
    enum clock_kind kind;
    bool aligned; /* its exchanges with the first node bound its error on both sides */

    GArray *anchors; /* struct clock_anchor */
    guint segment;   /* the anchor that the last look-up used */
    double wall;     /* its first anchor's wall time, after the epoch */

    double offset, drift; /* add offset + drift * time */

    double repair_from, stretch; /* no repairs while `stretch` is 0 */
    double repairs[CLOCK_STRETCHES + 1];
};

struct node_clock *node_clock_create(const char *host, enum clock_kind kind);
void node_clock_destroy(struct node_clock *clock);

/* Call this once all processes' anchors are in `anchors`. `epoch` is a wall time near the run. */
void node_clock_settle(struct node_clock *clock, uint64_t epoch_realtime_ns);

/* From now on adds offset + drift * time to the times that it gave so far. */
void node_clock_adjust(struct node_clock *clock, double offset, double drift);

/* What the repairs add at that time. */
double node_clock_repair(const struct node_clock *clock, double time);

int64_t node_clock_time(struct node_clock *clock, uint64_t ticks);

#endif
