/* The loaded MPI's binary interface, as data: one build of the sampler serves them all. */
#ifndef MPIPROF_ABI_H
#define MPIPROF_ABI_H

#include <stddef.h>
#include <string.h>

#include "common/rank_file.h"
#include "sampler/preload/basics.h"

/* The largest MPI_MAX_OBJECT_NAME of any ABI. */
#define LONGEST_MPI_NAME 128

/* Room for an MPI_Status of any ABI. */
struct status {
    uint64_t words[4];
};

/* What the sampler asks MPI itself. All are local: none communicates. */
/* clang-format off */
#define ABI_QUERIES(X) \
    X(Cart_shift) X(Cartdim_get) X(Comm_get_name) X(Comm_get_parent) X(Comm_group) X(Comm_rank) \
    X(Comm_remote_group) X(Comm_remote_size) X(Comm_size) X(Comm_test_inter) \
    X(Dist_graph_neighbors) X(Dist_graph_neighbors_count) X(Error_class) X(Get_elements_x) \
    X(Graph_neighbors_count) X(Group_free) X(Group_rank) X(Group_size) X(Group_translate_ranks) \
    X(Query_thread) X(Test_cancelled) X(Topo_test) X(Type_get_name) X(Type_size_x)
/* clang-format on */

struct abi {
    word handle_mask; /* a 32-bit handle arrives with garbage above it */
    word comm_world;
    enum mpi_abi kind;
    uint32_t handle_size, status_size;
    uint32_t source_offset; /* in a status; the tag and the error follow */
    /* Also in a status, unless the ABI is the standard one. The bytes are 32 low bits and then the
     * high ones, above a bit that may be the "cancelled" flag. */
    uint32_t bytes_offset, high_bytes_shift, cancelled_offset, cancelled_mask;
    int any_source, any_tag, proc_null, root;
    int thread_multiple, cartesian, graph;
    int error_in_status, error_pending;
    bool exchange_status_is_empty; /* MPI_Isendrecv's tells nothing of what arrived */
    bool hides_handled_errors;     /* see error_handlers.h */
    word status_ignore, in_place;
    word comm_self, comm_null, request_null, byte, no_op;
    struct {
#define X(name) mpi_function name;
        ABI_QUERIES(X)
#undef X
        mpi_function Group_from_session_pset; /* NULL before MPI 4 */
    } query;
};

/* Until abi_detect() knows better, every handle equals comm_world, so no peer is translated. */
extern INTERNAL struct abi abi;

/* Calls PMPI_`name`. True on success. */
#define ASK(name, ...) ((int)FORWARD(abi.query.name, __VA_ARGS__) == 0)

/* Identifies the MPI that the code at `caller` uses, and copies its version text. Call it after
 * MPI has started. abi.kind stays ABI_UNKNOWN for a library that it does not know. */
void abi_detect(word caller, bool by_session, char *version, size_t version_size);

/* abi.hides_handled_errors, also before MPI has started. */
bool abi_hides_handled_errors(word caller);

static inline word handle_of(word argument)
{
    return argument & abi.handle_mask;
}

/* Element `i` of an array of handles. */
static inline word handle_at(word array, size_t i)
{
    return abi.handle_size == 4 ? ((const uint32_t *)array)[i] : ((const word *)array)[i];
}

/* What a negative rank stands for. */
static inline int32_t abi_special_peer(int rank)
{
    return rank == abi.any_source ? PEER_ANY : PEER_NONE;
}

static inline word status_or(word status, struct status *own)
{
    return status == abi.status_ignore ? (word)own : status;
}

static inline int status_source(word status)
{
    return ((const int *)(status + abi.source_offset))[0];
}

static inline int status_tag(word status)
{
    return ((const int *)(status + abi.source_offset))[1];
}

/* Set only by the calls that fill in several statuses. */
static inline int status_error(word status)
{
    return ((const int *)(status + abi.source_offset))[2];
}

/* The class of an error code that MPI gave, or -1. */
int abi_error_class(int code);

/* The standard ABI hides these two, so MPI is asked. */
uint64_t status_ask_bytes(word status);
bool status_ask_cancelled(word status);

static inline uint64_t status_bytes(word status)
{
    if (UNLIKELY(abi.kind == ABI_STANDARD))
        return status_ask_bytes(status);
    const uint32_t *halves = (const uint32_t *)(status + abi.bytes_offset);
    return halves[0] | (uint64_t)(halves[1] >> abi.high_bytes_shift) << 32;
}

/* For a read, whose status may be left unset if it asked for nothing. */
static inline uint64_t status_bytes_up_to(word status, uint64_t asked)
{
    uint64_t bytes = asked == 0 ? 0 : status_bytes(status);
    return bytes < asked ? bytes : asked;
}

static inline bool status_cancelled(word status)
{
    if (UNLIKELY(abi.kind == ABI_STANDARD))
        return status_ask_cancelled(status);
    return *(const uint32_t *)(status + abi.cancelled_offset) & abi.cancelled_mask;
}

#endif
