#include "sampler/preload/entry.h"

#include <errno.h>
#include <stdio.h>

#include "sampler/mpi/bookkeeping.h"
#include "sampler/mpi/comms.h"
#include "sampler/mpi/decoders.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/binding.h"
#include "sampler/preload/process.h"
#include "sampler/preload/regions.h"
#include "sampler/preload/stacks.h"

/* No ABI gives this error code a meaning other than failure. */
#define ERROR_NO_SUCH_CALL 16

struct route routes[CALL_COUNT][2];
struct address_range diverted_callers;

static struct address_range bindings;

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

static COLD mpi_function bind(uint32_t id, enum via via, word caller)
{
    int saved_errno = errno;
    char name[sizeof call_info(id)->name + 1];
    snprintf(name, sizeof name, "P%s", call_info(id)->name);
    mpi_function next = binding_next(via == VIA_PMPI ? name : name + 1, caller);
    STORE(routes[id][via].next, next);
    errno = saved_errno;
    return next;
}

static inline word invoke(mpi_function function, const word *a, uint32_t count)
{
    if (LIKELY(count <= 8))
        return FORWARD(function, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    return FORWARD(function, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                   a[11], a[12], a[13], a[14]);
}

static inline bool is_nested(const struct thread *thread, const word *record)
{
    return thread->guard != NULL && record < thread->guard &&
           thread->guard[1] == thread->guard_return;
}

struct passage {
    uint32_t id;
    struct route *route;
    word *arguments;
    const word *record;
    word caller_sp;
};

static inline mpi_function target_of(uint32_t id, struct route *route)
{
    mpi_function target = LOAD(route->target);
    if (UNLIKELY(target == NULL)) {
        target = process.sampled ? decoder_for(id) : route->next;
        STORE(route->target, target);
    }
    return target;
}

/* `recorder` is `thread`, or its twin in a pause. */
static inline word pass(const struct passage *call, struct thread *thread, struct thread *recorder)
{
    const struct call_shape *shape = &shapes[call->id];
    word *arguments = call->arguments;
    struct frame frame = frame_above(call->record, call->caller_sp);
    unwind_past_bindings(&thread->index, bindings, &frame);
    if (UNLIKELY(takes_stacks()))
        stacks_enter(recorder, frame);
    int32_t peer = shape->peer < 0 ? PEER_NONE
                                   : comm_peer_before_call(recorder, arguments[shape->comm],
                                                           (int)arguments[shape->peer]);
    entry_open(recorder, call->record, call->id, peer, frame.address);
    thread->guard = call->record;
    thread->guard_return = call->record[1];

    /* A call without parameters has a decoder that takes one. */
    uint32_t count = shape->parameters + (shape->parameters == 0);
    arguments[count] = (word)recorder;
    arguments[count + 1] = (word)call->route->next;
    mpi_function target = UNLIKELY(process.sampled && recorder->other == NULL)
                              ? call->route->next
                              : target_of(call->id, call->route);
    word result = invoke(target, arguments, count + 2);
    if (UNLIKELY(shape->keeps) && (int)result == 0 && process.recording)
        bookkeeping_after(recorder, call->id, shape, arguments, (word)call->route->next);
    entry_close(recorder);
    thread->guard = NULL;
    return result;
}

static COLD word pass_unusually(const struct passage *call)
{
    const struct call_shape *shape = &shapes[call->id];
    bool starts =
        call->id == CALL_Init || call->id == CALL_Init_thread || call->id == CALL_Session_init;
    bool records = starts ? process_register() : process.recording && arena->state != RANK_STARTED;
    struct thread *thread = records ? thread_current() : NULL;
    if (thread == NULL)
        return invoke(call->route->next, call->arguments, shape->parameters);

    bool nested = is_nested(thread, call->record);
    if (call->id == CALL_Pcontrol) {
        if (regions_control(thread, (int)call->arguments[0], (const char *)call->arguments[1],
                            (int)call->arguments[2]))
            return 0;
        return invoke(call->route->next, call->arguments, shape->parameters);
    }
    if (shape->keeps)
        bookkeeping_before(thread, call->id, call->arguments, nested);
    if (nested)
        return invoke(call->route->next, call->arguments, shape->parameters);
    if (starts && arena->state == RANK_STARTED)
        bindings = modules_binding_range();

    bool paused = PEEK(arena->paused_since) != 0 && call_info(call->id)->family != FAMILY_STARTUP;
    if (thread->muted && !paused)
        __atomic_fetch_add(&arena->laneless_counts[call->id], 1, __ATOMIC_RELAXED);
    struct thread *recorder = paused ? thread_muted_twin(thread) : thread;
    return pass(call, thread, recorder != NULL ? recorder : thread);
}

INLINING word entry_slowly(uint32_t which, word arguments[MOST_ARGUMENTS], const word *record,
                  word caller_sp)
{
    uint32_t id = which / 2;
    struct route *route = &routes[id][which % 2];
    if (UNLIKELY(LOAD(route->next) == NULL) &&
        bind(id, which % 2, frame_above(record, caller_sp).address) == NULL)
        return ERROR_NO_SUCH_CALL;

    struct thread *thread = thread_with_lane;
    if (LIKELY(thread != NULL && !shapes[id].keeps && process.recording)) {
        if (is_nested(thread, record))
            return invoke(route->next, arguments, shapes[id].parameters);
        if (LIKELY(PEEK(arena->paused_since) == 0))
            return pass(&(const struct passage){id, route, arguments, record, caller_sp}, thread, thread);
    }
    return pass_unusually(&(struct passage){id, route, arguments, record, caller_sp});
}
