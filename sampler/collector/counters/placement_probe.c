/* Looks now and then at where every rank may run, at its threads and at its memory. */
#include <stdlib.h>

#include "sampler/collector/counters/allocation.h"
#include "sampler/collector/counters/rota.h"
#include "sampler/collector/counters/seating.h"
#include "sampler/collector/probe.h"
#include "sampler/collector/proc.h"

#define STATE_NAME "placement"
#define BUSY_SHARE_DIVISOR 10
#define BUSY_RUN_NS 20000000 /* so that a helper thread that woke on a full core is not busy */

struct placement_file {
    struct placement_figures figures; /* `threads` is 0 until the first visit has ended */
    char numa_nodes[256];
    char cpus[3072];
};

struct placement {
    const struct probe_node *node;
    struct rota rota;
    struct cpu_map *map;
    GPtrArray *seats;   /* of the ranks that have been visited and compete for cores */
    bool has_newcomers; /* whom the ranks that were visited before them do not know of */
    uint64_t allocation_world;
    bool has_allocation;
    struct allocation allocation;
};

struct placed_rank {
    struct rota_entry entry;
    struct placement_file *file;
    uint32_t state; /* enum rank_state, at the last visit */
    struct seat seat;
    uint64_t private_bytes, shared_bytes; /* resident now */
};

/* Some threads of a rank: where they may run, and for how long they ran and waited for a CPU. */
struct workers {
    unsigned count;
    struct cpu_set cpus;
    uint64_t ran_ns, waited_ns;
};

static void add_worker(struct workers *workers, pid_t thread, uint64_t ran_ns, uint64_t waited_ns)
{
    struct cpu_set own = cpu_set_of_thread(thread);
    cpu_set_add_all(&workers->cpus, &own);
    workers->count++;
    workers->ran_ns += ran_ns;
    workers->waited_ns += waited_ns;
}

/* The busy threads, or else the main one. The MPI library's helpers keep the launcher's binding. */
static struct workers find_workers(pid_t pid, const GArray *threads, uint64_t age_ns)
{
    struct workers workers = {0};
    uint64_t main_ran = 0, main_waited = 0;
    for (unsigned i = 0; i < threads->len; i++) {
        pid_t thread = g_array_index(threads, pid_t, i);
        struct proc_text text;
        proc_read(&text, "/proc/%d/task/%d/schedstat", pid, thread);
        char *rest;
        uint64_t ran = strtoull(text.text, &rest, 10), waited = strtoull(rest, NULL, 10);
        if (ran >= BUSY_RUN_NS && ran + waited >= age_ns / BUSY_SHARE_DIVISOR)
            add_worker(&workers, thread, ran, waited);
        if (thread == pid) {
            main_ran = ran;
            main_waited = waited;
        }
    }
    if (workers.count == 0)
        add_worker(&workers, pid, main_ran, main_waited);
    return workers;
}

static void note_binding(struct cpu_map *map, struct placed_rank *placed,
                         const struct cpu_set *cpus)
{
    struct placement_file *file = placed->file;
    struct cpu_set nodes = cpu_map_numa_nodes(map, cpus);
    placed->seat.cpus = *cpus;
    placed->seat.cores = cpu_map_cores(map, cpus);
    file->figures.cores = cpu_set_count(&placed->seat.cores);
    file->figures.numa_nodes = cpu_set_count(&nodes);
    file->figures.busy_threads = placed->seat.busy_threads;
    cpu_set_format(cpus, file->cpus, sizeof file->cpus);
    cpu_set_format(&nodes, file->numa_nodes, sizeof file->numa_nodes);
}

/* File pages can be dropped, and the ranks map one another's shared memory: it counts once. */
static void note_memory(const struct placement *placement, struct placed_rank *placed,
                        const struct proc_text *status)
{
    struct placement_figures *figures = &placed->file->figures;
    placed->private_bytes = proc_field(status, "RssAnon") << 10;
    placed->shared_bytes = proc_field(status, "RssShmem") << 10;
    figures->peak_memory_bytes = MAX(figures->peak_memory_bytes, proc_field(status, "VmHWM") << 10);
    figures->mapped_file_bytes =
        MAX(figures->mapped_file_bytes, proc_field(status, "RssFile") << 10);
    uint64_t private_bytes = 0, shared_bytes = 0;
    for (unsigned i = 0; i < placement->rota.entries->len; i++) {
        const struct placed_rank *other = placement->rota.entries->pdata[i];
        if (other->entry.rank->header->step_id != placed->entry.rank->header->step_id)
            continue;
        private_bytes += other->private_bytes;
        shared_bytes = MAX(shared_bytes, other->shared_bytes);
    }
    figures->node_memory_bytes = MAX(figures->node_memory_bytes, private_bytes + shared_bytes);
}

static bool open_file(struct placement *placement, struct placed_rank *placed)
{
    const struct rank_view *rank = placed->entry.rank;
    if (proc_identify(rank->header) == PROC_IS_RANK)
        placed->file =
            probe_state_map(placement->node, rank, STATE_NAME, sizeof *placed->file, true);
    if (placed->file == NULL)
        return false;
    if (!placement->has_allocation || placement->allocation_world != rank->header->world_key)
        placement->allocation = allocation_find("", rank->header->pid);
    placement->has_allocation = true;
    placement->allocation_world = rank->header->world_key;

    struct placement_figures *figures = &placed->file->figures;
    /* The collector's own cpuset is that of the step which started it. */
    const struct cpu_set *cpuset = &placement->allocation.cpuset;
    seating_count_cores(placement->map, cpu_set_count(cpuset) > 0 ? cpuset : placement->node->cpus,
                        placement->allocation.cpus, figures);
    figures->gpus = placement->allocation.gpus;
    figures->memory_limit_bytes = placement->allocation.memory_bytes;
    figures->limit_source = placement->allocation.memory_source;
    return true;
}

/* A process without MPI beside MPI ranks is most often the script that started one of them. */
static void judge_seat(struct placement *placement, struct placed_rank *placed)
{
    bool has_mpi = placed->state != RANK_STARTED;
    g_ptr_array_set_size(placement->seats, 0);
    for (unsigned i = 0; i < placement->rota.entries->len; i++) {
        struct placed_rank *other = placement->rota.entries->pdata[i];
        if (other->seat.busy_threads > 0 && (other->state != RANK_STARTED) == has_mpi)
            g_ptr_array_add(placement->seats, &other->seat);
    }
    seating_judge(&placed->seat, (const struct seat *const *)placement->seats->pdata,
                  placement->seats->len, &placed->file->figures);
}

/* In a short run, or on a full node, a rank may get no second visit. */
static void introduce_newcomers(struct placement *placement)
{
    for (unsigned i = 0; i < placement->rota.entries->len; i++) {
        struct placed_rank *placed = placement->rota.entries->pdata[i];
        if (placed->seat.busy_threads == 0)
            continue;
        struct placement_figures before = placed->file->figures;
        judge_seat(placement, placed);
        /* Those that it shared its cores with may have ended. */
        if (placed->file->figures.crowd_ranks < before.crowd_ranks)
            placed->file->figures = before;
    }
    placement->has_newcomers = false;
}

static void note_seat(struct placement *placement, struct placed_rank *placed)
{
    const struct rank_header *header = placed->entry.rank->header;
    struct placement_figures *figures = &placed->file->figures;
    g_autoptr(GArray) threads = proc_threads(header->pid);
    uint64_t age_ns = clock_monotonic_ns() - header->started.monotonic_ns;
    const struct workers workers = find_workers(header->pid, threads, age_ns);
    if (cpu_set_count(&workers.cpus) == 0)
        return;
    /* MPI_Init may bind the rank, and what came before it says nothing of the run. */
    if (placed->state == RANK_STARTED && header->state != RANK_STARTED && figures->threads > 0)
        figures->covered_cores = figures->node_threads = 0;
    placement->has_newcomers |= placed->seat.busy_threads == 0 || placed->state == RANK_STARTED;
    placed->state = header->state;
    placed->seat.busy_threads = workers.count;
    placed->seat.step_id = header->step_id;
    note_binding(placement->map, placed, &workers.cpus);
    judge_seat(placement, placed);
    figures->age_ns = age_ns;
    figures->ran_ns = workers.ran_ns;
    figures->waited_ns = workers.waited_ns;
    figures->threads = MAX(figures->threads, threads->len);
}

static void visit(void *context, struct rota_entry *entry)
{
    struct placement *placement = context;
    struct placed_rank *placed = (struct placed_rank *)entry;
    const struct rank_header *header = entry->rank->header;
    struct proc_text status;
    if ((placed->file == NULL && !open_file(placement, placed)) ||
        !proc_read(&status, "/proc/%d/status", header->pid) || proc_field(&status, "VmHWM") == 0)
        return;
    struct placement_figures *figures = &placed->file->figures;
    uint64_t cpu_ns = proc_cpu_ns(header->pid);
    figures->cpu_ns = MAX(figures->cpu_ns, cpu_ns);
    note_memory(placement, placed, &status);

    /* In MPI_Finalize threads end and ranks leave: keep the picture from before it. */
    if (header->state < RANK_FINALIZING || placed->state == RANK_STARTED)
        note_seat(placement, placed);
}

static void *rank_appeared(void *state, struct rank_view *rank)
{
    struct placement *placement = state;
    struct placed_rank *placed = g_new0(struct placed_rank, 1);
    rota_add(&placement->rota, &placed->entry, rank);
    return placed;
}

static void rank_changed(void *state, struct rank_view *rank, void *rank_state)
{
    struct placement *placement = state;
    struct placed_rank *placed = rank_state;
    if (placed->state == RANK_STARTED && rank->header->state != RANK_STARTED)
        placed->entry.due_at = 0;
    else
        rota_hasten(&placement->rota, &placed->entry);
}

static void rank_ended(void *state, struct rank_view *rank, void *rank_state)
{
    (void)rank;
    struct placement *placement = state;
    struct placed_rank *placed = rank_state;
    if (placement->has_newcomers)
        introduce_newcomers(placement);
    rota_remove(&placement->rota, &placed->entry);
    probe_state_unmap(placed->file, sizeof *placed->file);
    g_free(placed);
}

static uint64_t tick(void *state, uint64_t now)
{
    struct placement *placement = state;
    return rota_tick(&placement->rota, now);
}

static void *start(const struct probe_node *node)
{
    struct placement *placement = g_new0(struct placement, 1);
    placement->node = node;
    placement->map = cpu_map_create("");
    placement->seats = g_ptr_array_new();
    rota_init(&placement->rota, visit, placement);
    return placement;
}

static void stop(void *state)
{
    struct placement *placement = state;
    rota_clear(&placement->rota);
    g_ptr_array_unref(placement->seats);
    cpu_map_destroy(placement->map);
    g_free(placement);
}

static void pack(const struct probe_node *node, struct rank_view *rank,
                 struct bundle_writer *writer)
{
    struct placement_file file;
    if (!probe_state_read(node, rank, STATE_NAME, &file, sizeof file))
        return;
    file.cpus[sizeof file.cpus - 1] = file.numa_nodes[sizeof file.numa_nodes - 1] = '\0';
    struct placement_record record = {file.cpus, file.numa_nodes, file.figures};
    if (rank->header->exited != 0) {
        record.figures.cpu_ns = MAX(record.figures.cpu_ns, rank->header->cpu_ns);
        record.figures.peak_memory_bytes =
            MAX(record.figures.peak_memory_bytes, rank->header->peak_memory_bytes);
    }
    if (record.figures.threads > 0 && record.figures.limit_source <= LIMIT_SLURM)
        bundle_write(writer, &placement_record_type, &record);
}

const struct probe placement_probe = {
    .name = "placement",
    .start = start,
    .rank_appeared = rank_appeared,
    .rank_changed = rank_changed,
    .rank_ended = rank_ended,
    .tick = tick,
    .stop = stop,
    .pack = pack,
};
