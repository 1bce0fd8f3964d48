#include "sampler/mpi/lifecycle.h"

#include <pthread.h>

#include "generated/call_ids.h"
#include "sampler/mpi/error_handlers.h"
#include "sampler/mpi/polls.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/entry.h"
#include "sampler/preload/regions.h"

#define MOST_SESSIONS 64

/* Sessions may begin and end in any thread. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool world_is_open;
static uint32_t open_sessions;
static word sessions[MOST_SESSIONS]; /* as many of them as fit; 0 in a free place */

static bool starts(uint32_t id)
{
    return id != CALL_Finalize && id != CALL_Session_finalize;
}

static void replace_session(word old, word new)
{
    for (size_t i = 0; i < MOST_SESSIONS; i++) {
        if (sessions[i] == old) {
            sessions[i] = new;
            return;
        }
    }
}

/* A program that uses only sessions must not touch MPI_COMM_WORLD. Returns 0 if none is open. */
static word ask_for_world_group(void)
{
    word group = 0;
    if (world_is_open)
        return ASK(Comm_group, abi.comm_world, (word)&group) ? group : 0;
    for (size_t i = 0; i < MOST_SESSIONS && abi.query.Group_from_session_pset != NULL; i++) {
        if (sessions[i] != 0 &&
            ASK(Group_from_session_pset, sessions[i], (word) "mpi://WORLD", (word)&group))
            return group;
    }
    return 0;
}

static double ticks_per_ns(void)
{
    struct clock_anchor from = arena->started, to = clock_anchor_take(process.clock);
    return (double)(to.ticks - from.ticks) / (double)(to.monotonic_ns - from.monotonic_ns);
}

static void choose_tier(struct thread *thread, word world_group)
{
    int rank = arena->launcher_rank, size = arena->launcher_size;
    bool can_decode = world_group != 0 && ASK(Group_rank, world_group, (word)&rank) &&
                      ASK(Group_size, world_group, (word)&size);
    process_set_rank(rank, size);
    if (!(arena->flags & RANK_SAMPLED))
        return;
    process.sampled = can_decode && !thread->muted && thread_prepare_sampling(thread);
    if (!process.sampled) {
        STORE(arena->flags, (arena->flags & ~RANK_SAMPLED) | RANK_CHOSEN_BUT_WATCHED);
        return;
    }
    process.echoes = process.plan.echo != PLAN_ECHO_OFF;
    process.is_plain = !process.plan.trace && !process.echoes &&
                       process.clock == CLOCK_KIND_CYCLES && !error_handlers_have_stand_ins();
    double rate = ticks_per_ns();
    polls_calibrate(rate);
    if (process.plan.trace)
        trace_start(ticks_now(), rate);
}

static void note_concurrency(void)
{
    process.concurrent = true;
    requests_distrust();
    arena_flag(RANK_THREADED);
}

static void meet_world_model(void)
{
    int level;
    if (ASK(Query_thread, (word)&level) && level == abi.thread_multiple)
        note_concurrency();
    comms_add(abi.comm_world, NO_ORIGIN);
    comms_add(abi.comm_self, NO_ORIGIN);
    word parent = 0;
    if (ASK(Comm_get_parent, (word)&parent) && parent != abi.comm_null) {
        arena_flag(RANK_SPAWNED);
        comms_add(parent, NO_ORIGIN);
    }
}

/* The call that starts MPI ran before there was a tier, and so without a decoder. */
static void record_first_call(struct thread *thread, uint32_t id)
{
    struct call call;
    call_prepare(&call, thread, id, 0, false);
    call.start = arena->init_entered;
    call_end(&call, 0);
    call_close(&call);
}

static void after_start(struct thread *thread, uint32_t id, const word *arguments, word function)
{
    bool is_first = arena->state == RANK_STARTED;
    if (is_first) {
        abi_detect(function, id == CALL_Session_init, arena->library, sizeof arena->library);
        arena->abi = abi.kind;
        arena_flag(RANK_LINKS_MPI | (id == CALL_Session_init ? RANK_SESSIONS : 0));
    }
    world_is_open |= id != CALL_Session_init;
    open_sessions += id == CALL_Session_init;
    if (id == CALL_Session_init && abi.kind != ABI_UNKNOWN) {
        replace_session(0, handle_at(arguments[2], 0));
        note_concurrency();
    }
    word world_group = 0;
    if (abi.kind != ABI_UNKNOWN && arena->state != RANK_RUNNING)
        comms_set_world_group(world_group = ask_for_world_group());
    if (is_first) {
        choose_tier(thread, world_group);
        modules_record_all();
        entry_reroute();
    }
    if (id != CALL_Session_init && abi.kind != ABI_UNKNOWN)
        meet_world_model();
    if (is_first) {
        arena->cpu_ns_at_init = process_cpu_ns();
        if (process.sampled)
            record_first_call(thread, id);
        arena->init_returned = ticks_now();
    }
    arena->finalize_entered = arena->finalize_returned = 0;
    STORE(arena->state, RANK_RUNNING);
}

static void before_end(struct thread *thread, uint32_t id, const word *arguments)
{
    if (id == CALL_Finalize) {
        world_is_open = false;
    } else if (open_sessions > 0) {
        open_sessions--;
        if (abi.kind != ABI_UNKNOWN && arguments[0] != 0)
            replace_session(handle_at(arguments[0], 0), 0);
    }
    if (arena->state != RANK_RUNNING)
        return;
    if (world_is_open || open_sessions > 0) {
        /* The group in use may be one of the session that ends. */
        if (abi.kind != ABI_UNKNOWN)
            comms_set_world_group(ask_for_world_group());
        return;
    }
    regions_close_all(thread);
    regions_control(thread, 1, NULL, 0);
    arena->finalize_entered = ticks_now();
    STORE(arena->state, RANK_FINALIZING);
    if (abi.kind != ABI_UNKNOWN)
        comms_forget_all();
}

void lifecycle_before(struct thread *thread, uint32_t id, const word *arguments)
{
    pthread_mutex_lock(&lock);
    if (!starts(id)) {
        before_end(thread, id, arguments);
    } else if (arena->state == RANK_STARTED) {
        modules_record_all(); /* for a rank that never leaves this call */
        arena->init_entered = ticks_now();
    }
    pthread_mutex_unlock(&lock);
}

void lifecycle_after(struct thread *thread, uint32_t id, const word *arguments, word function)
{
    pthread_mutex_lock(&lock);
    if (starts(id)) {
        after_start(thread, id, arguments, function);
    } else if (arena->state == RANK_FINALIZING) {
        arena->finalize_returned = ticks_now();
        STORE(arena->state, RANK_FINALIZED);
    }
    pthread_mutex_unlock(&lock);
}
