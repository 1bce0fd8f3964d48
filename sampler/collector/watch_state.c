#include "sampler/collector/watch_state.h"

#include <glib.h>

#define STATE_NAME "watch"

struct watch_state *watch_state_map(const struct probe_node *node, const struct rank_view *rank,
                                    bool create)
{
    return probe_state_map(node, rank, STATE_NAME, sizeof(struct watch_state), create);
}

void watch_state_unmap(struct watch_state *state)
{
    probe_state_unmap(state, sizeof *state);
}

struct watch_state *watch_state_copy(const struct probe_node *node, const struct rank_view *rank)
{
    struct watch_state *copy = g_new0(struct watch_state, 1);
    probe_state_read(node, rank, STATE_NAME, copy, sizeof *copy);
    return copy;
}
