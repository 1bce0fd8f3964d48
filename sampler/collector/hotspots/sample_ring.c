#include "sampler/collector/hotspots/sample_ring.h"

#include <errno.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct sample_ring {
    int descriptor;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t data_bytes;
    uint64_t position; /* the end of the record that was handed out last */
    uint32_t sample_bytes;
};

/* The kernel's records, for the attributes that open_event() asks for. */
struct sample_record {
    struct perf_event_header header;
    uint64_t time, value, time_enabled;
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_bytes;
    uint8_t stack[]; /* followed by the number of bytes that could be copied */
};

struct mmap2_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, file_offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, lost;
};

static int open_event(pid_t thread, const struct ring_settings *settings)
{
    bool cycles = settings->event == SAMPLE_EVENT_CYCLES;
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
        .config = cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = settings->period,
        .sample_type =
            PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .sample_regs_user = PERF_REGISTER_MASK,
        .sample_stack_user = settings->stack_bytes,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* Nobody waits on the descriptor, and each wake-up would interrupt the rank. */
        .watermark = 1,
        .wakeup_watermark = UINT32_MAX,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool sample_event_works(enum sample_event event)
{
    const struct ring_settings settings = {.event = event, .period = 1000000000};
    int descriptor = open_event(0, &settings);
    return descriptor >= 0 && close(descriptor) == 0;
}

static int map_ring(struct sample_ring *ring, uint64_t wanted_bytes)
{
    uint64_t page = getpagesize();
    for (uint64_t bytes = MAX(wanted_bytes, page); bytes >= page && bytes > 2 * ring->sample_bytes;
         bytes /= 2) {
        void *memory =
            mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
        if (memory == MAP_FAILED)
            continue;
        ring->control = memory;
        ring->data = (const uint8_t *)memory + page;
        ring->data_bytes = bytes;
        return 0;
    }
    return -1;
}

struct sample_ring *sample_ring_create(pid_t thread, const struct ring_settings *settings)
{
    int descriptor = open_event(thread, settings);
    if (descriptor < 0)
        return NULL;
    struct sample_ring *ring = g_new0(struct sample_ring, 1);
    ring->descriptor = descriptor;
    ring->sample_bytes = sizeof(struct sample_record) + settings->stack_bytes + sizeof(uint64_t);
    if (map_ring(ring, settings->ring_bytes) != 0) {
        sample_ring_destroy(ring);
        errno = ENOMEM;
        return NULL;
    }
    return ring;
}

void sample_ring_destroy(struct sample_ring *ring)
{
    if (ring == NULL)
        return;
    if (ring->control != NULL)
        munmap(ring->control, sample_ring_locked_bytes(ring));
    close(ring->descriptor);
    g_free(ring);
}

static bool read_sample(const struct sample_record *from, struct ring_record *record)
{
    static const uint8_t order[REGISTER_COUNT] = {PERF_REGISTER_ORDER};
    if (from->abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    struct thread_snapshot *snapshot = &record->sample.snapshot;
    for (int i = 0; i < REGISTER_COUNT; i++)
        snapshot->registers[order[i]] = from->registers[i];
    snapshot->stack = from->stack;
    snapshot->stack_bytes = 0;
    if (from->stack_bytes != 0)
        memcpy(&snapshot->stack_bytes, from->stack + from->stack_bytes, sizeof(uint64_t));
    record->sample.monotonic_ns = from->time;
    record->sample.counted = from->value;
    record->sample.cpu_ns = from->time_enabled;
    return true;
}

/* Returns false for a record of no interest. */
static bool read_record(const struct perf_event_header *header, struct ring_record *record)
{
    const struct mmap2_record *mapped = (const void *)header;
    const struct task_record *task = (const void *)header;
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        record->kind = RING_SAMPLE;
        return read_sample((const void *)header, record);
    case PERF_RECORD_MMAP2:
        record->kind = RING_MAPPED;
        record->mapped = (struct code_mapping){mapped->start, mapped->start + mapped->length,
                                               mapped->file_offset, mapped->inode, mapped->path};
        return true;
    case PERF_RECORD_FORK:
        record->kind = RING_THREAD_STARTED;
        return task->pid == task->parent_pid;
    case PERF_RECORD_EXIT:
        record->kind = RING_THREAD_ENDED;
        return true;
    case PERF_RECORD_COMM:
        record->kind = RING_EXEC;
        return (header->misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
    case PERF_RECORD_LOST:
        record->kind = RING_LOST;
        record->lost = ((const struct lost_record *)header)->lost;
        return true;
    default:
        return false;
    }
}

/* A record is read in place, so that of a stack copy only the words that unwinding needs are
 * fetched. One that wraps around the ring's end is joined first. */
static const struct perf_event_header *record_at(const struct sample_ring *ring, uint64_t position)
{
    static _Alignas(8) uint8_t joined[UINT16_MAX + 1];
    uint64_t offset = position & (ring->data_bytes - 1), room = ring->data_bytes - offset;
    const struct perf_event_header *header = (const void *)(ring->data + offset);
    if (header->size <= room)
        return header;
    memcpy(joined, header, room);
    memcpy(joined + room, ring->data, header->size - room);
    return (const void *)joined;
}

void sample_ring_prefetch(const struct sample_ring *ring)
{
    __builtin_prefetch(&ring->control->data_head);
}

bool sample_ring_next(struct sample_ring *ring, struct ring_record *record)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (;;) {
        if (ring->control->data_tail != ring->position)
            __atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
        if (ring->position == head)
            return false;
        const struct perf_event_header *header = record_at(ring, ring->position);
        ring->position += header->size;
        if (read_record(header, record))
            return true;
    }
}

int sample_ring_set_period(struct sample_ring *ring, uint64_t period)
{
    return ioctl(ring->descriptor, PERF_EVENT_IOC_PERIOD, &period);
}

uint64_t sample_ring_locked_bytes(const struct sample_ring *ring)
{
    return getpagesize() + ring->data_bytes;
}

unsigned sample_ring_capacity(const struct sample_ring *ring)
{
    return ring->data_bytes / ring->sample_bytes;
}
