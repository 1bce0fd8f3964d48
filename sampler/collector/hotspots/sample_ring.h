/* One thread's sampling event and the ring that the kernel fills. The thread gets no signal, no
 * descriptor and no mapping from it. */
#ifndef MPIPROF_SAMPLE_RING_H
#define MPIPROF_SAMPLE_RING_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "sampler/collector/hotspots/registers.h"

/* Stored in bundles: add to the end. Only time in user mode is sampled. */
enum sample_event {
    SAMPLE_EVENT_TASK_CLOCK, /* counts nanoseconds */
    SAMPLE_EVENT_CYCLES,
};

struct ring_settings {
    enum sample_event event;
    uint64_t period;      /* counts of the event between samples */
    uint32_t stack_bytes; /* a multiple of 8, below 64 KiB */
    uint32_t ring_bytes;  /* a power of two; less is taken if no more can be locked */
};

/* Executable memory, as /proc/PID/maps describes it. */
struct code_mapping {
    uint64_t start, end, file_offset, inode;
    const char *path;
};

enum ring_record_kind {
    RING_SAMPLE,
    RING_MAPPED,
    RING_THREAD_STARTED,
    RING_THREAD_ENDED, /* the ring's own thread */
    RING_EXEC,         /* what follows belongs to another program */
    RING_LOST,
};

struct ring_record {
    enum ring_record_kind kind;
    struct {
        struct thread_snapshot snapshot;
        uint64_t monotonic_ns;
        uint64_t counted, cpu_ns; /* the event's count and the thread's CPU time so far */
    } sample;
    struct code_mapping mapped;
    uint64_t lost; /* records of any kind that found the ring full */
};

/* Whether this process can sample itself with the event. If not, errno says why. */
bool sample_event_works(enum sample_event event);

/* Starts to sample. Returns NULL with errno, which is ENOMEM if no ring could be locked. */
struct sample_ring *sample_ring_create(pid_t thread, const struct ring_settings *settings);
void sample_ring_destroy(struct sample_ring *ring);

/* Starts to fetch what tells whether the ring is empty. */
void sample_ring_prefetch(const struct sample_ring *ring);

/* Returns false if the ring is empty. `record` points into memory that is valid until the next
 * call for any ring. */
bool sample_ring_next(struct sample_ring *ring, struct ring_record *record);

/* Starts a new interval of this length. Returns -1 with errno on failure. */
int sample_ring_set_period(struct sample_ring *ring, uint64_t period);

uint64_t sample_ring_locked_bytes(const struct sample_ring *ring);

/* How many samples the ring holds. */
unsigned sample_ring_capacity(const struct sample_ring *ring);

#endif
