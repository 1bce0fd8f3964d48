/* Looks now and then at where every rank may run, at its threads and at its memory. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <hwloc/glibc-sched.h>

#include "sampler/collector/counters/allocation.h"
#include "sampler/collector/counters/proc.h"
#include "sampler/collector/counters/rota.h"
#include "sampler/collector/counters/seating.h"
#include "sampler/collector/probe.h"

#define STATE_NAME "placement"
#define CPU_LIMIT 8192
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
    GPtrArray *seats; /* of the ranks that have been visited and compete for cores */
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

static bool is_busy(pid_t pid, pid_t thread, uint64_t age_ns)
{
    struct proc_text text;
    proc_read(&text, "/proc/%d/task/%d/schedstat", pid, thread);
    char *rest;
    uint64_t ran = strtoull(text.text, &rest, 10), waited = strtoull(rest, NULL, 10);
    return ran >= BUSY_RUN_NS && ran + waited >= age_ns / BUSY_SHARE_DIVISOR;
}

static void add_affinity(hwloc_topology_t topology, pid_t thread, hwloc_bitmap_t cpus)
{
    cpu_set_t mask[CPU_LIMIT / CPU_SETSIZE];
    size_t size =
        MIN(CPU_ALLOC_SIZE(hwloc_bitmap_last(hwloc_topology_get_complete_cpuset(topology)) + 1),
            sizeof mask);
    if (sched_getaffinity(thread, sizeof mask, mask) < 0)
        return;
    hwloc_bitmap_t own = hwloc_bitmap_alloc();
    hwloc_cpuset_from_glibc_sched_affinity(topology, own, mask, size);
    hwloc_bitmap_or(cpus, cpus, own);
    hwloc_bitmap_free(own);
}

/* The MPI library's helper threads keep the launcher's binding, so only busy threads count. */
static unsigned look_at_threads(hwloc_topology_t topology, pid_t pid, const GArray *threads,
                                uint64_t age_ns, hwloc_bitmap_t cpus)
{
    unsigned busy = 0;
    for (unsigned i = 0; i < threads->len && threads->len > 1; i++) {
        pid_t thread = g_array_index(threads, pid_t, i);
        if (is_busy(pid, thread, age_ns)) {
            busy++;
            add_affinity(topology, thread, cpus);
        }
    }
    if (busy == 0)
        add_affinity(topology, pid, cpus);
    return MAX(busy, 1);
}

static void note_binding(hwloc_topology_t topology, struct placed_rank *placed,
                         hwloc_const_bitmap_t cpus)
{
    struct placement_file *file = placed->file;
    hwloc_bitmap_t nodes = hwloc_bitmap_alloc();
    seating_find_cores(topology, cpus, placed->seat.cores);
    seating_find_numa_nodes(topology, cpus, nodes);
    file->figures.cores = hwloc_bitmap_weight(placed->seat.cores);
    file->figures.numa_nodes = hwloc_bitmap_weight(nodes);
    file->figures.busy_threads = placed->seat.busy_threads;
    hwloc_bitmap_list_snprintf(file->cpus, sizeof file->cpus, cpus);
    hwloc_bitmap_list_snprintf(file->numa_nodes, sizeof file->numa_nodes, nodes);
    hwloc_bitmap_free(nodes);
}

/* File pages can be dropped, and the ranks map one another's shared memory: it counts once. */
static void note_memory(const struct placement *placement, struct placed_rank *placed,
                        const struct proc_text *status)
{
    struct placement_figures *figures = &placed->file->figures;
    placed->private_bytes = proc_field(status, "RssAnon") << 10;
    placed->shared_bytes = proc_field(status, "RssShmem") << 10;
    figures->peak_memory_bytes = MAX(figures->peak_memory_bytes, proc_field(status, "VmHWM") << 10);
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

static bool open_file(struct placement *placement, hwloc_topology_t topology,
                      struct placed_rank *placed)
{
    const struct rank_view *rank = placed->entry.rank;
    if (proc_shows_rank(rank->header))
        placed->file =
            probe_state_map(placement->node, rank, STATE_NAME, sizeof *placed->file, true);
    if (placed->file == NULL)
        return false;
    if (!placement->has_allocation || placement->allocation_world != rank->header->world_key)
        placement->allocation = allocation_find("", rank->header->pid);
    placement->has_allocation = true;
    placement->allocation_world = rank->header->world_key;

    struct placement_figures *figures = &placed->file->figures;
    seating_count_cores(topology, placement->allocation.cpus, figures);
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

static void note_seat(struct placement *placement, hwloc_topology_t topology,
                      struct placed_rank *placed, const GArray *threads, uint64_t age_ns)
{
    const struct rank_header *header = placed->entry.rank->header;
    struct placement_figures *figures = &placed->file->figures;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    unsigned busy = look_at_threads(topology, header->pid, threads, age_ns, cpus);
    if (!hwloc_bitmap_iszero(cpus)) {
        /* MPI_Init may bind the rank, and what came before it says nothing of the run. */
        if (placed->state == RANK_STARTED && header->state != RANK_STARTED && figures->threads > 0)
            figures->covered_cores = figures->node_threads = 0;
        placed->state = header->state;
        placed->seat.busy_threads = busy;
        note_binding(topology, placed, cpus);
        judge_seat(placement, placed);
        figures->age_ns = age_ns;
        figures->threads = MAX(figures->threads, threads->len);
    }
    hwloc_bitmap_free(cpus);
}

static void visit(void *context, struct rota_entry *entry)
{
    struct placement *placement = context;
    struct placed_rank *placed = (struct placed_rank *)entry;
    const struct rank_header *header = entry->rank->header;
    hwloc_topology_t topology = topology_of_node();
    struct proc_text status;
    if (topology == NULL || (placed->file == NULL && !open_file(placement, topology, placed)) ||
        !proc_read(&status, "/proc/%d/status", header->pid) || proc_field(&status, "VmHWM") == 0)
        return;
    struct placement_figures *figures = &placed->file->figures;
    uint64_t cpu_ns = proc_cpu_ns(header->pid);
    figures->cpu_ns = MAX(figures->cpu_ns, cpu_ns);
    note_memory(placement, placed, &status);

    /* In MPI_Finalize threads end and ranks leave: keep the picture from before it. */
    if (header->state >= RANK_FINALIZING && placed->state != RANK_STARTED)
        return;
    g_autoptr(GArray) threads = proc_threads(header->pid);
    note_seat(placement, topology, placed, threads,
              clock_monotonic_ns() - header->started.monotonic_ns);
}

static void *rank_appeared(void *state, struct rank_view *rank)
{
    struct placement *placement = state;
    struct placed_rank *placed = g_new0(struct placed_rank, 1);
    placed->seat.cores = hwloc_bitmap_alloc();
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
    rota_remove(&placement->rota, &placed->entry);
    if (placed->file != NULL)
        munmap(placed->file, sizeof *placed->file);
    hwloc_bitmap_free(placed->seat.cores);
    g_free(placed);
}

static uint64_t tick(void *state, uint64_t now)
{
    struct placement *placement = state;
    return rota_tick(&placement->rota, now);
}

static void *start(const struct probe_node *node)
{
    /* Now, while the collector has no other thread that could read the environment. */
    topology_of_node();
    struct placement *placement = g_new0(struct placement, 1);
    placement->node = node;
    placement->seats = g_ptr_array_new();
    rota_init(&placement->rota, visit, placement);
    return placement;
}

static void stop(void *state)
{
    struct placement *placement = state;
    rota_clear(&placement->rota);
    g_ptr_array_unref(placement->seats);
    g_free(placement);
}

static void pack(const struct probe_node *node, struct rank_view *rank,
                 struct bundle_writer *writer)
{
    struct placement_file *file = probe_state_map(node, rank, STATE_NAME, sizeof *file, false);
    if (file == NULL)
        return;
    g_autofree char *cpus = g_strndup(file->cpus, sizeof file->cpus);
    g_autofree char *numa_nodes = g_strndup(file->numa_nodes, sizeof file->numa_nodes);
    struct placement_record record = {cpus, numa_nodes, file->figures};
    if (rank->header->exited != 0) {
        record.figures.cpu_ns = MAX(record.figures.cpu_ns, rank->header->cpu_ns);
        record.figures.peak_memory_bytes =
            MAX(record.figures.peak_memory_bytes, rank->header->peak_memory_bytes);
    }
    if (record.figures.threads > 0 && record.figures.limit_source <= LIMIT_SLURM)
        bundle_write(writer, &placement_record_type, &record);
    munmap(file, sizeof *file);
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
