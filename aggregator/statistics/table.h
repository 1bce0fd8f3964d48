/* Tables of figures that only sampled ranks record, extended to all ranks. */
#ifndef MPIPROF_TABLE_H
#define MPIPROF_TABLE_H

#include "aggregator/statistics/sample.h"
#include "aggregator/timings.h"

struct row_key {
    /* The call that the row is a part of, whose exact count and time scale it up. With NULL it is
     * a part of all MPI, and is scaled by ranks and their MPI time. */
    const struct call_info *call;
    const void *subject;
};

struct table_row {
    struct row_key key;
    struct estimate of[FIGURES]; /* over all ranks */
    struct figures sampled;      /* over the sampled ranks */
    guint sampled_by;
};

struct tabulation;

/* Passes all of one sampled rank's figures to tabulation_add(). */
typedef void (*row_source)(const struct rank *rank, struct tabulation *tabulation);
void tabulation_add(struct tabulation *tabulation, struct row_key key,
                    const struct figures *figures);

/* The rows (struct table_row) of those executables together, the most seconds first, or where
 * those are equal the most bytes sent. */
GPtrArray *tabulate(struct executable *const *executables, size_t count, row_source source);

#endif
