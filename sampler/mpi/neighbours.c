#include "sampler/mpi/neighbours.h"

#include <stdlib.h>

/* Each list is followed by room for its weights. */
static bool make_lists(struct neighbours *neighbours)
{
    struct neighbour_list *in = &neighbours->sources, *out = &neighbours->destinations;
    in->ranks = calloc(2 * (size_t)in->degree + 1, sizeof *in->ranks);
    out->ranks = calloc(2 * (size_t)out->degree + 1, sizeof *out->ranks);
    return in->ranks != NULL && out->ranks != NULL;
}

static bool learn_grid(struct neighbours *neighbours, word comm)
{
    struct neighbour_list *in = &neighbours->sources, *out = &neighbours->destinations;
    int dimensions = 0;
    (void)ASK(Cartdim_get, comm, (word)&dimensions);
    in->degree = out->degree = 2 * dimensions;
    if (!make_lists(neighbours))
        return false;
    for (word i = 0; i < (word)dimensions; i++)
        (void)ASK(Cart_shift, comm, i, 1, (word)&in->ranks[2 * i], (word)&in->ranks[2 * i + 1]);
    memcpy(out->ranks, in->ranks, (size_t)in->degree * sizeof *in->ranks);
    return true;
}

static bool learn_distributed_graph(struct neighbours *neighbours, word comm)
{
    struct neighbour_list *in = &neighbours->sources, *out = &neighbours->destinations;
    int weighted;
    return ASK(Dist_graph_neighbors_count, comm, (word)&in->degree, (word)&out->degree,
               (word)&weighted) &&
           make_lists(neighbours) &&
           ASK(Dist_graph_neighbors, comm, (word)in->degree, (word)in->ranks,
               (word)(in->ranks + in->degree), (word)out->degree, (word)out->ranks,
               (word)(out->ranks + out->degree));
}

static void count_absent(struct neighbour_list *list)
{
    for (int32_t i = 0; i < list->degree; i++)
        list->absent += list->ranks[i] == abi.proc_null;
}

/* The arrays of a neighbourhood collective are as long as the degree, not the communicator. */
static const struct neighbours *neighbours_of(const struct call *call)
{
    struct neighbours *neighbours = &call->comm->neighbours;
    word comm = call->comm_handle;
    int topology;
    if (neighbours->known || !ASK(Topo_test, comm, (word)&topology))
        return neighbours;
    if (topology == abi.graph) {
        (void)ASK(Graph_neighbors_count, comm, (word)call->comm->rank,
                  (word)&neighbours->sources.degree);
        neighbours->destinations = neighbours->sources;
    } else if (topology == abi.cartesian ? learn_grid(neighbours, comm)
                                         : learn_distributed_graph(neighbours, comm)) {
        count_absent(&neighbours->sources);
        count_absent(&neighbours->destinations);
    }
    neighbours->known = true;
    return neighbours;
}

static uint64_t bytes_for_neighbours(struct call *call, const struct buffer *buffer,
                                     const struct neighbour_list *list)
{
    if (list->absent == 0)
        return bytes_for_all(call, buffer, list->degree);
    uint64_t sum = 0;
    for (int32_t i = 0; i < list->degree; i++)
        sum += list->ranks[i] == abi.proc_null ? 0 : bytes_for(call, buffer, i);
    return sum;
}

static void neighbours_move(struct call *call, const struct buffer *send,
                            const struct buffer *receive, bool sends_one_block)
{
    if (!knows_comm(call))
        return;
    const struct neighbours *neighbours = neighbours_of(call);
    const struct neighbour_list *out = &neighbours->destinations;
    uint64_t sent = sends_one_block ? bytes_for_all(call, send, out->degree > out->absent)
                                    : bytes_for_neighbours(call, send, out);
    collective_moves(call, sent, bytes_for_neighbours(call, receive, &neighbours->sources));
}

INLINING void on_neighbour_gather(struct call *call, const struct buffer *send,
                                  const struct buffer *receive)
{
    neighbours_move(call, send, receive, true);
}

INLINING void on_neighbour_exchange(struct call *call, const struct buffer *send,
                                    const struct buffer *receive)
{
    neighbours_move(call, send, receive, false);
}
