/* Counts through PAPI, with one event set for each thread that exists at the start. */
#include "config.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <papi.h>

#include "sampler/collector/counters/backend.h"

struct papi_counting {
    unsigned length;
    unsigned indices[EVENT_LIMIT]; /* of the events, in the order of PAPI's values */
    GArray *event_sets;            /* int */
};

#define PAPI_FUNCTIONS(X)                                                                          \
    X(add_named_event)                                                                             \
    X(assign_eventset_component)                                                                   \
    X(attach)                                                                                      \
    X(cleanup_eventset)                                                                            \
    X(create_eventset)                                                                             \
    X(destroy_eventset)                                                                            \
    X(detach)                                                                                      \
    X(get_component_index)                                                                         \
    X(get_component_info)                                                                          \
    X(is_initialized)                                                                              \
    X(library_init)                                                                                \
    X(read)                                                                                        \
    X(set_multiplex)                                                                               \
    X(set_opt)                                                                                     \
    X(start)                                                                                       \
    X(stop)                                                                                        \
    X(strerror)

/* Loaded on first use: linking PAPI would slow the start of every collector and command. */
static struct {
    bool is_loaded;
#define DECLARE(name) __typeof__(PAPI_##name) *(name);
    PAPI_FUNCTIONS(DECLARE)
} papi;

static int load_papi(struct error *error)
{
    if (papi.is_loaded)
        return 0;
    void *library = dlopen(PAPI_SONAME, RTLD_LAZY);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (papi.name = dlsym(library, "PAPI_" #name)) != NULL;
    PAPI_FUNCTIONS(FIND)
    papi.is_loaded = is_whole;
    return is_whole ? 0 : error_set(error, "PAPI does not load: %s", dlerror());
}

/* PAPI's perf_event component, which is disabled on a processor that PAPI does not know. */
static int find_component(struct error *error)
{
    if (!papi.is_initialized() && papi.library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return error_set(error, "PAPI does not start");
    int component = papi.get_component_index("perf_event");
    const PAPI_component_info_t *info = component >= 0 ? papi.get_component_info(component) : NULL;
    if (info == NULL || info->disabled)
        return error_set(error, "PAPI cannot count here: %s",
                         info != NULL ? info->disabled_reason : "it lacks perf_event");
    return component;
}

static int check(int status, const char *what, struct error *error)
{
    return status == PAPI_OK ? 0
                             : error_set(error, "PAPI refuses %s: %s", what, papi.strerror(status));
}

/* Unless it multiplexes, PAPI pins its events, which would shut out the job's own. */
static int configure(int event_set, int component, pid_t thread, struct error *error)
{
    PAPI_option_t option = {.inherit = {.eventset = event_set, .inherit = PAPI_INHERIT_ALL}};
    if (check(papi.assign_eventset_component(event_set, component), "perf_event", error) < 0 ||
        check(papi.set_multiplex(event_set), "to multiplex", error) < 0 ||
        check(papi.set_opt(PAPI_INHERIT, &option), "to follow new threads", error) < 0)
        return -1;
    return check(papi.attach(event_set, thread), "to attach", error);
}

static int start_thread(struct papi_counting *counting, const struct event_set *set, int component,
                        pid_t thread, struct error *error)
{
    int event_set = PAPI_NULL;
    if (check(papi.create_eventset(&event_set), "an event set", error) < 0)
        return -1;
    g_array_append_val(counting->event_sets, event_set);
    if (configure(event_set, component, thread, error) < 0)
        return -1;
    for (unsigned i = 0; i < counting->length; i++) {
        const struct counter_event *event = &set->events[counting->indices[i]];
        g_autofree char *code = g_strdup_printf("perf_raw::r%04" PRIx64, event->codes[0]);
        const char *name = event->raw ? code : event->name;
        if (check(papi.add_named_event(event_set, name), name, error) < 0)
            return -1;
    }
    return check(papi.start(event_set), "to start", error);
}

static void papi_close(void *state)
{
    struct papi_counting *counting = state;
    for (unsigned i = 0; i < counting->event_sets->len; i++) {
        int *event_set = &g_array_index(counting->event_sets, int, i);
        papi.stop(*event_set, NULL);
        papi.cleanup_eventset(*event_set);
        papi.detach(*event_set);
        papi.destroy_eventset(event_set);
    }
    g_array_unref(counting->event_sets);
    g_free(counting);
}

static void *papi_open(const struct event_set *set, uint64_t events, struct counted_process process,
                       struct error *error)
{
    int component = load_papi(error) == 0 ? find_component(error) : -1;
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
        failed = papi.read(g_array_index(counting->event_sets, int, i), values) != PAPI_OK;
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
