/* The probes of this build, called all together. Each function matches one of struct probe. */
#ifndef MPIPROF_PROBE_LIST_H
#define MPIPROF_PROBE_LIST_H

#include "sampler/collector/probe.h"

struct probe_list *probe_list_start(const struct probe_node *node);
void probe_list_stop(struct probe_list *list);

/* Returns the probes' states for the rank, which probe_list_rank_ended() frees. */
void **probe_list_rank_appeared(struct probe_list *list, struct rank_view *rank);
void probe_list_rank_changed(struct probe_list *list, struct rank_view *rank, void **rank_states);
void probe_list_rank_ended(struct probe_list *list, struct rank_view *rank, void **rank_states);

/* Runs the ticks that are due, and returns the CPU time that they took. */
uint64_t probe_list_tick(struct probe_list *list, uint64_t now);

/* The latest instant for the next probe_list_tick(). */
uint64_t probe_list_deadline(const struct probe_list *list);

int probe_list_ship(const struct probe_node *node, struct rank_view *rank, struct error *error);
void probe_list_pack(const struct probe_node *node, struct rank_view *rank,
                     struct bundle_writer *writer);

#endif
