/* Which processes form which run: see runs.h. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/process.h"

#define PROCESS(pointer) (*(struct process *const *)(pointer))

static int32_t task_of(const struct process *process)
{
    return process->launcher_rank >= 0 ? process->launcher_rank : process->rank.rank;
}

/* The best candidate for a task comes first. */
static int compare_by_task(const void *left, const void *right)
{
    const struct process *a = PROCESS(left), *b = PROCESS(right);
    if (a->world_key != b->world_key)
        return COMPARE(a->world_key, b->world_key);
    if (task_of(a) != task_of(b))
        return COMPARE(task_of(a), task_of(b));
    if (rank_has_mpi(&a->rank) != rank_has_mpi(&b->rank))
        return rank_has_mpi(&a->rank) ? -1 : 1;
    if (isnan(a->init_seconds) != isnan(b->init_seconds))
        return isnan(a->init_seconds) ? 1 : -1;
    return COMPARE(b->rank.seconds, a->rank.seconds);
}

/* The processes that are ranks: those with MPI, and one stand-in for each task without. */
static GPtrArray *choose_ranks(GPtrArray *processes)
{
    bool any_launched = false, all_have_mpi = true;
    for (guint i = 0; i < processes->len; i++) {
        const struct process *process = processes->pdata[i];
        any_launched |= rank_has_mpi(&process->rank) || process->launcher_rank >= 0;
        all_have_mpi &= rank_has_mpi(&process->rank);
    }
    if (!all_have_mpi)
        g_ptr_array_sort(processes, compare_by_task);
    GPtrArray *chosen = g_ptr_array_sized_new(processes->len);
    const struct process *last = NULL;
    for (guint i = 0; i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        bool is_taken = last != NULL && last->world_key == process->world_key &&
                        task_of(last) == task_of(process);
        /* Such as the launcher itself, and the other commands of a job script. */
        bool is_bystander = any_launched && process->launcher_rank < 0;
        if (rank_has_mpi(&process->rank) || !(is_taken || is_bystander)) {
            g_ptr_array_add(chosen, process);
            last = process;
        }
    }
    return chosen;
}

static int compare_worlds(const struct process *a, const struct process *b)
{
    if (a->world_key != b->world_key)
        return COMPARE(a->world_key, b->world_key);
    if (a->size != b->size)
        return COMPARE(a->size, b->size);
    return COMPARE(a->rank.flags & RANK_SPAWNED, b->rank.flags & RANK_SPAWNED);
}

static int compare_by_start(const void *left, const void *right)
{
    return COMPARE(PROCESS(left)->started, PROCESS(right)->started);
}

static int compare_by_world_and_rank(const void *left, const void *right)
{
    const struct process *a = PROCESS(left), *b = PROCESS(right);
    int order = compare_worlds(a, b);
    if (order == 0)
        order = COMPARE(a->rank.rank, b->rank.rank);
    return order != 0 ? order : compare_by_start(left, right);
}

static void destroy_executable(void *data)
{
    struct executable *executable = data;
    g_ptr_array_unref(executable->ranks);
    g_free(executable);
}

static struct run *add_run(struct job *job)
{
    struct run *run = g_new0(struct run, 1);
    run->job = job;
    run->ranks = g_ptr_array_new();
    run->executables = g_ptr_array_new_with_free_func(destroy_executable);
    g_ptr_array_add(job->runs, run);
    return run;
}

static void join(struct run *run, struct process *process)
{
    process->rank.run = run;
    g_ptr_array_add(run->ranks, &process->rank);
}

/* How often each rank comes, if all come equally often; else 0. */
static size_t even_repeats(struct process **world, size_t count)
{
    size_t repeats = 1;
    while (repeats < count && world[repeats]->rank.rank == world[0]->rank.rank)
        repeats++;
    for (size_t i = 1; i < count; i++) {
        if ((world[i]->rank.rank != world[i - 1]->rank.rank) != (i % repeats == 0))
            return 0;
    }
    return count % repeats == 0 ? repeats : 0;
}

/* A rank that comes again shows that a new run has begun: after the longest lull since it came. */
static size_t end_of_first_run(struct process **by_start, size_t count)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    for (size_t again = 0; again < count; again++) {
        struct process **before = g_hash_table_lookup(seen, &by_start[again]->rank.rank);
        if (before == NULL) {
            g_hash_table_insert(seen, &by_start[again]->rank.rank, &by_start[again]);
            continue;
        }
        struct process **end = &by_start[again];
        for (struct process **next = before + 1; next < &by_start[again]; next++) {
            if (next[0]->started - next[-1]->started > end[0]->started - end[-1]->started)
                end = next;
        }
        return (size_t)(end - by_start);
    }
    return count;
}

static void split_by_time(struct job *job, struct process **world, size_t count)
{
    qsort(world, count, sizeof *world, compare_by_start);
    for (size_t next = 0; next < count;) {
        struct run *run = add_run(job);
        for (size_t end = next + end_of_first_run(world + next, count - next); next < end; next++)
            join(run, world[next]);
    }
}

/* Counting repeats does not depend on the nodes' clocks, but needs every rank of every run. */
static void split_into_runs(struct job *job, struct process **world, size_t count)
{
    size_t repeats = even_repeats(world, count);
    if (repeats == 0)
        split_by_time(job, world, count);
    for (size_t repeat = 0; repeat < repeats; repeat++) {
        struct run *run = add_run(job);
        for (size_t i = repeat; i < count; i += repeats)
            join(run, world[i]);
    }
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE((*(struct rank *const *)left)->rank, (*(struct rank *const *)right)->rank);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static void find_executables(struct run *run)
{
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < run->ranks->len; i++) {
        struct rank *rank = run->ranks->pdata[i];
        const char *path = rank->process->executable;
        struct executable *executable = g_hash_table_lookup(by_path, path);
        if (executable == NULL) {
            executable = g_new(struct executable, 1);
            *executable = (struct executable){.path = path,
                                              .name = base_name(path),
                                              .index = run->executables->len,
                                              .ranks = g_ptr_array_new()};
            g_ptr_array_add(run->executables, executable);
            g_hash_table_insert(by_path, (void *)path, executable);
            struct executable *namesake = g_hash_table_lookup(by_name, executable->name);
            g_hash_table_insert(by_name, (void *)executable->name, executable);
            if (namesake != NULL) {
                namesake->name = namesake->path;
                executable->name = path;
            }
        }
        rank->executable = executable;
        executable->sampled += rank_is_sampled(rank);
        g_ptr_array_add(executable->ranks, rank);
    }
}

/* The rank whose word counts for the run's library and plan. */
static const struct process *spokesman(const struct run *run)
{
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (rank_has_mpi(rank))
            return rank->process;
    }
    return ((struct rank *)run->ranks->pdata[0])->process;
}

static void fill_run(struct run *run)
{
    g_ptr_array_sort(run->ranks, compare_ranks);
    const struct process *first = spokesman(run);
    const struct rank *last = run->ranks->pdata[run->ranks->len - 1];
    run->world_key = first->world_key;
    run->step_id = first->step_id;
    run->size = MAX(first->size, last->rank + 1);
    run->launcher_size = first->launcher_size;
    run->first_task = first->launcher_rank;
    run->abi = first->abi;
    run->library = first->library;
    run->plan = first->plan;
    run->has_mpi = rank_has_mpi(&first->rank);
    run->complete = run->ranks->len == (guint)run->size;
    run->began = INFINITY;
    for (guint i = 0; i < run->ranks->len; i++) {
        struct rank *rank = run->ranks->pdata[i];
        if (!run->has_mpi)
            rank->finished = rank->process->end == END_EXITED && isnan(rank->process->init_seconds);
        run->complete &= rank->finished;
        if (run->has_mpi && !rank_has_mpi(rank)) {
            rank->seconds = 0;
            continue;
        }
        run->began = MIN(run->began, rank->began);
        run->ended = MAX(run->ended, rank->ended);
        run->seconds = MAX(run->seconds, rank->seconds);
    }
    find_executables(run);
}

static int compare_runs(const void *left, const void *right)
{
    return COMPARE((*(struct run *const *)left)->began, (*(struct run *const *)right)->began);
}

void group_into_runs(struct job *job)
{
    g_autoptr(GPtrArray) chosen = choose_ranks(job->processes);
    g_ptr_array_sort(chosen, compare_by_world_and_rank);
    struct process **processes = (struct process **)chosen->pdata;
    for (guint first = 0, end = 0; first < chosen->len; first = end) {
        while (end < chosen->len && compare_worlds(processes[first], processes[end]) == 0)
            end++;
        split_into_runs(job, processes + first, end - first);
    }
    for (guint i = 0; i < job->runs->len; i++)
        fill_run(job->runs->pdata[i]);
    g_ptr_array_sort(job->runs, compare_runs);
    for (guint i = 0; i < job->runs->len; i++) {
        struct run *run = job->runs->pdata[i];
        run->number = i + 1;
        for (guint j = 0; j < run->ranks->len; j++)
            ((struct rank *)run->ranks->pdata[j])->index = job->rank_count++;
    }
}
