/* Visits each rank often while it is young and ever more rarely later, within a CPU budget. */
#ifndef MPIPROF_ROTA_H
#define MPIPROF_ROTA_H

#include <glib.h>
#include <stdint.h>

#include "sampler/collector/rank_view.h"

/* The first member of a probe's state for a rank. */
struct rota_entry {
    struct rank_view *rank;
    uint64_t due_at;
    bool visited;
};

struct rota {
    GPtrArray *entries;
    uint64_t started_at, spent_ns;
    void (*visit)(void *context, struct rota_entry *entry);
    void *context;
};

void rota_init(struct rota *rota, void (*visit)(void *, struct rota_entry *), void *context);
void rota_clear(struct rota *rota);

/* The entry is visited at the next tick. It stays the caller's. */
void rota_add(struct rota *rota, struct rota_entry *entry, struct rank_view *rank);
void rota_remove(struct rota *rota, struct rota_entry *entry);

/* Brings the next visit forward to the next tick, if the budget allows. */
void rota_hasten(const struct rota *rota, struct rota_entry *entry);

/* Makes the visits that are due, for about 2 ms at most. Returns the time until the next. */
uint64_t rota_tick(struct rota *rota, uint64_t now);

#endif
