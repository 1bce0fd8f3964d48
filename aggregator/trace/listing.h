/* Events as lines of text. */
#ifndef MPIPROF_TRACE_LISTING_H
#define MPIPROF_TRACE_LISTING_H

#include <stdio.h>

#include "aggregator/trace/trace.h"

struct listing_options {
    const char *const *calls; /* see call_name_fits(); gaps are always listed */
    bool stacks;
    uint64_t limit; /* 0: none */
};

int trace_write_listing(struct trace *trace, const struct trace_selection *selection,
                        const struct listing_options *options, FILE *out, struct error *error);

#endif
