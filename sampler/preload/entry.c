#include "sampler/preload/entry.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "sampler/mpi/bookkeeping.h"
#include "sampler/mpi/comms.h"
#include "sampler/mpi/decoders.h"
#include "sampler/mpi/error_handlers.h"
#include "sampler/mpi/requests.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/binding.h"
#include "sampler/preload/process.h"
#include "sampler/preload/regions.h"
#include "sampler/preload/stacks.h"

struct route routes[CALL_COUNT][2];
struct address_range diverted_callers;

static struct address_range bindings;

/* Keeps a thread from setting a plain decoder after another has replaced them all. */
static pthread_mutex_t target_lock = PTHREAD_MUTEX_INITIALIZER;

static const struct call_shape shapes[CALL_COUNT] = {
#include "generated/call_shapes.h"
};

static bool takes_stacks(void)
{
    return process.sampled && process.plan.backtrace_depth > 0;
}

static void divert(struct address_range range)
{
    /* Between these stores another thread may see a mixed range, for one call. */
    POKE(diverted_callers.start, range.start);
    POKE(diverted_callers.size, range.size);
}

void entry_divert(void)
{
    divert((struct address_range){0, UINTPTR_MAX});
}

void entry_update(void)
{
    if (takes_stacks() || PEEK(arena->paused_since) != 0)
        entry_divert();
    else
        divert(bindings);
}

void entry_reroute(void)
{
    bindings = modules_binding_range();
    entry_update();
    for (uint32_t id = 0; id < CALL_COUNT; id++) {
        for (int via = VIA_MPI; via <= VIA_PMPI; via++) {
            /* Tested first, so that pages that were never used stay untouched. */
            if (routes[id][via].target != NULL)
                POKE(routes[id][via].target, NULL);
        }
    }
}

void entry_stop_being_plain(void)
{
    pthread_mutex_lock(&target_lock);
    if (process.is_plain) {
        POKE(process.is_plain, false);
        for (uint32_t id = 0; id < CALL_COUNT; id++) {
            for (int via = VIA_MPI; via <= VIA_PMPI; via++) {
                if (routes[id][via].target != NULL)
                    STORE(routes[id][via].target, decoder_for(id));
            }
        }
    }
    pthread_mutex_unlock(&target_lock);
}

static COLD mpi_function set_target(struct route *route, uint32_t id)
{
    pthread_mutex_lock(&target_lock);
    mpi_function target = process.sampled ? decoder_for(id) : route->next;
    STORE(route->target, target);
    pthread_mutex_unlock(&target_lock);
    return target;
}

/* An interpreter may load a Fortran module, and with it a binding, after MPI started. */
static void notice_binding_at(word caller)
{
    struct dl_phdr_info module;
    if (process.recording && LOAD(arena->state) != RANK_STARTED && !range_holds(bindings, caller) &&
        module_find(caller, &module) && module_is_binding(module.dlpi_name)) {
        bindings = modules_binding_range();
        entry_update();
    }
}

static bool starts_mpi(uint32_t id)
{
    return id == CALL_Init || id == CALL_Init_thread || id == CALL_Session_init;
}

static COLD mpi_function bind(uint32_t id, enum via via, word caller)
{
    int saved_errno = errno;
    char name[sizeof call_info(id)->name + 1];
    snprintf(name, sizeof name, "P%s", call_info(id)->name);
    mpi_function next = binding_next(via == VIA_PMPI ? name : name + 1, caller);
    if (starts_mpi(id))
        binding_note_start(next);
    notice_binding_at(caller);
    STORE(routes[id][via].next, next);
    errno = saved_errno;
    return next;
}

static inline word invoke(mpi_function function, const word *a, uint32_t id)
{
    if (shapes[id].parameters <= 6)
        return FORWARD(function, a[0], a[1], a[2], a[3], a[4], a[5]);
    return FORWARD(function, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                   a[11], a[12]);
}

struct passage {
    uint32_t id;
    enum via via;
    struct route *route;
    const word *arguments;
    const word *record;
    word caller_sp;
};

static inline word forward(const struct passage *call)
{
    return invoke(call->route->next, call->arguments, call->id);
}

static bool completes_requests(uint32_t id)
{
    return call_info(id)->family == FAMILY_COMPLETION;
}

/* A call that was left by a longjmp or an exception is still open. Its frame is gone, though its
 * return address may linger in an array that a later function has not filled. */
static bool open_call_is_above(struct thread *thread, const word *record, word caller_sp)
{
    const word *open_record = (const word *)thread->lane->frame;
    if (record >= open_record)
        return false;
    word returns_to = address_without_signature(open_record[1]);
    return (returns_to == thread->lane->site || returns_to == local.binding_return) &&
           !unwind_record_is_dead(&thread->index, frame_above(record, caller_sp), open_record);
}

static COLD bool nests_in_open_call(struct thread *thread, const word *record, word caller_sp)
{
    if (open_call_is_above(thread, record, caller_sp))
        return true;
    if (completes_requests(lane_open_call(thread->lane->open))) {
        requests_distrust();
        if (requests_exist())
            arena_flag(RANK_BYTES_MISSING);
    }
    return false;
}

static inline bool is_nested(struct thread *thread, const struct passage *call)
{
    return UNLIKELY(thread->lane->open != 0) &&
           nests_in_open_call(thread, call->record, call->caller_sp);
}

/* A tool behind the sampler passes an MPI_ call on by PMPI_ names. A callback's calls come by those
 * too, through a binding or a tool in front. */
static bool serves_open_call(const struct passage *call, uint64_t open)
{
    return call->via == VIA_PMPI && entry_open_via(open) == VIA_MPI &&
           !range_holds(bindings, frame_above(call->record, call->caller_sp).address);
}

/* The request is not followed, but its handle no longer stands for an earlier one. */
static word pass_nested_maker(const struct passage *call, uint64_t open)
{
    /* The outer call may have freed that handle and not yet counted it, as another thread may. */
    if (completes_requests(lane_open_call(open)))
        process.concurrent = true;
    requests_distrust();
    word result = forward(call);
    if ((int)result == 0 && handled_error(local.recorder) == 0)
        request_note_reuse(handle_at(call->arguments[shapes[call->id].request], 0));
    return result;
}

/* A nested call is part of the outer one, except for what it does to the table of requests. */
static word follow_nested(const struct passage *call, uint64_t open)
{
    if (local.recorder->other == NULL)
        return forward(call);
    if (shapes[call->id].request >= 0)
        return pass_nested_maker(call, open);
    /* MPI_Start and MPI_Mrecv may free a handle too. */
    if (completes_requests(call->id) || call_info(call->id)->family == FAMILY_POINT_TO_POINT)
        requests_distrust();
    /* An outer Wait or Test that this call serves sees the same requests end. */
    if (!completes_requests(call->id) ||
        (completes_requests(lane_open_call(open)) && serves_open_call(call, open)))
        return forward(call);
    return decoder_follow(call->id, call->route->next, call->arguments);
}

/* A callback's failure is not that of the outer call. */
static word pass_nested(const struct passage *call)
{
    struct thread *thread = local.recorder;
    uint64_t open = local.own->lane->open;
    int outer_error = handled_error_replace(thread, 0);
    word result = follow_nested(call, open);
    if (outer_error != 0 || (handled_error(thread) != 0 && !serves_open_call(call, open)))
        handled_error_replace(thread, outer_error);
    return result;
}

/* Does what an entry point does, for any call. `thread` records it. */
static inline word pass(const struct passage *call, struct thread *thread)
{
    const struct call_shape *shape = &shapes[call->id];
    const word *arguments = call->arguments;
    struct frame frame = frame_above(call->record, call->caller_sp);
    local.binding_return = frame.address;
    unwind_past_bindings(&thread->index, bindings, &frame);
    if (takes_stacks())
        stacks_enter(thread, frame);
    int32_t peer = shape->peer < 0 ? PEER_NONE
                                   : comm_peer_before_call(thread, arguments[shape->comm],
                                                           (int)arguments[shape->peer]);
    struct route *route = call->route;
    mpi_function target = LOAD(route->target);
    if (UNLIKELY(target == NULL))
        target = set_target(route, call->id);
    if (UNLIKELY(thread->other == NULL))
        target = route->next;

    entry_open(thread->lane, call->record, call->id, call->via, peer, frame.address);
    word result = invoke(target, arguments, call->id);
    if (UNLIKELY(shape->keeps) && (int)result == 0 && process.recording &&
        handled_error(thread) == 0)
        bookkeeping_after(thread, call->id, shape, arguments, (word)route->next);
    entry_close(thread->lane);
    return result;
}

static COLD word pass_for(const struct passage *call, struct thread *thread)
{
    return pass(call, thread);
}

/* Requests and communicators must still be followed, so a twin records the call and loses it. */
static word pass_in_pause(const struct passage *call, struct thread *thread)
{
    struct thread *twin = thread_muted_twin(thread);
    if (twin == NULL)
        return forward(call);
    struct lane_row *lane = thread->lane;
    entry_mark(lane, call->record, call->id, call->via, PEER_UNKNOWN,
               frame_above(call->record, call->caller_sp).address);
    local.recorder = twin;
    word result = pass_for(call, twin);
    local.recorder = thread;
    entry_close(lane);
    return result;
}

static word pass_with_stand_in(const struct passage *call)
{
    /* A session's handler is made before MPI starts. */
    bool records = process.recording || process_register();
    const word *given = call->arguments;
    mpi_function next = call->route->next;
    word function = records ? error_handler_stand_in(call->id, next, given[0]) : given[0];
    return shapes[call->id].parameters == 2 ? FORWARD(next, function, given[1])
                                            : FORWARD(next, function, given[1], given[2], given[3]);
}

/* A callback may run a handler, and the outer call still succeed. */
static word pass_without_mark(const struct passage *call, struct thread *thread)
{
    int outer_error = handled_error(thread);
    word result = forward(call);
    handled_error_replace(thread, outer_error);
    return result;
}

static COLD word pass_unusually(const struct passage *call)
{
    uint32_t id = call->id;
    const word *arguments = call->arguments;
    if (error_handler_is_made_by(id))
        return pass_with_stand_in(call);
    if (error_handler_is_run_by(id))
        return process.recording && local.recorder != NULL ? pass_without_mark(call, local.recorder)
                                                           : forward(call);
    bool starts = starts_mpi(id);
    bool records = starts ? process_register() : process.recording && arena->state != RANK_STARTED;
    struct thread *thread = records ? thread_current() : NULL;
    if (thread == NULL)
        return forward(call);
    if (id == CALL_Pcontrol) {
        bool is_ours = regions_control(thread, (int)arguments[0], (const char *)arguments[1],
                                       (int)arguments[2]);
        return is_ours ? 0 : forward(call);
    }

    bool nested = is_nested(thread, call);
    if (shapes[id].keeps)
        bookkeeping_before(thread, id, arguments, nested);
    if (nested)
        return pass_nested(call);
    if (starts && arena->state == RANK_STARTED)
        bindings = modules_binding_range();
    local.recorder = thread;
    if (PEEK(arena->paused_since) != 0 && call_info(id)->family != FAMILY_STARTUP)
        return pass_in_pause(call, thread);
    if (thread->muted)
        __atomic_fetch_add(&arena->laneless_counts[id], 1, __ATOMIC_RELAXED);
    return pass_for(call, thread);
}

INLINING word entry_slowly(uint32_t which, const word arguments[MOST_ARGUMENTS], const word *record,
                           word caller_sp)
{
    uint32_t id = which / 2;
    enum via via = which % 2;
    const struct passage call = {id, via, &routes[id][via], arguments, record, caller_sp};
    if (UNLIKELY(LOAD(call.route->next) == NULL) &&
        bind(id, via, frame_above(record, caller_sp).address) == NULL)
        return ERROR_OF_ANY_ABI;

    struct thread *thread = local.own;
    if (LIKELY(thread != NULL && thread->lane == local.ready_lane && !shapes[id].keeps &&
               process.recording)) {
        if (is_nested(thread, &call))
            return pass_nested(&call);
        if (LIKELY(PEEK(arena->paused_since) == 0 && local.recorder == thread))
            return pass(&call, thread);
    }
    return pass_unusually(&call);
}
