/* Sums over the rows of a run's `calls` and `waits` that a rule is about. */
#ifndef MPIPROF_FINDING_CALL_SUMS_H
#define MPIPROF_FINDING_CALL_SUMS_H

#include "aggregator/findings/finding.h"

#define SMALL_MESSAGE_BYTES 1024

typedef bool call_filter(const char *name, const char *family);

struct call_sums {
    double count, failed_polls;
    double bytes_sent, bytes_received; /* NAN unless those of every row are known */
    double seconds, least_seconds;     /* the latter from the low ends of the intervals */
    double sized, small;       /* transfers of the sampled ranks: all, and those up to 1 KiB */
    const json_t *call, *site; /* the costliest rows; may be NULL */
};

struct call_sums sum_calls(const struct facts *facts, call_filter *wanted);

/* Sets the place from those rows, and the ranks to the ones with at least half the most time. */
void finding_blame_calls(struct finding *finding, const struct facts *facts,
                         const struct call_sums *sums);

struct wait_sums {
    double share;      /* of the traced ranks' time; NAN if the run was not traced */
    const json_t *row; /* the costliest; may be NULL */
};

struct wait_sums sum_waits(const struct facts *facts, const char *const *kinds);

/* Sets the place, the ranks that caused it and the moment from a row of `waits`. */
void finding_blame_wait(struct finding *finding, const json_t *row);

/* The longest call of the costliest wait of any kind: a new reference, or NULL. */
json_t *worst_moment(const struct facts *facts);

#endif
