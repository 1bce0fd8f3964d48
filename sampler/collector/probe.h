/* A probe is a part of the collector that measures something besides MPI calls. It defines
 * `const struct probe NAME_probe` and adds NAME to `probes` in its module.am.
 *
 * The collector can be killed at any instant, and packing always happens in another process. So
 * all that a probe wants packed must be in its state files, best as a mapping that is updated in
 * place. Scratch may be full, and a state file cut or damaged. */
#ifndef MPIPROF_PROBE_H
#define MPIPROF_PROBE_H

#include "common/bundle.h"
#include "sampler/collector/cpu_set.h"
#include "sampler/collector/rank_view.h"

struct probe_node {
    const char *name;    /* the host */
    const char *folder;  /* the node folder */
    const char *results; /* the job's results folder; it may be full, missing or stalled */

    /* Kept up to date while watching; 0 when packing. */
    unsigned ranks, sampled_ranks; /* alive now */
    double cpu_allowed;            /* the share of one core that all probes together may use: the
                                    * collector does not hold ticks back */
    const struct cpu_set *cpus;    /* that the job's cpuset allows */
};

/* Any function may be NULL. All of one process are called from one thread, which also takes the
 * looks: keep a call to a few milliseconds, and write to `results` from a thread of your own. */
struct probe {
    const char *name;

    /* Returns the `state` of the calls below. `node` lasts until stop(). */
    void *(*start)(const struct probe_node *node);

    /* A live rank was found, in any rank_state. Returns the `rank_state` of the calls below. Its
     * state files exist already if an earlier collector was killed. `rank` lasts to rank_ended().
     */
    void *(*rank_appeared)(void *state, struct rank_view *rank);

    /* header->state or header->flags (RANK_SAMPLED!) changed, up to one look ago. */
    void (*rank_changed)(void *state, struct rank_view *rank, void *rank_state);

    /* The process is gone. Bring its state files up to date and free `rank_state`. */
    void (*rank_ended)(void *state, struct rank_view *rank, void *rank_state);

    /* Periodic work. Returns the nanoseconds until the next tick; one also follows each
     * rank_appeared() and rank_changed(). Ticks of 50 ms or more share the wake-up of a look. */
    uint64_t (*tick)(void *state, uint64_t monotonic_ns);

    /* After the last rank has ended. */
    void (*stop)(void *state);

    /* Adds the records of an ended rank, after its core records. It is called for every rank, also
     * one that no collector saw, and again if a packer was killed: change nothing in scratch. */
    void (*pack)(const struct probe_node *node, struct rank_view *rank,
                 struct bundle_writer *writer);

    /* For a probe with a file of its own in the results folder: moves there what is left of an
     * ended rank, before pack(). Must be idempotent. On failure the rank stays in scratch. */
    int (*ship)(const struct probe_node *node, struct rank_view *rank, struct error *error);
};

/* The path of a rank's state file, FOLDER/NAME.ID; g_free() it. `name` has no dot. The collector
 * removes such files once the rank is in the store, and all others with the node folder. */
char *probe_state_path(const struct probe_node *node, const struct rank_view *rank,
                       const char *name);

/* Maps that file, shared and writable. With `create`, an absent file is made of zeros,
 * and its space is reserved, so that a full scratch fails here and raises no SIGBUS later.
 * Returns NULL with errno if it is absent or has another size. */
void *probe_state_map(const struct probe_node *node, const struct rank_view *rank, const char *name,
                      size_t size, bool create);

/* Accepts NULL. */
void probe_state_unmap(void *state, size_t size);

/* Copies that file into `copy`, for pack(). Returns false where probe_state_map() fails. */
bool probe_state_read(const struct probe_node *node, const struct rank_view *rank, const char *name,
                      void *copy, size_t size);

#endif
