#include "aggregator/merge.h"

#include <math.h>

#include "aggregator/process.h"
#include "aggregator/record_walk.h"
#include "aggregator/runs.h"
#include "aggregator/statistics/estimate.h"
#include "aggregator/symbols.h"
#include "aggregator/timings.h"

#define SECONDS(ns) ((double)(ns)*1e-9)

struct merge {
    struct job *job;
    const struct active_section *sections;
    GHashTable *regions; /* struct region, by name and parent; a run is the outermost parent */
    struct node *node;
    struct rank *rank;
    bool skipping; /* the records of a process that is in no run, or of a copy */

    /* Of the current rank: */
    GPtrArray *its_regions, *its_stacks;
    double looked_seconds;
    bool has_open_call;
};

static const void *intern(struct job *job, const void *data, size_t size)
{
    g_autoptr(GBytes) key = g_bytes_new_static(data, size);
    GBytes *known = g_hash_table_lookup(job->interned, key);
    if (known == NULL) {
        known = g_bytes_new(data, size);
        g_hash_table_add(job->interned, known);
    }
    return g_bytes_get_data(known, NULL);
}

/* Records refer to a rank's regions and stacks by numbers from 1. */
static void *numbered(const GPtrArray *array, uint32_t number)
{
    return number >= 1 && number <= array->len ? array->pdata[number - 1] : NULL;
}

static void take_rank(struct merge *merge, const void *data)
{
    const struct bundle_rank *record = data;
    struct rank *rank = node_find_rank(merge->node, record->pid, record->started_at);
    merge->skipping = rank == NULL || rank->process->merged;
    if (merge->skipping)
        return;
    merge->rank = rank;
    merge->looked_seconds = 0;
    merge->has_open_call = false;
    g_ptr_array_set_size(merge->its_regions, 0);
    g_ptr_array_set_size(merge->its_stacks, 0);
    rank->process->merged = true;
    if (rank_is_sampled(rank) && rank_has_mpi(rank))
        rank->timings = timings_create();
}

static uint16_t note_call(struct job *job, const struct call_info *call)
{
    uint32_t index = bundle_call_index(call);
    job->calls[index] = call;
    job->call_limit = MAX(job->call_limit, index + 1);
    return (uint16_t)index;
}

static void take_calls(struct merge *merge, const void *data)
{
    const struct bundle_calls *record = data;
    struct rank *rank = merge->rank;
    rank->calls = g_renew(struct rank_call, rank->calls, record->length);
    rank->call_count = 0;
    for (const struct bundle_call_count *call = record->calls;
         call < record->calls + record->length; call++) {
        if (call->call != NULL && call->count > 0)
            rank->calls[rank->call_count++] = (struct rank_call){
                call->count, (float)SECONDS(call->looked_ns), note_call(merge->job, call->call)};
    }
}

static void take_looks(struct merge *merge, const void *data)
{
    const struct bundle_looks *record = data;
    struct rank *rank = merge->rank;
    if (record->looks == 0 || record->looked_ns == 0 || rank->looks.count > 0 || rank->seconds <= 0)
        return;
    merge->looked_seconds = SECONDS(record->looked_ns);
    double effective = (double)CLAMP(record->effective_looks, 1, record->looks);
    /* A collector that came late or was killed says nothing of the rest of the run. */
    double unseen = MAX(0, 1 - merge->looked_seconds / rank->seconds - 2 / effective);
    rank->looks = (struct looks){
        .count = (uint32_t)MIN(record->looks, UINT32_MAX),
        .effective = (float)(1 / (1 / effective + unseen * unseen)),
        .share = (float)MIN(1, SECONDS(record->inside_ns) / merge->looked_seconds),
        .late_share = (float)MIN(1, (double)record->late_looks / (double)record->looks),
        .bin_seconds = (float)SECONDS(record->bin_ns),
        .bins = record->bin_ns > 0 ? record->bins : 0,
    };
    memcpy(rank->looks.percent_inside, record->percent_inside, record->bins);
    for (guint i = 0; i < rank->call_count; i++)
        rank->calls[i].seconds *= (float)(rank->seconds / merge->looked_seconds);
}

struct region_key {
    const struct run *run;
    const struct region *parent;
    const char *name;
};

static struct region *find_region(struct merge *merge, const struct bundle_region *record)
{
    struct run *run = merge->rank->run;
    struct region *parent = numbered(merge->its_regions, record->parent);
    const void *key = intern(merge->job, &(struct region_key){run, parent, record->name},
                             sizeof(struct region_key));
    struct region *region = g_hash_table_lookup(merge->regions, key);
    if (region == NULL) {
        region = g_new(struct region, 1);
        *region = (struct region){.name = record->name, .parent = parent};
        g_hash_table_insert(merge->regions, (void *)key, region);
        g_ptr_array_add(run->regions, region);
    }
    return region;
}

static void take_region(struct merge *merge, const void *data)
{
    const struct bundle_region *record = data;
    const struct rank *rank = merge->rank;
    struct region *region = find_region(merge, record);
    double seconds = SECONDS(record->ns);
    g_ptr_array_add(merge->its_regions, region);
    region->visits += record->visits;
    region->seconds += seconds;
    if (rank->timings != NULL)
        return;
    if (record->looked_ns == 0 || rank->looks.count == 0) {
        region->unseen_seconds += seconds;
        return;
    }
    double share = MIN(1, (double)record->inside_ns / (double)record->looked_ns);
    double looks = rank->looks.effective * SECONDS(record->looked_ns) / merge->looked_seconds;
    region->looked_seconds += seconds;
    region->looked_mpi_seconds += seconds * share;
    region->looked_variance +=
        seconds * seconds * share_variance(share, looks) * rank->process->peers_on_node;
}

static void take_stack(struct merge *merge, const void *data)
{
    const struct bundle_stack *record = data;
    size_t size = sizeof(struct stack) + record->depth * sizeof(struct place *);
    struct stack *stack = g_malloc(size);
    stack->depth = record->depth;
    for (uint32_t i = 0; i < record->depth; i++)
        stack->places[i] = symbols_call_place(merge->job->symbols, record->frames[i])->source;
    g_ptr_array_add(merge->its_stacks, (void *)intern(merge->job, stack, size));
    g_free(stack);
}

static const struct place *place_of(struct merge *merge, struct bundle_location where)
{
    if (where.module == NULL && where.offset == 0)
        return NULL;
    return symbols_call_place(merge->job->symbols, where)->source;
}

static void take_site(struct merge *merge, const void *data)
{
    const struct bundle_site *record = data;
    if (record->call == NULL || record->call->family == FAMILY_STARTUP)
        return;
    note_call(merge->job, record->call);
    struct site_timing site = {
        .call = record->call,
        .place = place_of(merge, record->where),
        .stack = numbered(merge->its_stacks, record->stack),
        .figures = {{(double)record->count, SECONDS(record->ns), (double)record->bytes_sent,
                     (double)record->bytes_received, (double)record->failed_polls},
                    SECONDS(record->max_ns),
                    MAX(0, record->ns_variance) * 1e-18},
    };
    g_array_append_val(merge->rank->timings->sites, site);
    struct region *region = numbered(merge->its_regions, record->region);
    if (region != NULL)
        region->timed_mpi_seconds += SECONDS(record->ns);
}

static void take_pair(struct merge *merge, const void *record)
{
    g_array_append_vals(merge->rank->timings->pairs, record, 1);
}

static void take_sizes(struct merge *merge, const void *record)
{
    g_array_append_vals(merge->rank->timings->sizes, record, 1);
}

static void take_comm(struct merge *merge, const void *data)
{
    const struct bundle_comm *record = data;
    struct comm_kind kind = {record->name, record->made_by, record->size, record->remote_size};
    struct comm_timing comm = {
        .kind = intern(merge->job, &kind, sizeof kind),
        .id = record->id,
        .figures.of = {(double)record->calls, SECONDS(record->ns), (double)record->bytes_sent,
                       (double)record->bytes_received},
    };
    g_array_append_val(merge->rank->timings->comms, comm);
}

static void take_open_call(struct merge *merge, const void *data)
{
    const struct bundle_open_call *record = data;
    struct open_call *known = &merge->rank->open_call;
    struct open_call call = {
        .name = record->call != NULL ? record->call->name : NULL,
        .peer = record->peer,
        .polling = record->polling,
        .before_first_death = record->before_first_death,
        .seconds = record->for_known ? SECONDS(record->for_ns) : NAN,
        .place = place_of(merge, record->where),
    };
    bool is_longer = isnan(known->seconds) || call.seconds > known->seconds;
    if (!merge->has_open_call || (call.name != NULL && (known->name == NULL || is_longer)))
        *known = call;
    merge->has_open_call = true;
}

static const struct record_handler {
    const struct bundle_type *type;
    void (*take)(struct merge *merge, const void *record);
    enum {
        OF_NODE,
        OF_RANK,
        OF_TIMED_RANK
    } subject;
} handlers[] = {
    [BUNDLE_RANK] = {&bundle_rank_type, take_rank, OF_NODE},
    [BUNDLE_CALLS] = {&bundle_calls_type, take_calls, OF_RANK},
    [BUNDLE_LOOKS] = {&bundle_looks_type, take_looks, OF_RANK},
    [BUNDLE_REGION] = {&bundle_region_type, take_region, OF_RANK},
    [BUNDLE_STACK] = {&bundle_stack_type, take_stack, OF_TIMED_RANK},
    [BUNDLE_SITE] = {&bundle_site_type, take_site, OF_TIMED_RANK},
    [BUNDLE_PAIR] = {&bundle_pair_type, take_pair, OF_TIMED_RANK},
    [BUNDLE_SIZES] = {&bundle_sizes_type, take_sizes, OF_TIMED_RANK},
    [BUNDLE_COMM] = {&bundle_comm_type, take_comm, OF_TIMED_RANK},
    [BUNDLE_OPEN_CALL] = {&bundle_open_call_type, take_open_call, OF_RANK},
};

/* Sums of tables that lack a record would be too low: the rank counts as watched. */
static void distrust_rank(struct rank *rank)
{
    g_clear_pointer(&rank->timings, timings_destroy);
    rank->process->damaged = true;
    rank->run->complete = false;
}

static int handle(struct merge *merge, const struct record_handler *handler, struct error *error)
{
    const struct rank *rank = merge->rank;
    if (handler->type == NULL || (handler->subject != OF_NODE && rank == NULL) ||
        (handler->subject == OF_TIMED_RANK && rank->timings == NULL))
        return 0;
    union {
        struct bundle_rank rank;
        struct bundle_calls calls;
        struct bundle_looks looks;
        struct bundle_region region;
        struct bundle_stack stack;
        struct bundle_site site;
        struct bundle_pair pair;
        struct bundle_sizes sizes;
        struct bundle_comm comm;
        struct bundle_open_call open_call;
        struct bundle_note note;
    } record;
    if (bundle_decode(merge->job->reader, handler->type, &record, error) < 0) {
        if (handler->subject != OF_NODE && merge->rank != NULL)
            distrust_rank(merge->rank);
        return -1;
    }
    handler->take(merge, &record);
    return 0;
}

static int merge_record(void *data, int id, struct error *error)
{
    struct merge *merge = data;
    if (id == BUNDLE_RANK) {
        merge->rank = NULL;
        merge->skipping = true;
    }
    int status = (size_t)id < G_N_ELEMENTS(handlers) ? handle(merge, &handlers[id], error) : 0;
    for (const struct active_section *active = merge->sections;
         !merge->skipping && active->section != NULL; active++) {
        if (active->section->read != NULL &&
            active->section->read(active->state, merge->node, merge->rank, merge->job->reader, id,
                                  error) < 0)
            status = -1;
    }
    return status;
}

static void merge_frame(void *data, struct node *node)
{
    struct merge *merge = data;
    merge->node = node;
    merge->rank = NULL;
    merge->skipping = false;
}

/* `counts` has two zeros for each node, before and after. */
static void count_peers_on_node(const struct run *run, uint32_t (*counts)[2])
{
    struct rank *const *ranks = (struct rank *const *)run->ranks->pdata;
    for (guint i = 0; i < run->ranks->len; i++)
        counts[ranks[i]->node->index][rank_is_sampled(ranks[i])]++;
    for (guint i = 0; i < run->ranks->len; i++)
        ranks[i]->process->peers_on_node = counts[ranks[i]->node->index][rank_is_sampled(ranks[i])];
    for (guint i = 0; i < run->ranks->len; i++)
        counts[ranks[i]->node->index][rank_is_sampled(ranks[i])] = 0;
}

void merge_bundles(struct job *job, const struct active_section *sections)
{
    job->interned =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    void *counts = g_new0(uint32_t, 2 * job->nodes->len);
    for (guint i = 0; i < job->runs->len; i++) {
        struct run *run = job->runs->pdata[i];
        run->regions = g_ptr_array_new_with_free_func(g_free);
        count_peers_on_node(run, counts);
    }
    g_free(counts);
    g_autoptr(GHashTable) regions = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) its_regions = g_ptr_array_new();
    g_autoptr(GPtrArray) its_stacks = g_ptr_array_new();
    struct merge merge = {.job = job,
                          .sections = sections,
                          .regions = regions,
                          .its_regions = its_regions,
                          .its_stacks = its_stacks};
    static const struct record_visitor visitor = {merge_frame, merge_record};
    walk_records(job, &visitor, &merge);
    for (guint i = 0; i < job->processes->len; i++) {
        struct timings *timings = ((struct process *)job->processes->pdata[i])->rank.timings;
        if (timings != NULL)
            timings_fold_pairs(timings);
    }
}

void merge_release(struct job *job)
{
    for (guint i = 0; i < job->processes->len; i++) {
        struct rank *rank = &((struct process *)job->processes->pdata[i])->rank;
        g_clear_pointer(&rank->calls, g_free);
        g_clear_pointer(&rank->timings, timings_destroy);
    }
    for (guint i = 0; i < job->runs->len; i++)
        g_clear_pointer(&((struct run *)job->runs->pdata[i])->regions, g_ptr_array_unref);
    g_clear_pointer(&job->interned, g_hash_table_unref);
}
