#include "sampler/collector/watch_state.h"

#include <glib.h>
#include <sys/mman.h>

struct watch_state *watch_state_map(const struct probe_node *node, const struct rank_view *rank,
                                    bool create)
{
    return probe_state_map(node, rank, "watch", sizeof(struct watch_state), create);
}

void watch_state_unmap(struct watch_state *state)
{
    if (state != NULL)
        munmap(state, sizeof *state);
}

struct watch_state *watch_state_copy(const struct probe_node *node, const struct rank_view *rank)
{
    struct watch_state *copy = g_new0(struct watch_state, 1);
    struct watch_state *state = watch_state_map(node, rank, false);
    if (state != NULL)
        *copy = *state;
    watch_state_unmap(state);
    return copy;
}
