#include "sampler/mpi/collectives.h"

#include "sampler/preload/arena.h"

enum role {
    ROLE_ROOT,        /* of an intracommunicator, where the root takes part as a member too */
    ROLE_REMOTE_ROOT, /* MPI_ROOT */
    ROLE_MEMBER,
    ROLE_BYSTANDER, /* MPI_PROC_NULL */
};

/* Without the communicator's size, nothing says how long the arrays are. */
static bool knows_comm(const struct call *call)
{
    if (call->comm == NULL)
        arena_flag(RANK_REQUESTS_FULL);
    return call->comm != NULL;
}

static enum role role_of(struct call *call, word root)
{
    if (!knows_comm(call))
        return ROLE_BYSTANDER;
    if (!call->comm->is_inter)
        return (int)root == call->comm->rank ? ROLE_ROOT : ROLE_MEMBER;
    if ((int)root != abi.root)
        return (int)root == abi.proc_null ? ROLE_BYSTANDER : ROLE_MEMBER;
    if (call->event != NULL)
        call->event->peer = arena->rank;
    return ROLE_REMOTE_ROOT;
}

static word count_for(const struct call *call, const struct buffer *buffer, int32_t peer)
{
    if (!buffer->has_count_array)
        return buffer->counts;
    return call->has_large_counts ? (word)((const int64_t *)buffer->counts)[peer]
                                  : (word)((const int *)buffer->counts)[peer];
}

static uint64_t bytes_for(struct call *call, const struct buffer *buffer, int32_t peer)
{
    return call_bytes(call, count_for(call, buffer, peer),
                      buffer->has_type_array ? handle_at(buffer->types, (size_t)peer)
                                             : buffer->types);
}

static uint64_t bytes_for_all(struct call *call, const struct buffer *buffer, int32_t peers)
{
    if (!buffer->has_count_array)
        return peers == 0 ? 0 : (uint64_t)peers * bytes_for(call, buffer, 0);
    uint64_t sum = 0;
    for (int32_t peer = 0; peer < peers; peer++)
        sum +=
            buffer->has_type_array ? bytes_for(call, buffer, peer) : count_for(call, buffer, peer);
    return buffer->has_type_array ? sum : call_bytes(call, sum, buffer->types);
}

INLINING void on_broadcast(struct call *call, word count, word type, word root)
{
    enum role role = role_of(call, root);
    uint64_t bytes = role == ROLE_BYSTANDER ? 0 : call_bytes(call, count, type);
    collective_moves(call, role == ROLE_MEMBER ? 0 : bytes, role == ROLE_MEMBER ? bytes : 0);
}

INLINING void on_reduce(struct call *call, word count, word type, word root)
{
    enum role role = role_of(call, root);
    uint64_t bytes = role == ROLE_BYSTANDER ? 0 : call_bytes(call, count, type);
    collective_moves(call, role == ROLE_REMOTE_ROOT ? 0 : bytes, role == ROLE_MEMBER ? 0 : bytes);
}

INLINING void on_exclusive_scan(struct call *call, word count, word type)
{
    uint64_t bytes = call_bytes(call, count, type);
    collective_moves(call, bytes, knows_comm(call) && call->comm->rank > 0 ? bytes : 0);
}

struct rooted_bytes {
    uint64_t own, all;
};

/* A gather and a scatter are the same but for the direction. `all` is the root's buffer. */
static struct rooted_bytes rooted_bytes(struct call *call, word own_address,
                                        const struct buffer *own, const struct buffer *all,
                                        word root)
{
    enum role role = role_of(call, root);
    struct rooted_bytes bytes = {0};
    if (role == ROLE_ROOT && own_address == abi.in_place)
        bytes.own = bytes_for(call, all, call->comm->rank);
    else if (role == ROLE_ROOT || role == ROLE_MEMBER)
        bytes.own = bytes_for(call, own, 0);
    if (role == ROLE_ROOT || role == ROLE_REMOTE_ROOT)
        bytes.all = bytes_for_all(call, all, call->comm->peers);
    return bytes;
}

INLINING void on_gather(struct call *call, word send_address, const struct buffer *send,
                        const struct buffer *receive, word root)
{
    struct rooted_bytes bytes = rooted_bytes(call, send_address, send, receive, root);
    collective_moves(call, bytes.own, bytes.all);
}

INLINING void on_scatter(struct call *call, word receive_address, const struct buffer *send,
                         const struct buffer *receive, word root)
{
    struct rooted_bytes bytes = rooted_bytes(call, receive_address, receive, send, root);
    collective_moves(call, bytes.all, bytes.own);
}

INLINING void on_gather_to_all(struct call *call, word send_address, const struct buffer *send,
                               const struct buffer *receive)
{
    if (!knows_comm(call))
        return;
    uint64_t sent = send_address == abi.in_place ? bytes_for(call, receive, call->comm->rank)
                                                 : bytes_for(call, send, 0);
    collective_moves(call, sent, bytes_for_all(call, receive, call->comm->peers));
}

INLINING void on_all_to_all(struct call *call, word send_address, const struct buffer *send,
                            const struct buffer *receive)
{
    if (!knows_comm(call))
        return;
    uint64_t sent =
        bytes_for_all(call, send_address == abi.in_place ? receive : send, call->comm->peers);
    collective_moves(call, sent, bytes_for_all(call, receive, call->comm->peers));
}

INLINING void on_reduce_scatter(struct call *call, const struct buffer *receive)
{
    if (!knows_comm(call))
        return;
    uint64_t sent = bytes_for_all(call, receive, call->comm->size);
    collective_moves(call, sent, bytes_for(call, receive, call->comm->rank));
}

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
