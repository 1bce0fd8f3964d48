#include "sampler/collector/counters/rota.h"

#include "common/clock.h"
#include "sampler/collector/pace.h"

#define MILLISECOND UINT64_C(1000000)
#define SLICE_NS (2 * MILLISECOND)
#define SHORTEST_INTERVAL_NS (100 * MILLISECOND)
#define LONGEST_INTERVAL_NS (10000 * MILLISECOND)

/* A probe may spend this much at once, and then one part in BUDGET_DIVISOR of the time. */
#define ALLOWANCE_NS (10 * MILLISECOND)
#define BUDGET_DIVISOR 2500
#define USUAL_VISIT_NS 50000

void rota_init(struct rota *rota, void (*visit)(void *, struct rota_entry *), void *context)
{
    *rota = (struct rota){g_ptr_array_new(), clock_monotonic_ns(), 0, visit, context};
}

void rota_clear(struct rota *rota)
{
    g_ptr_array_unref(rota->entries);
}

void rota_add(struct rota *rota, struct rota_entry *entry, struct rank_view *rank)
{
    *entry = (struct rota_entry){.rank = rank};
    g_ptr_array_add(rota->entries, entry);
}

void rota_remove(struct rota *rota, struct rota_entry *entry)
{
    g_ptr_array_remove_fast(rota->entries, entry);
}

static bool within_budget(const struct rota *rota, uint64_t now)
{
    return rota->spent_ns <= ALLOWANCE_NS + (now - rota->started_at) / BUDGET_DIVISOR;
}

void rota_hasten(const struct rota *rota, struct rota_entry *entry)
{
    if (within_budget(rota, clock_monotonic_ns()))
        entry->due_at = 0;
}

/* Returns what the visit cost. */
static uint64_t make_visit(struct rota *rota, struct rota_entry *entry, uint64_t now)
{
    uint64_t before = pace_cpu_ns();
    rota->visit(rota->context, entry);
    uint64_t cost = pace_cpu_ns() - before;
    rota->spent_ns += cost;

    uint64_t age = now - MIN(entry->rank->header->started.monotonic_ns, now);
    uint64_t interval = CLAMP(age / 4, SHORTEST_INTERVAL_NS, LONGEST_INTERVAL_NS);
    /* The first visit sets things up, and says little of what the next will cost. */
    uint64_t next_cost = entry->visited ? cost : MIN(cost, USUAL_VISIT_NS);
    entry->visited = true;
    if (!within_budget(rota, now))
        interval = MAX(interval, next_cost * rota->entries->len * BUDGET_DIVISOR);
    entry->due_at = now + interval;
    return cost;
}

uint64_t rota_tick(struct rota *rota, uint64_t now)
{
    uint64_t next = now + LONGEST_INTERVAL_NS, spent = 0;
    for (unsigned i = 0; i < rota->entries->len; i++) {
        struct rota_entry *entry = rota->entries->pdata[i];
        if (entry->due_at <= now && spent < SLICE_NS)
            spent += make_visit(rota, entry, now);
        next = MIN(next, entry->due_at);
    }
    /* From 50 ms on, a tick costs no wake-up of its own. */
    return next <= now ? 5 * SLICE_NS : MAX(next - now, 50 * MILLISECOND);
}
