#include "aggregator/trace/grouping.h"

#include "aggregator/runs.h"

struct group {
    const struct run *reported; /* or NULL */
    int32_t size;
    GHashTable *ranks;
    GPtrArray *processes;
};

struct grouping {
    GPtrArray *groups;  /* by number - 1 */
    GHashTable *worlds; /* a key's groups */
};

static void group_free(void *data)
{
    struct group *group = data;
    g_hash_table_unref(group->ranks);
    g_ptr_array_unref(group->processes);
    g_free(group);
}

static void run_free(void *data)
{
    struct indexed_run *run = data;
    g_ptr_array_unref(run->processes);
    g_free(run);
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE((*(struct indexed_process *const *)a)->record.started.realtime_ns,
                   (*(struct indexed_process *const *)b)->record.started.realtime_ns);
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE((*(struct indexed_process *const *)a)->record.rank,
                   (*(struct indexed_process *const *)b)->record.rank);
}

/* `key` outlives the grouping. */
static struct group *add_group(struct grouping *grouping, const uint64_t *key, int32_t size,
                               const struct run *reported)
{
    struct group *group = g_new(struct group, 1);
    *group = (struct group){reported, size, g_hash_table_new(NULL, NULL), g_ptr_array_new()};
    g_ptr_array_add(grouping->groups, group);
    GPtrArray *world = g_hash_table_lookup(grouping->worlds, key);
    if (world == NULL)
        g_hash_table_insert(grouping->worlds, (void *)key, world = g_ptr_array_new());
    g_ptr_array_add(world, group);
    return group;
}

static struct group *guess_group(struct grouping *grouping,
                                 const struct trace_process_record *record)
{
    const GPtrArray *world = g_hash_table_lookup(grouping->worlds, &record->world_key);
    for (guint i = 0; world != NULL && i < world->len; i++) {
        struct group *group = world->pdata[i];
        if (group->size == record->size &&
            (group->reported == NULL || run_find_rank(group->reported, record->rank) == NULL) &&
            !g_hash_table_contains(group->ranks, GINT_TO_POINTER(record->rank)))
            return group;
    }
    return add_group(grouping, &record->world_key, record->size, NULL);
}

static void place(struct grouping *grouping, GHashTable *nodes, struct indexed_process *process)
{
    const struct trace_process_record *record = &process->record;
    const struct node *node = g_hash_table_lookup(nodes, process->host);
    const struct rank *rank =
        node != NULL ? node_find_rank(node, record->pid, record->started.monotonic_ns) : NULL;
    struct group *group = rank != NULL && rank->rank == record->rank
                              ? grouping->groups->pdata[rank->run->number - 1]
                              : guess_group(grouping, record);
    g_hash_table_add(group->ranks, GINT_TO_POINTER(record->rank));
    g_ptr_array_add(group->processes, process);
}

static guint count_untraced(const struct group *group)
{
    guint count = 0;
    for (guint i = 0; group->reported != NULL && i < group->reported->ranks->len; i++) {
        const struct rank *rank = group->reported->ranks->pdata[i];
        count += rank_is_sampled(rank) &&
                 !g_hash_table_contains(group->ranks, GINT_TO_POINTER(rank->rank));
    }
    return count;
}

static GPtrArray *traced_runs(const GPtrArray *groups)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func(run_free);
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = groups->pdata[i];
        if (group->processes->len == 0)
            continue;
        g_ptr_array_sort(group->processes, compare_ranks);
        struct indexed_run *run = g_new(struct indexed_run, 1);
        *run =
            (struct indexed_run){i + 1, g_ptr_array_ref(group->processes), count_untraced(group)};
        g_ptr_array_add(runs, run);
    }
    return runs;
}

GPtrArray *trace_group_processes(GPtrArray *processes, const struct job *job)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) worlds =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    struct grouping grouping = {groups, worlds};
    for (guint i = 0; job != NULL && i < job->runs->len; i++) {
        const struct run *run = job->runs->pdata[i];
        add_group(&grouping, &run->world_key, run->size, run);
    }
    for (guint i = 0; job != NULL && i < job->nodes->len; i++) {
        struct node *node = job->nodes->pdata[i];
        g_hash_table_insert(nodes, (void *)node->host, node);
    }
    g_ptr_array_sort(processes, compare_starts);
    for (guint i = 0; i < processes->len; i++) {
        struct indexed_process *process = processes->pdata[i];
        if (process->record.rank >= 0 && process->threads->len > 0)
            place(&grouping, nodes, process);
    }
    return traced_runs(groups);
}
