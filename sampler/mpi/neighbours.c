#include "sampler/mpi/neighbours.h"

static void learn_grid(struct neighbours *neighbours, word comm)
{
    int dimensions = 0;
    (void)ASK(Cartdim_get, comm, (word)&dimensions);
    neighbours->sources = neighbours->destinations = 2 * dimensions;
    for (int i = 0; i < dimensions && i < 32; i++) {
        int below = 0, above = 0;
        (void)ASK(Cart_shift, comm, (word)i, 1, (word)&below, (word)&above);
        neighbours->absent |= (uint64_t)((below == abi.proc_null) | (above == abi.proc_null) << 1)
                              << 2 * i;
    }
}

/* The arrays of a neighbourhood collective are as long as the degree, not the communicator. */
static const struct neighbours *neighbours_of(const struct call *call)
{
    struct neighbours *neighbours = &call->comm->neighbours;
    word comm = call->comm_handle;
    int topology, weighted;
    if (neighbours->known || !ASK(Topo_test, comm, (word)&topology))
        return neighbours;
    if (topology == abi.cartesian) {
        learn_grid(neighbours, comm);
    } else if (topology == abi.graph) {
        (void)ASK(Graph_neighbors_count, comm, (word)call->comm->rank, (word)&neighbours->sources);
        neighbours->destinations = neighbours->sources;
    } else {
        (void)ASK(Dist_graph_neighbors_count, comm, (word)&neighbours->sources,
                  (word)&neighbours->destinations, (word)&weighted);
    }
    neighbours->known = true;
    return neighbours;
}

static uint64_t bytes_for_neighbours(struct call *call, const struct buffer *buffer, int32_t degree,
                                     uint64_t absent)
{
    if (absent == 0)
        return bytes_for_all(call, buffer, degree);
    uint64_t sum = 0;
    for (int32_t i = 0; i < degree; i++)
        sum += i < 64 && (absent >> i & 1) ? 0 : bytes_for(call, buffer, i);
    return sum;
}

static void neighbours_move(struct call *call, const struct buffer *send,
                            const struct buffer *receive, bool sends_one_block)
{
    if (!knows_comm(call))
        return;
    const struct neighbours *neighbours = neighbours_of(call);
    int32_t present = neighbours->destinations - __builtin_popcountll(neighbours->absent);
    uint64_t sent = sends_one_block ? bytes_for_all(call, send, present > 0)
                                    : bytes_for_neighbours(call, send, neighbours->destinations,
                                                           neighbours->absent);
    collective_moves(call, sent,
                     bytes_for_neighbours(call, receive, neighbours->sources, neighbours->absent));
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
