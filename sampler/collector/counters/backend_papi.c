/* Counts through PAPI, with one event set for each thread that exists at the start. */
#include <inttypes.h>
#include <papi.h>

#include "sampler/collector/counters/backend.h"

struct papi_counting {
    unsigned length;
    unsigned indices[EVENT_LIMIT]; /* of the events, in the order of PAPI's values */
    GArray *event_sets;            /* int */
};

/* PAPI's perf_event component, which is disabled on a processor that PAPI does not know. */
static int find_component(struct error *error)
{
    if (!PAPI_is_initialized() && PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return error_set(error, "PAPI does not start");
    int component = PAPI_get_component_index("perf_event");
    const PAPI_component_info_t *info = component >= 0 ? PAPI_get_component_info(component) : NULL;
    if (info == NULL || info->disabled)
        return error_set(error, "PAPI cannot count here: %s",
                         info != NULL ? info->disabled_reason : "it lacks perf_event");
    return component;
}

static int check(int status, const char *what, struct error *error)
{
    return status == PAPI_OK ? 0
                             : error_set(error, "PAPI refuses %s: %s", what, PAPI_strerror(status));
}

/* Unless it multiplexes, PAPI pins its events, which would shut out the job's own. */
static int configure(int event_set, int component, pid_t thread, struct error *error)
{
    PAPI_option_t option = {.inherit = {.eventset = event_set, .inherit = PAPI_INHERIT_ALL}};
    if (check(PAPI_assign_eventset_component(event_set, component), "perf_event", error) < 0 ||
        check(PAPI_set_multiplex(event_set), "to multiplex", error) < 0 ||
        check(PAPI_set_opt(PAPI_INHERIT, &option), "to follow new threads", error) < 0)
        return -1;
    return check(PAPI_attach(event_set, thread), "to attach", error);
}

static int start_thread(struct papi_counting *counting, const struct event_set *set, int component,
                        pid_t thread, struct error *error)
{
    int event_set = PAPI_NULL;
    if (check(PAPI_create_eventset(&event_set), "an event set", error) < 0)
        return -1;
    g_array_append_val(counting->event_sets, event_set);
    if (configure(event_set, component, thread, error) < 0)
        return -1;
    for (unsigned i = 0; i < counting->length; i++) {
        const struct counter_event *event = &set->events[counting->indices[i]];
        g_autofree char *code = g_strdup_printf("perf_raw::r%04" PRIx64, event->codes[0]);
        const char *name = event->raw ? code : event->name;
        if (check(PAPI_add_named_event(event_set, name), name, error) < 0)
            return -1;
    }
    return check(PAPI_start(event_set), "to start", error);
}

static void papi_close(void *state)
{
    struct papi_counting *counting = state;
    for (unsigned i = 0; i < counting->event_sets->len; i++) {
        int *event_set = &g_array_index(counting->event_sets, int, i);
        PAPI_stop(*event_set, NULL);
        PAPI_cleanup_eventset(*event_set);
        PAPI_detach(*event_set);
        PAPI_destroy_eventset(event_set);
    }
    g_array_unref(counting->event_sets);
    g_free(counting);
}

static void *papi_open(const struct event_set *set, uint64_t events, struct counted_process process,
                       struct error *error)
{
    int component = find_component(error);
    if (component < 0)
        return NULL;
    struct papi_counting *counting = g_new0(struct papi_counting, 1);
    counting->event_sets = g_array_new(FALSE, FALSE, sizeof(int));
    for (unsigned i = 0; i < set->event_count; i++) {
        if (has_event(events, i))
            counting->indices[counting->length++] = i;
    }
    for (unsigned i = 0; i < process.threads->len; i++) {
        pid_t thread = g_array_index(process.threads, pid_t, i);
        if (start_thread(counting, set, component, thread, error) < 0) {
            papi_close(counting);
            return NULL;
        }
    }
    return counting;
}

static void papi_read(void *state, struct reading readings[EVENT_LIMIT])
{
    const struct papi_counting *counting = state;
    double totals[EVENT_LIMIT] = {0}, sum = 0;
    bool failed = false;
    for (unsigned i = 0; i < counting->event_sets->len && !failed; i++) {
        long long values[EVENT_LIMIT];
        failed = PAPI_read(g_array_index(counting->event_sets, int, i), values) != PAPI_OK;
        for (unsigned k = 0; k < counting->length && !failed; k++) {
            totals[k] += (double)values[k];
            sum += (double)values[k];
        }
    }
    /* PAPI gives 0 for an event that never got a counter. */
    for (unsigned k = 0; k < counting->length; k++)
        readings[counting->indices[k]] = (struct reading){
            .value = totals[k], .enabled_ns = 1, .running_ns = !failed && sum > 0, .scaled = true};
}

const struct backend papi_backend = {papi_open, papi_read, papi_close};
