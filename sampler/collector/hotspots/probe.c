/* The probe that takes CPU samples of the sampled ranks. */
#include <glib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "sampler/collector/hotspots/sampled_process.h"
#include "sampler/collector/hotspots/throttle.h"
#include "sampler/collector/pace.h"
#include "sampler/collector/probe.h"
#include "sampler/collector/proc.h"

#define STATE_NAME "hotspots"
#define SHARE_OF_PROBE_BUDGET 0.7
#define PARTS_OF_SCRATCH 8
#define MAX_LOCKED_BYTES (32U << 20)
#define MIN_TICK_NS 1000000ULL
#define MAX_TICK_NS 500000000ULL

struct hotspots {
    const struct probe_node *node;
    struct sampling sampling;
    struct throttle throttle;
    GPtrArray *targets; /* those that are being sampled */
    bool attaching;     /* one has come since the last tick */
};

struct target {
    struct rank_view *rank;
    struct stack_table *table; /* NULL unless it is being sampled */
    struct sampled_process *process;
    uint64_t paused_since, paused_ticks; /* as of the last drain */
};

static rlim_t raise_limit(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(resource, &limit) == 0 ? limit.rlim_cur : 0;
}

/* Beside its limit, the kernel by default lets a user lock 516 KiB of rings for each core. */
static uint64_t lockable_bytes(void)
{
    rlim_t limit = raise_limit(RLIMIT_MEMLOCK);
    return MIN(limit, MAX_LOCKED_BYTES) + sysconf(_SC_NPROCESSORS_ONLN) * (516 << 10);
}

static void *start(const struct probe_node *node)
{
    raise_limit(RLIMIT_NOFILE);
    struct hotspots *hotspots = g_new0(struct hotspots, 1);
    hotspots->node = node;
    hotspots->sampling.files = code_files_create();
    hotspots->sampling.event =
        sample_event_works(SAMPLE_EVENT_CYCLES) ? SAMPLE_EVENT_CYCLES : SAMPLE_EVENT_TASK_CLOCK;
    hotspots->sampling.lockable_bytes = lockable_bytes();
    hotspots->throttle = throttle_initial(clock_monotonic_ns());
    hotspots->targets = g_ptr_array_new();
    return hotspots;
}

static void stop(void *state)
{
    struct hotspots *hotspots = state;
    g_ptr_array_unref(hotspots->targets);
    code_files_destroy(hotspots->sampling.files);
    g_free(hotspots);
}

static bool is_chosen(const struct rank_view *rank)
{
    return (rank->header->flags & RANK_SAMPLED) != 0;
}

static void begin_sampling(struct hotspots *hotspots, struct target *target)
{
    const struct rank_header *header = target->rank->header;
    if (proc_identify(header) == PROC_IS_ANOTHER)
        return;
    g_autofree char *path = probe_state_path(hotspots->node, target->rank, STATE_NAME);
    target->table = stack_table_create(path);
    if (target->table == NULL)
        return;
    target->process = sampled_process_create(&hotspots->sampling, header->pid, target->table);
    g_ptr_array_add(hotspots->targets, target);
    hotspots->attaching = true;
}

/* Narrows the drain's span by MPI_Pcontrol's pauses, as far as two readings of them can tell. */
static void leave_out_pauses(struct target *target, struct drain *drain)
{
    const struct rank_header *header = target->rank->header;
    uint64_t since = header->paused_since, ticks = header->paused_ticks;
    drain->from_ns = 0;
    if (target->paused_since != 0 && ticks != target->paused_ticks)
        drain->from_ns =
            rank_view_instant(target->rank, target->paused_since + ticks - target->paused_ticks);
    drain->until_ns = since != 0 ? rank_view_instant(target->rank, since) : UINT64_MAX;
    target->paused_since = since;
    target->paused_ticks = ticks;
}

static void end_sampling(struct hotspots *hotspots, struct target *target)
{
    struct drain last = {.now_ns = clock_monotonic_ns()};
    leave_out_pauses(target, &last);
    sampled_process_drain(target->process, &last);
    g_clear_pointer(&target->process, sampled_process_destroy);
    g_clear_pointer(&target->table, stack_table_destroy);
    g_ptr_array_remove_fast(hotspots->targets, target);
}

/* Until MPI_Init returns, the choice rests on the launcher's word, so it can change either way. */
static void rank_changed(void *state, struct rank_view *rank, void *rank_state)
{
    struct target *target = rank_state;
    bool wanted = is_chosen(rank) && rank->plan.cpu_samples_hz > 0;
    if (wanted && target->table == NULL)
        begin_sampling(state, target);
    else if (!wanted && target->table != NULL)
        end_sampling(state, target);
}

static void *rank_appeared(void *state, struct rank_view *rank)
{
    struct target *target = g_new0(struct target, 1);
    target->rank = rank;
    rank_changed(state, rank, target);
    return target;
}

static void rank_ended(void *state, struct rank_view *rank G_GNUC_UNUSED, void *rank_state)
{
    struct target *target = rank_state;
    if (target->table != NULL)
        end_sampling(state, target);
    g_free(target);
}

static void visit(struct hotspots *hotspots, struct target *target, struct drain *drain)
{
    const struct plan *plan = &target->rank->plan;
    drain->hz =
        throttle_rate(&hotspots->throttle, plan->cpu_samples_hz, plan->cpu_samples_hz_given);
    leave_out_pauses(target, drain);
    stack_table_set_limit(target->table,
                          plan->max_scratch_per_node / PARTS_OF_SCRATCH / hotspots->targets->len);
    sampled_process_drain(target->process, drain);
}

static uint64_t tick(void *state, uint64_t monotonic_ns)
{
    struct hotspots *hotspots = state;
    struct drain drain = {.now_ns = monotonic_ns, .next_visit_in_ns = MAX_TICK_NS};
    struct throttle_round round = {.now_ns = monotonic_ns,
                                   .allowed_share =
                                       hotspots->node->cpu_allowed * SHARE_OF_PROBE_BUDGET,
                                   .processes = hotspots->targets->len};
    uint64_t began = pace_cpu_ns();
    for (guint i = 0; i < hotspots->targets->len; i++) {
        const struct target *target = hotspots->targets->pdata[i];
        __builtin_prefetch(&target->rank->header->paused_since);
        sampled_process_prefetch(target->process);
    }
    for (guint i = 0; i < hotspots->targets->len; i++) {
        struct target *target = hotspots->targets->pdata[i];
        if (!target->rank->plan.cpu_samples_hz_given)
            round.default_hz = MAX(round.default_hz, target->rank->plan.cpu_samples_hz);
        visit(hotspots, target, &drain);
    }
    /* A lower rate would not make it cheaper to attach to a new process. */
    round.cost_ns = hotspots->attaching ? 0 : pace_cpu_ns() - began;
    round.crowded = drain.crowded;
    hotspots->attaching = false;
    throttle_update(&hotspots->throttle, &round);
    return MAX(drain.next_visit_in_ns, MIN_TICK_NS);
}

static void pack(const struct probe_node *node, struct rank_view *rank,
                 struct bundle_writer *writer)
{
    if (!is_chosen(rank))
        return;
    g_autofree char *path = probe_state_path(node, rank, STATE_NAME);
    g_autofree char *contents = NULL;
    gsize size = 0;
    struct sample_summary nothing = {0};
    if (rank->plan.cpu_samples_hz == 0)
        nothing.problem = "CPU samples were switched off (hz=0)";
    else if (!g_file_get_contents(path, &contents, &size, NULL))
        nothing.problem = "no collector reached the process while it ran, or node scratch was full";
    else if (!tree_file_is_sound((const void *)contents, size))
        nothing.problem = "the file of CPU samples in node scratch was damaged";
    if (nothing.problem != NULL)
        bundle_write(writer, &sample_summary_type, &nothing);
    else
        tree_file_pack((const void *)contents, writer);
}

const struct probe hotspots_probe = {
    .name = STATE_NAME,
    .start = start,
    .rank_appeared = rank_appeared,
    .rank_changed = rank_changed,
    .rank_ended = rank_ended,
    .tick = tick,
    .stop = stop,
    .pack = pack,
};
