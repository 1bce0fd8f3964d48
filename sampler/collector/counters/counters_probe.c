/* Counts the sampled ranks, from when the collector finds them to their end. */
#include <math.h>

#include "sampler/collector/counters/counter_plan.h"
#include "sampler/collector/counters/meter.h"
#include "sampler/collector/counters/pmu_users.h"
#include "sampler/collector/counters/rota.h"
#include "sampler/collector/counters/uncore.h"
#include "sampler/collector/probe.h"
#include "sampler/collector/proc.h"

#define STATE_NAME "counters"
#define SET_NAME "counterset"

/* The state file. Readings alternate between two slots, so that a kill leaves a whole one. */
struct counters_file {
    uint32_t readings;
    uint32_t shared;
    uint32_t set_hash; /* of the text in the file SET_NAME; 0 until that is written */
    char problem[512];
    struct counter_counts slots[2];
};

/* A counter set as planned for this node. */
struct planned_set {
    struct event_set *set; /* NULL if the event files failed */
    char *description;
    struct error failure;
};

struct counters {
    const struct probe_node *node;
    GHashTable *sets; /* struct planned_set, by the words of the plan that decide it */
    struct rota rota;
};

struct counted_rank {
    struct rota_entry entry;
    bool tried, carries_uncore;
    struct counters_file *file;
    struct meter *meter;
};

static void planned_set_destroy(void *data)
{
    struct planned_set *planned = data;
    event_set_destroy(planned->set);
    g_free(planned->description);
    g_free(planned);
}

static const struct planned_set *find_set(struct counters *counters, const struct plan *plan)
{
    bool sampling = plan->cpu_samples_hz > 0;
    g_autofree char *key = g_strdup_printf("%s %d %d", plan->counters, sampling, plan->uncore);
    struct planned_set *planned = g_hash_table_lookup(counters->sets, key);
    if (planned != NULL)
        return planned;
    planned = g_new0(struct planned_set, 1);
    g_hash_table_insert(counters->sets, g_steal_pointer(&key), planned);

    struct processor processor = processor_read(CPUINFO_PATH);
    planned->set = event_set_load(&processor, plan->counters, &planned->failure);
    if (planned->set != NULL) {
        counter_plan_by_trial(planned->set, sampling);
        uncore_plan(planned->set, plan->uncore);
        planned->description = event_set_describe(planned->set);
    }
    return planned;
}

static bool world_has_uncore_carrier(const struct counters *counters, const struct rank_view *rank)
{
    for (unsigned i = 0; i < counters->rota.entries->len; i++) {
        const struct counted_rank *other = counters->rota.entries->pdata[i];
        if (other->carries_uncore &&
            other->entry.rank->header->world_key == rank->header->world_key)
            return true;
    }
    return false;
}

static void set_problem(struct counted_rank *counted, const char *text)
{
    g_strlcpy(counted->file->problem, text, sizeof counted->file->problem);
}

static void open_meter(struct counters *counters, struct counted_rank *counted,
                       const struct planned_set *planned)
{
    const struct event_set *set = planned->set;
    const struct rank_view *rank = counted->entry.rank;
    counted->file->set_hash = g_str_hash(planned->description);
    unsigned kinds = 1U << EVENT_SOFTWARE;
    const struct pmu_tool *tool = set->problem == NULL ? pmu_tool_above(rank->header->pid) : NULL;
    counted->file->shared = tool != NULL;
    if (tool != NULL && tool->needs_it_alone) {
        g_autofree char *why = g_strdup_printf("the PMU was left to %s", tool->name);
        set_problem(counted, why);
    } else {
        counted->carries_uncore = !world_has_uncore_carrier(counters, rank);
        kinds |= 1U << EVENT_CORE | (counted->carries_uncore ? 1U << EVENT_UNCORE : 0);
    }
    counted->meter = meter_open(set, rank->header->pid, kinds);
    if (meter_problem(counted->meter) != NULL)
        set_problem(counted, meter_problem(counted->meter));
}

/* After a collector was killed, its successor counts anew: rates stay true either way. */
static void start_counting(struct counters *counters, struct counted_rank *counted)
{
    const struct rank_view *rank = counted->entry.rank;
    counted->tried = true;
    if (proc_identify(rank->header) != PROC_IS_RANK)
        return;
    counted->file = probe_state_map(counters->node, rank, STATE_NAME, sizeof *counted->file, true);
    if (counted->file == NULL)
        return;
    *counted->file = (struct counters_file){0};
    const struct planned_set *planned = find_set(counters, &rank->plan);
    g_autofree char *path = probe_state_path(counters->node, rank, SET_NAME);
    if (planned->set == NULL)
        set_problem(counted, planned->failure.text);
    else if (!g_file_set_contents(path, planned->description, -1, NULL))
        set_problem(counted, "the node's scratch folder was full");
    else
        open_meter(counters, counted, planned);
}

static const struct counter_counts *take_reading(struct counted_rank *counted)
{
    struct counters_file *file = counted->file;
    struct counter_counts *counts = &file->slots[(file->readings + 1) % 2];
    meter_read(counted->meter, counts);
    if (meter_problem(counted->meter) != NULL)
        set_problem(counted, meter_problem(counted->meter));
    __atomic_store_n(&file->readings, file->readings + 1, __ATOMIC_RELEASE);
    return counts;
}

static void visit(void *context, struct rota_entry *entry)
{
    struct counted_rank *counted = (struct counted_rank *)entry;
    if (!counted->tried)
        start_counting(context, counted);
    else if (counted->meter != NULL && take_reading(counted)->backend != COUNTED_BY_NOTHING &&
             !counted->file->shared)
        counted->file->shared = pmu_used_by(entry->rank->header->pid);
}

static bool is_wanted(const struct rank_view *rank)
{
    return (rank->header->flags & RANK_SAMPLED) && !g_str_equal(rank->plan.counters, "off");
}

static void stop_counting(struct counters *counters, struct counted_rank *counted)
{
    rota_remove(&counters->rota, &counted->entry);
    meter_close(counted->meter);
    probe_state_unmap(counted->file, sizeof *counted->file);
    *counted = (struct counted_rank){0};
}

static void rank_changed(void *state, struct rank_view *rank, void *rank_state)
{
    struct counters *counters = state;
    struct counted_rank *counted = rank_state;
    if (!is_wanted(rank))
        stop_counting(counters, counted);
    else if (counted->entry.rank == NULL)
        rota_add(&counters->rota, &counted->entry, rank);
    else
        rota_hasten(&counters->rota, &counted->entry);
}

static void *rank_appeared(void *state, struct rank_view *rank)
{
    struct counted_rank *counted = g_new0(struct counted_rank, 1);
    rank_changed(state, rank, counted);
    return counted;
}

static void rank_ended(void *state, struct rank_view *rank, void *rank_state)
{
    (void)rank;
    struct counted_rank *counted = rank_state;
    if (counted->meter != NULL)
        take_reading(counted);
    stop_counting(state, counted);
    g_free(counted);
}

static uint64_t tick(void *state, uint64_t now)
{
    struct counters *counters = state;
    return rota_tick(&counters->rota, now);
}

static void *start(const struct probe_node *node)
{
    struct counters *counters = g_new0(struct counters, 1);
    counters->node = node;
    counters->sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, planned_set_destroy);
    rota_init(&counters->rota, visit, counters);
    return counters;
}

static void stop(void *state)
{
    struct counters *counters = state;
    rota_clear(&counters->rota);
    g_hash_table_unref(counters->sets);
    g_free(counters);
}

/* A damaged state file must not spoil the frame that it is packed into. */
static bool is_sound(const struct counter_counts *counts)
{
    bool sound = counts->length <= EVENT_LIMIT && counts->backend <= COUNTED_BY_PERF_EVENT &&
                 isfinite(counts->seconds);
    for (uint32_t i = 0; sound && i < counts->length; i++)
        sound = isfinite(counts->events[i].count) && isfinite(counts->events[i].coverage);
    return sound;
}

static void pack(const struct probe_node *node, struct rank_view *rank,
                 struct bundle_writer *writer)
{
    struct counters_file file;
    if (!is_wanted(rank) || !probe_state_read(node, rank, STATE_NAME, &file, sizeof file))
        return;
    g_autofree char *path = probe_state_path(node, rank, SET_NAME);
    g_autofree char *description = NULL;
    g_file_get_contents(path, &description, NULL, NULL);
    file.problem[sizeof file.problem - 1] = '\0';
    struct counters_record record = {description, file.problem, file.shared != 0,
                                     file.slots[file.readings % 2]};
    /* A formula that is cut or altered may still be one. */
    if (file.set_hash == 0)
        record.set = "";
    else if (description == NULL || g_str_hash(description) != file.set_hash)
        record = (struct counters_record){.set = "",
                                          .problem = "their file in node scratch was damaged"};
    if (is_sound(&record.counts))
        bundle_write(writer, &counters_record_type, &record);
}

const struct probe counters_probe = {
    .name = "counters",
    .start = start,
    .rank_appeared = rank_appeared,
    .rank_changed = rank_changed,
    .rank_ended = rank_ended,
    .tick = tick,
    .stop = stop,
    .pack = pack,
};
