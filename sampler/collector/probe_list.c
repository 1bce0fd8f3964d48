#include "sampler/collector/probe_list.h"

#include <glib.h>

#include "sampler/collector/pace.h"

/* A tick that is this far off may wait half as long again, for the wake-up of a look. */
#define PATIENT_TICK_NS 50000000
#define LONGEST_TICK_NS UINT64_C(3600000000000)

#define COMPONENT(name) extern const struct probe name##_probe;
#include "lists/probes.h"
#undef COMPONENT

static const struct probe *const probes[] = {
#define COMPONENT(name) &name##_probe,
#include "lists/probes.h"
#undef COMPONENT
    NULL,
};

struct probe_list {
    struct running_probe {
        void *state;
        uint64_t due_at, deadline;
    } running[G_N_ELEMENTS(probes)];
};

struct probe_list *probe_list_start(const struct probe_node *node)
{
    struct probe_list *list = g_new0(struct probe_list, 1);
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->start != NULL)
            list->running[i].state = probes[i]->start(node);
    }
    return list;
}

void probe_list_stop(struct probe_list *list)
{
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->stop != NULL)
            probes[i]->stop(list->running[i].state);
    }
    g_free(list);
}

void **probe_list_rank_appeared(struct probe_list *list, struct rank_view *rank)
{
    void **rank_states = g_new0(void *, G_N_ELEMENTS(probes));
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->rank_appeared != NULL)
            rank_states[i] = probes[i]->rank_appeared(list->running[i].state, rank);
        list->running[i].due_at = list->running[i].deadline = 0;
    }
    return rank_states;
}

void probe_list_rank_changed(struct probe_list *list, struct rank_view *rank, void **rank_states)
{
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->rank_changed != NULL)
            probes[i]->rank_changed(list->running[i].state, rank, rank_states[i]);
        list->running[i].due_at = list->running[i].deadline = 0;
    }
}

void probe_list_rank_ended(struct probe_list *list, struct rank_view *rank, void **rank_states)
{
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->rank_ended != NULL)
            probes[i]->rank_ended(list->running[i].state, rank, rank_states[i]);
    }
    g_free(rank_states);
}

uint64_t probe_list_tick(struct probe_list *list, uint64_t now)
{
    uint64_t cpu_ns = 0;
    for (int i = 0; probes[i] != NULL; i++) {
        struct running_probe *running = &list->running[i];
        if (probes[i]->tick == NULL || now < running->due_at)
            continue;
        uint64_t before = pace_cpu_ns();
        uint64_t wait_ns = probes[i]->tick(running->state, now);
        cpu_ns += pace_cpu_ns() - before;
        wait_ns = MIN(wait_ns, LONGEST_TICK_NS);
        running->due_at = now + wait_ns;
        running->deadline = running->due_at + (wait_ns >= PATIENT_TICK_NS ? wait_ns / 2 : 0);
    }
    return cpu_ns;
}

uint64_t probe_list_deadline(const struct probe_list *list)
{
    uint64_t deadline = UINT64_MAX;
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->tick != NULL)
            deadline = MIN(deadline, list->running[i].deadline);
    }
    return deadline;
}

int probe_list_ship(const struct probe_node *node, struct rank_view *rank, struct error *error)
{
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->ship != NULL && probes[i]->ship(node, rank, error) != 0)
            return -1;
    }
    return 0;
}

void probe_list_pack(const struct probe_node *node, struct rank_view *rank,
                     struct bundle_writer *writer)
{
    for (int i = 0; probes[i] != NULL; i++) {
        if (probes[i]->pack != NULL)
            probes[i]->pack(node, rank, writer);
    }
}
