/* The trace probe. A thread of its own drains the rings, so a slow store delays no look. */
#include <glib.h>

#include "common/environment.h"
#include "common/log.h"
#include "sampler/collector/trace/drain.h"

#define SHORTEST_PAUSE_US 500
#define LONGEST_PAUSE_US 10000
#define PAUSE_AFTER_FAILURE_US 1000000
/* A quiet rank's events reach the store this often, in case the node is lost. */
#define FLUSH_INTERVAL_US (60 * G_USEC_PER_SEC)

struct traced_rank {
    struct rank_view *view; /* the thread's own: a view is not shared between threads */
    struct drained_rank *drained;
    int ended;
};

struct tracer {
    const struct probe_node *node;
    GThread *thread;
    GAsyncQueue *arrivals; /* of struct traced_rank; the tracer itself means "stop" */
    GPtrArray *ranks;      /* the thread's alone, like all below */
    struct drain *drain;
    bool failing;
};

static void traced_rank_free(void *data)
{
    struct traced_rank *rank = data;
    drained_rank_close(rank->drained);
    rank_view_close(rank->view);
    g_free(rank);
}

/* Returns the largest share of a ring that was in use, or -1. */
static double drain_all(struct tracer *tracer, bool flush)
{
    double fullest = 0;
    struct error error;
    for (guint i = tracer->ranks->len; i-- > 0;) {
        struct traced_rank *rank = tracer->ranks->pdata[i];
        if (g_atomic_int_get(&rank->ended)) {
            g_ptr_array_remove_index_fast(tracer->ranks, i);
            continue;
        }
        double used = drain_running(tracer->drain, rank->drained, flush, &error);
        if (used < 0) {
            if (!tracer->failing)
                log_warning("the trace will have a gap: %s", error.text);
            tracer->failing = true;
            return -1;
        }
        fullest = MAX(fullest, used);
    }
    return fullest;
}

/* Aims to find no ring more than half full. */
static guint64 next_pause(guint64 pause, double fullest)
{
    if (fullest < 0)
        return PAUSE_AFTER_FAILURE_US;
    pause = fullest > 0.5 ? pause / 8 : fullest > 0.3 ? pause / 2 : pause + pause / 8;
    return CLAMP(pause, SHORTEST_PAUSE_US, LONGEST_PAUSE_US);
}

static void *keep_draining(void *data)
{
    struct tracer *tracer = data;
    guint64 pause = LONGEST_PAUSE_US;
    gint64 flushed = g_get_monotonic_time();
    for (;;) {
        void *arrival = g_async_queue_timeout_pop(tracer->arrivals, pause);
        if (arrival == tracer)
            return NULL;
        if (arrival != NULL)
            g_ptr_array_add(tracer->ranks, arrival);
        bool flush = g_get_monotonic_time() - flushed > FLUSH_INTERVAL_US;
        if (flush)
            flushed = g_get_monotonic_time();
        pause = next_pause(pause, drain_all(tracer, flush));
    }
}

static void *start(const struct probe_node *node)
{
    struct tracer *tracer = g_new0(struct tracer, 1);
    tracer->node = node;
    tracer->arrivals = g_async_queue_new();
    tracer->ranks = g_ptr_array_new_with_free_func(traced_rank_free);
    return tracer;
}

static bool start_thread(struct tracer *tracer)
{
    if (tracer->drain == NULL)
        tracer->drain = drain_create(tracer->node);
    if (tracer->thread == NULL)
        tracer->thread = g_thread_try_new("trace", keep_draining, tracer, NULL);
    return tracer->thread != NULL;
}

/* Whether a rank is sampled is settled only later, so all ranks of a tracing plan are taken on. */
static void *rank_appeared(void *state, struct rank_view *view)
{
    struct tracer *tracer = state;
    if (!view->plan.trace || !start_thread(tracer))
        return NULL;
    struct error error;
    g_autofree char *path = g_strconcat(tracer->node->folder, "/" RANK_FILE_PREFIX, view->id, NULL);
    struct rank_view *own_view = rank_view_open(path, &error);
    if (own_view == NULL) {
        log_warning("the trace will have a gap: %s", error.text);
        return NULL;
    }
    struct traced_rank *rank = g_new0(struct traced_rank, 1);
    rank->view = own_view;
    rank->drained = drained_rank_open(tracer->node, own_view);
    g_atomic_int_set(&rank->ended, false); /* TSan sees this hand-over, but not GLib's lock */
    g_async_queue_push(tracer->arrivals, rank);
    return rank;
}

static void rank_ended(void *state G_GNUC_UNUSED, struct rank_view *view G_GNUC_UNUSED,
                       void *rank_state)
{
    struct traced_rank *rank = rank_state;
    if (rank != NULL)
        g_atomic_int_set(&rank->ended, true);
}

static void stop(void *state)
{
    struct tracer *tracer = state;
    if (tracer->thread != NULL) {
        g_async_queue_push(tracer->arrivals, tracer);
        g_thread_join(tracer->thread);
    }
    g_ptr_array_unref(tracer->ranks);
    g_async_queue_unref(tracer->arrivals);
    drain_destroy(tracer->drain);
    g_free(tracer);
}

static int ship(const struct probe_node *node, struct rank_view *rank, struct error *error)
{
    if (!rank->plan.trace || !(rank->header->flags & RANK_SAMPLED))
        return 0;
    struct drain *drain = drain_create(node);
    struct drained_rank *drained = drained_rank_open(node, rank);
    int result = drain_ended(drain, drained, error);
    drained_rank_close(drained);
    drain_destroy(drain);
    return result;
}

const struct probe trace_probe = {
    .name = "trace",
    .start = start,
    .rank_appeared = rank_appeared,
    .rank_ended = rank_ended,
    .stop = stop,
    .ship = ship,
};
