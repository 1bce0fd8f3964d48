#include "sampler/collector/hotspots/sampled_process.h"

#include <errno.h>
#include <glib.h>
#include <math.h>

#include "sampler/collector/hotspots/perf_access.h"
#include "sampler/collector/proc.h"

/* A copy costs the rank time and cache, so it starts small and grows where stacks need it. */
#define FIRST_STACK_BYTES 8192U
#define MAX_STACK_BYTES 61440U
/* A ring takes at most this part of the memory that can still be locked, to leave some for all. */
#define PARTS_OF_LOCKABLE 24
#define MAX_RING_BYTES (2U << 20)
#define NOMINAL_CYCLES_PER_NS 2.5
#define RELOAD_GAP_NS 1000000000ULL
#define RESCAN_GAP_NS 30000000000ULL

struct thread {
    pid_t id;
    struct sample_ring *ring; /* NULL if it could not be sampled */
    uint32_t stack_bytes;
    double hz;
    uint64_t period;
    uint64_t counted, cpu_ns;    /* as of the last sample */
    uint64_t samples, cut_short; /* outside MPI, with this ring */
    bool ended;
};

struct sampled_process {
    struct sampling *sampling;
    pid_t pid;
    struct stack_table *table;
    struct address_space *space;
    GArray *threads;
    uint32_t stack_bytes;  /* for new threads */
    uint64_t rescan_at_ns; /* when to list the threads again */
    uint64_t reload_from_ns;
    bool replaced; /* it has called exec */
};

struct sampled_process *sampled_process_create(struct sampling *sampling, pid_t pid,
                                               struct stack_table *table)
{
    struct sampled_process *process = g_new0(struct sampled_process, 1);
    process->sampling = sampling;
    process->pid = pid;
    process->table = table;
    process->space = address_space_create(sampling->files, pid);
    process->threads = g_array_new(FALSE, FALSE, sizeof(struct thread));
    process->stack_bytes = FIRST_STACK_BYTES;
    stack_table_file(table)->totals.event = sampling->event;
    return process;
}

static struct thread *thread_at(const struct sampled_process *process, guint index)
{
    return &g_array_index(process->threads, struct thread, index);
}

static void close_ring(struct sampled_process *process, struct thread *thread)
{
    if (thread->ring == NULL)
        return;
    process->sampling->open_rings--;
    process->sampling->locked_bytes -= sample_ring_locked_bytes(thread->ring);
    g_clear_pointer(&thread->ring, sample_ring_destroy);
}

void sampled_process_destroy(struct sampled_process *process)
{
    if (process == NULL)
        return;
    for (guint i = 0; i < process->threads->len; i++)
        close_ring(process, thread_at(process, i));
    g_array_unref(process->threads);
    address_space_destroy(process->space);
    g_free(process);
}

/* Each thread's period is a little off, so that no program's rhythm keeps step with it. */
static uint64_t period_for(const struct sampling *sampling, double hz)
{
    double per_ns = sampling->event == SAMPLE_EVENT_CYCLES ? NOMINAL_CYCLES_PER_NS : 1;
    return (uint64_t)(1e9 / hz * per_ns * g_random_double_range(0.97, 1.03));
}

static uint32_t ring_bytes_for(const struct sampled_process *process, double hz)
{
    const struct sampling *sampling = process->sampling;
    double wanted = MIN(MAX(16, hz * 0.15) * process->stack_bytes, MAX_RING_BYTES);
    double left = (double)sampling->lockable_bytes - (double)sampling->locked_bytes;
    double bytes = MAX(MIN(wanted, left / PARTS_OF_LOCKABLE), 4 * process->stack_bytes);
    return 1U << g_bit_storage((gulong)bytes * 3 / 4);
}

/* On failure the thread keeps the ring that it had, and errno says why. */
static bool open_ring(struct sampled_process *process, struct thread *thread, double hz)
{
    struct sampling *sampling = process->sampling;
    const struct ring_settings settings = {
        .event = sampling->event,
        .period = period_for(sampling, hz),
        .stack_bytes = process->stack_bytes,
        .ring_bytes = ring_bytes_for(process, hz),
    };
    struct sample_ring *ring = sample_ring_create(thread->id, &settings);
    if (ring == NULL)
        return false;
    close_ring(process, thread);
    *thread =
        (struct thread){thread->id, ring, settings.stack_bytes, hz, .period = settings.period};
    sampling->open_rings++;
    sampling->locked_bytes += sample_ring_locked_bytes(ring);
    return true;
}

static void add_thread(struct sampled_process *process, pid_t id, double hz)
{
    struct thread thread = {.id = id};
    struct tree_file *file = stack_table_file(process->table);
    if (open_ring(process, &thread, hz)) {
        file->totals.threads++;
        /* It may have started others while nobody was listening. */
        process->rescan_at_ns = 0;
    } else if (errno != ESRCH) {
        struct error why;
        int number = errno;
        perf_access_explain(number, perf_access_paranoid(), &why);
        g_strlcpy(file->problem, why.text, sizeof file->problem);
        file->totals.missed_threads++;
    }
    g_array_append_val(process->threads, thread);
}

static void list_threads(struct sampled_process *process, const struct drain *drain)
{
    process->rescan_at_ns = drain->now_ns + RESCAN_GAP_NS;
    g_autoptr(GArray) listed = proc_threads(process->pid);
    if (listed->len == 0)
        return;
    g_autoptr(GHashTable) unknown = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < listed->len; i++)
        g_hash_table_add(unknown, GINT_TO_POINTER(g_array_index(listed, pid_t, i)));
    for (guint i = 0; i < process->threads->len; i++) {
        struct thread *thread = thread_at(process, i);
        thread->ended = !g_hash_table_remove(unknown, GINT_TO_POINTER(thread->id));
    }
    /* The main thread comes first, in case there are not rings enough for all. */
    if (g_hash_table_remove(unknown, GINT_TO_POINTER(process->pid))) {
        add_thread(process, process->pid, drain->hz);
        address_space_reload(process->space);
    }
    GHashTableIter ids;
    g_hash_table_iter_init(&ids, unknown);
    for (gpointer id; g_hash_table_iter_next(&ids, &id, NULL);)
        add_thread(process, GPOINTER_TO_INT(id), drain->hz);
}

static void take_sample(struct sampled_process *process, struct thread *thread,
                        const struct ring_record *record, const struct drain *drain)
{
    struct sample_totals *totals = &stack_table_file(process->table)->totals;
    totals->counted += record->sample.counted - thread->counted;
    totals->cpu_ns += record->sample.cpu_ns - thread->cpu_ns;
    thread->counted = record->sample.counted;
    thread->cpu_ns = record->sample.cpu_ns;
    if (record->sample.monotonic_ns < drain->from_ns ||
        record->sample.monotonic_ns > drain->until_ns)
        return;

    struct sampled_stack stack;
    unwind_stack(process->space, &record->sample.snapshot, &stack);
    if (stack.end == STACK_UNKNOWN_CODE && drain->now_ns >= process->reload_from_ns) {
        /* Another thread may have loaded it. If not, the stack is garbled, and may be so often. */
        address_space_reload(process->space);
        unwind_stack(process->space, &record->sample.snapshot, &stack);
        if (stack.end == STACK_UNKNOWN_CODE)
            process->reload_from_ns = drain->now_ns + RELOAD_GAP_NS;
    }
    thread->samples += stack.end != STACK_IN_MPI;
    thread->cut_short += stack.end == STACK_COPY_ENDED;
    stack_table_add(process->table, &stack, thread->period);
}

static void read_ring(struct sampled_process *process, struct thread *thread, struct drain *drain)
{
    unsigned samples = 0, capacity = sample_ring_capacity(thread->ring);
    struct ring_record record;
    while (!process->replaced && sample_ring_next(thread->ring, &record)) {
        switch (record.kind) {
        case RING_SAMPLE:
            samples++;
            take_sample(process, thread, &record, drain);
            break;
        case RING_MAPPED:
            address_space_map(process->space, &record.mapped);
            break;
        case RING_THREAD_STARTED:
            process->rescan_at_ns = 0;
            break;
        case RING_THREAD_ENDED:
            thread->ended = true;
            break;
        case RING_EXEC:
            process->replaced = true;
            break;
        case RING_LOST:
            stack_table_file(process->table)->totals.lost_samples += record.lost;
            address_space_reload(process->space);
            process->rescan_at_ns = 0;
            break;
        }
    }
    drain->crowded |= 4 * samples > 3 * capacity;
}

static void adjust(struct sampled_process *process, struct thread *thread, struct drain *drain)
{
    bool copies_are_short = thread->cut_short >= 2 && thread->cut_short * 200 > thread->samples;
    if (copies_are_short && thread->stack_bytes < MAX_STACK_BYTES) {
        uint32_t before = process->stack_bytes;
        process->stack_bytes = MAX(before, MIN(4 * thread->stack_bytes, MAX_STACK_BYTES));
        if (!open_ring(process, thread, drain->hz)) {
            process->stack_bytes = before;
            thread->cut_short = 0;
        }
    }
    /* The ring is empty now, so all that follows has the new period as its weight. */
    if (fabs(drain->hz - thread->hz) > 0.15 * thread->hz) {
        uint64_t period = period_for(process->sampling, drain->hz);
        if (sample_ring_set_period(thread->ring, period) == 0) {
            thread->period = period;
            thread->hz = drain->hz;
        }
    }
    uint64_t third_full_ns = sample_ring_capacity(thread->ring) * 1e9 / 3 / thread->hz;
    drain->next_visit_in_ns = MIN(drain->next_visit_in_ns, third_full_ns);
}

static void visit_threads(struct sampled_process *process, struct drain *drain)
{
    for (guint i = 0; i < process->threads->len;) {
        struct thread *thread = thread_at(process, i);
        if (thread->ring != NULL)
            read_ring(process, thread, drain);
        if (thread->ended || process->replaced) {
            close_ring(process, thread);
            g_array_remove_index_fast(process->threads, i);
            continue;
        }
        if (thread->ring != NULL && drain->hz > 0)
            adjust(process, thread, drain);
        i++;
    }
}

void sampled_process_prefetch(const struct sampled_process *process)
{
    for (guint i = 0; i < process->threads->len; i++) {
        if (thread_at(process, i)->ring != NULL)
            sample_ring_prefetch(thread_at(process, i)->ring);
    }
}

void sampled_process_drain(struct sampled_process *process, struct drain *drain)
{
    visit_threads(process, drain);
    if (drain->hz > 0 && !process->replaced && drain->now_ns >= process->rescan_at_ns) {
        list_threads(process, drain);
        visit_threads(process, drain);
    }
}
