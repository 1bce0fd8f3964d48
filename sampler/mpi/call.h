/* The steps that a decoder takes around one MPI call of a sampled rank. They are inline, so that a
 * hot decoder is one straight piece of code with its struct call in registers. */
#ifndef MPIPROF_CALL_H
#define MPIPROF_CALL_H

#include "sampler/mpi/datatypes.h"
#include "sampler/mpi/echo.h"
#include "sampler/mpi/error_handlers.h"
#include "sampler/mpi/requests.h"
#include "sampler/mpi/tables.h"
#include "sampler/mpi/trace.h"
#include "sampler/preload/entry.h"
#include "sampler/preload/process.h"

struct call {
    struct thread *thread;
    mpi_function next;
    struct site *site;
    uint64_t start, end; /* 0 for a poll that is not timed */
    uint32_t id, traits;
    bool has_large_counts;
    bool poll_is_sample; /* it stands for POLL_STRIDE polls */
    bool hides_error;    /* see waitall_errors.h */
    bool failed_unseen;  /* see error_handlers.h */

    struct trace_event *event; /* NULL unless the call is traced */
    struct comm *comm;         /* NULL if the call names none, or it is not known */
    struct comm_use_row *use;  /* where the call's bytes go; never NULL after call_on_comm() */
    word comm_handle;
    word request;
    int32_t peer; /* in the world, after call_names() */

    word earlier_handle;  /* what a BEFORE hook saw in a place that MPI overwrites */
    word earlier_handles; /* ... or its copy of an array of them */
    uint64_t moment;      /* requests_now() as it did so */
};

/* Beside enum call_trait: process.is_plain holds. */
#define TRAIT_PLAIN (1U << 8)
/* ... the call is inside another, and has no site. */
#define TRAIT_NESTED (1U << 9)

/* Makes decode_NAME of run_NAME, and decode_plain_NAME, from which the compiler drops all that a
 * plain call never does. That is worth its code only for the commonest calls. */
#define HOT_DECODERS(name, parameters, ...)                                                        \
    static INLINING word decode_##name parameters                                                  \
    {                                                                                              \
        return run_##name(0, __VA_ARGS__);                                                         \
    }                                                                                              \
    static INLINING word decode_plain_##name parameters                                            \
    {                                                                                              \
        return run_##name(TRAIT_PLAIN, __VA_ARGS__);                                               \
    }

static inline bool call_is_echoed(const struct call *call)
{
    return !(call->traits & TRAIT_PLAIN) && UNLIKELY(process.echoes);
}

static inline bool call_may_be_traced(const struct call *call)
{
    return !(call->traits & TRAIT_PLAIN) && UNLIKELY(trace_window.length != 0);
}

static inline uint64_t call_read_clock(const struct call *call)
{
    return clock_ticks(call->traits & TRAIT_PLAIN ? CLOCK_KIND_CYCLES : process.clock);
}

static inline void call_prepare(struct call *call, struct thread *thread, uint32_t id,
                                uint32_t traits, bool has_large_counts)
{
    call->thread = thread;
    call->next = entry_next(thread, id);
    call->id = id;
    call->site = traits & TRAIT_POLL ? site_of_open_call(thread, id) : NULL;
    call->traits = traits;
    call->has_large_counts = has_large_counts;
    call->hides_error = false;
    call->event = NULL;
    call->comm = NULL;
    call->use = NULL;
    call->request = 0;
    call->peer = PEER_NONE;
}

static inline void call_begin(struct call *call)
{
    call->start = call_read_clock(call);
    POKE(call->thread->lane->entered, call->start);
}

/* An error code also where MPI gave none for a call that failed. */
static inline word call_true_result(struct call *call, word result)
{
    bool may_be_marked = !(call->traits & TRAIT_PLAIN) || call->traits & TRAIT_NESTED;
    int error = may_be_marked ? handled_error(call->thread) : 0;
    call->failed_unseen = UNLIKELY(error != 0) && (int)result == 0;
    return call->failed_unseen ? (word)error : result;
}

/* Returns the call's duration. */
static inline uint64_t call_stop_clock(struct call *call)
{
    uint64_t end = call_read_clock(call);
    /* A thread that changed cores may see the counter step back a little. */
    call->end = end > call->start ? end : call->start;
    POKE(call->thread->lane->entered, 0);
    return call->end - call->start;
}

static inline void call_open_event(struct call *call)
{
    if (call_may_be_traced(call) && (call->thread->in_trace_window = trace_covers(call->start)))
        call->event = trace_open(call->thread, call->site, call->start, call->end);
}

/* Returns whether the call succeeded. */
static inline bool call_end(struct call *call, word result)
{
    uint64_t ticks = call_stop_clock(call);
    call->site = site_of_open_call(call->thread, call->id);
    site_count_time(call->site, ticks);
    call_open_event(call);
    return (int)result == 0;
}

static inline void call_on_view(struct call *call, struct comm_view *view)
{
    struct thread *thread = call->thread;
    if (UNLIKELY(view == NULL)) {
        call->use = &thread->other->comm;
    } else {
        if (UNLIKELY(view->use == NULL))
            view->use = comm_use_for(thread, view->comm->row);
        call->comm = view->comm;
        call->use = view->use;
    }
    call->use->calls++;
    call->use->ticks += call->end - call->start;
    if (UNLIKELY(call->event != NULL))
        call->event->comm = call->use->comm;
}

static inline void call_on_comm(struct call *call, word comm)
{
    call->comm_handle = comm;
    struct comm_view *view = comm_last_view(call->thread, comm);
    if (LIKELY(view != NULL))
        call_on_view(call, view);
    else
        call_on_view(call, comm_view_after_call(call->thread, handle_of(comm), call->start));
}

static inline void call_on_window(struct call *call, word window)
{
    call_on_view(call, comm_view(call->thread, window));
}

static inline void call_made_request(struct call *call, word request)
{
    call->request = handle_at(request, 0);
    request_note_reuse(call->request);
    if (UNLIKELY(call->event != NULL))
        call->event->request = call->request;
}

static inline int32_t portable_tag(word tag)
{
    return (int)tag == abi.any_tag ? TAG_ANY : (int)tag;
}

/* The call's peer or root, and its tag. */
static inline void call_names(struct call *call, word peer, word tag)
{
    call->peer = comm_world_rank(call->comm, (int)peer);
    if (UNLIKELY(call->event != NULL)) {
        call->event->peer = call->peer;
        call->event->tag = portable_tag(tag);
    }
}

/* The size of `count` items. MPI need not check the datatype of an empty buffer, so neither may
 * we. The first buffer that a call asks about is the one that its event shows. */
static inline uint64_t call_bytes(struct call *call, word count, word type)
{
    if (UNLIKELY((int64_t)count <= 0))
        return 0;
    const struct cached_type *datatype = datatype_of(call->thread, type, call->start);
    if (UNLIKELY(call->event != NULL) && call->event->count == 0) {
        call->event->count = count;
        call->event->datatype = datatype->row;
    }
    return count * datatype->size;
}

/* For a buffer whose size counts for nothing but the event. */
static inline void call_shows_buffer(struct call *call, word count, word type)
{
    if (UNLIKELY(call->event != NULL))
        call_bytes(call, count, type);
}

/* Counts a transfer that is no message between two ranks. `use` may be NULL. */
static inline void count_transfer(struct site *site, struct comm_use_row *use, uint64_t sent,
                                  uint64_t received)
{
    site->figures->bytes_sent += sent;
    site->figures->bytes_received += received;
    site_count_size(site, sent != 0 ? sent : received);
    if (use != NULL) {
        use->bytes_sent += sent;
        use->bytes_received += received;
    }
}

static inline void call_transfers(struct call *call, uint64_t sent, uint64_t received)
{
    count_transfer(call->site, call->use, sent, received);
    if (UNLIKELY(call->event != NULL))
        call->event->bytes = sent != 0 ? sent : received;
}

/* A part of the call's event, or NULL. */
static inline struct trace_event *call_part(struct call *call, enum trace_kind kind, word request)
{
    if (LIKELY(call->event == NULL))
        return NULL;
    /* A copy, so that the address of the call does not escape. */
    struct trace_event *event = call->event, *part = trace_part(call->thread, &event, kind);
    call->event = event;
    if (part != NULL)
        part->request = request;
    return part;
}

static inline void event_set_message(struct trace_event *event, row_ref comm, int32_t peer,
                                     int32_t tag, uint64_t bytes)
{
    if (UNLIKELY(event != NULL)) {
        event->comm = comm;
        event->peer = peer;
        event->tag = tag;
        event->bytes = bytes;
    }
}

/* Remembers `handle` as begun by this call. NULL if there is no room. */
static inline struct request *call_remember(struct call *call, word handle, enum request_kind kind)
{
    struct request *request = request_add(handle);
    if (LIKELY(request != NULL)) {
        request->site = call->site;
        request->use = call->use;
        /* Not that of `use`, which has none in a pause: the request may be started later. */
        request->comm = call->comm != NULL ? call->comm->row : 0;
        request->wildcard_comm = NULL;
        request->message = 0;
        request->peer = call->peer;
        request->kind = (uint8_t)kind;
        request->is_persistent = call->traits & TRAIT_PERSISTENT;
        request->is_active = !request->is_persistent;
        request->is_cancelled = false;
    }
    return request;
}

/* A persistent request is remembered even so, or its start would look like an unknown one's. */
static inline void call_moves_nothing(struct call *call)
{
    if (call->traits & TRAIT_PERSISTENT)
        call_remember(call, call->request, REQUEST_EMPTY);
}

/* For a BEFORE hook: the entry of the handle that `place` points at, which MPI is to overwrite. */
static inline struct request *call_note_handle(struct call *call, word place)
{
    call->earlier_handle = place == 0 ? 0 : handle_at(place, 0);
    return request_find(call->earlier_handle, requests_now());
}

static inline void call_close(struct call *call)
{
    if (UNLIKELY(call->event != NULL))
        trace_close(call->thread);
}

#endif
