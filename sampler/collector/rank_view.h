/* A checked view of a rank file, while the rank runs or after it has ended. The program can
 * scribble on its own file, so rows are only reached through these functions. */
#ifndef MPIPROF_RANK_VIEW_H
#define MPIPROF_RANK_VIEW_H

#include <stdbool.h>
#include <stddef.h>

#include "common/bundle_codec.h"
#include "common/error.h"
#include "common/plan.h"
#include "common/rank_file.h"

struct rank_view {
    struct rank_header *header; /* the live mapping, writable; it never moves */
    uint32_t size;              /* how much of it can be read, as of rank_view_refresh() */
    const char *id;             /* the file's name after its prefix: unique in the node folder */
    struct plan plan;           /* the rank's own: the steps of a job may differ */
    const char *plan_text;
    struct clock_anchor latest; /* with header->started, this gives the tick rate */
    double ns_per_tick;         /* gets more exact as the rank gets older */
};

/* Keeps no descriptor. Fails with EBADMSG for a damaged file and for one of another build. */
struct rank_view *rank_view_open(const char *path, struct error *error);
void rank_view_close(struct rank_view *rank);

/* Takes in the rows that were added. Cheap if there are none. Returns whether there were any. */
bool rank_view_refresh(struct rank_view *rank);

/* Starts to fetch what a look reads. Between looks the ranks push all of it out of the caches, and
 * misses that overlap cost a fraction of misses in a row: call it for all ranks first. */
void rank_view_prefetch(const struct rank_view *rank);

/* Whether the process has ended or called exec. A few system calls. */
bool rank_view_has_ended(const struct rank_view *rank);
bool rank_file_has_ended(const char *path);

/* The row at `ref` if it is of that type, holds at least `size` bytes and lies in the file. */
void *rank_view_row(const struct rank_view *rank, row_ref ref, enum row_type type, size_t size);

/* Steps `*ref`, at first 0, to the next such row and returns it, or NULL after the last. */
void *rank_view_next(const struct rank_view *rank, row_ref *ref, enum row_type type, size_t size);

/* The lanes, in the order of their rows, as of rank_view_refresh(). */
const struct lane_row *const *rank_view_lanes(const struct rank_view *rank, unsigned *count);

struct rank_module {
    uint64_t start, end, bias;
    struct bundle_module file; /* its path is NULL for code in no file */
};

/* Copies a module into the view. The rank's own module rows go before it. */
void rank_view_add_module(struct rank_view *rank, const struct rank_module *module);

/* Whether a module of either kind holds the address. */
bool rank_view_knows(const struct rank_view *rank, uint64_t address);

/* The module that holds an address. It lasts as long as the view. */
struct bundle_location rank_view_locate(struct rank_view *rank, uint64_t address);

/* The same, for a site, which knows its module's row. */
struct bundle_location rank_view_locate_site(struct rank_view *rank, const struct site_row *site);

/* Sets `latest` and the tick rate from a later anchor. */
void rank_view_calibrate(struct rank_view *rank, struct clock_anchor later);

/* A duration in nanoseconds. */
uint64_t rank_view_ns(const struct rank_view *rank, uint64_t ticks);

/* An instant on CLOCK_MONOTONIC. 0 stays 0. */
uint64_t rank_view_instant(const struct rank_view *rank, uint64_t ticks);

#endif
