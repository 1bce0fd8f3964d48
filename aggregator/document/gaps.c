#include <math.h>

#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/process.h"
#include "aggregator/symbols.h"
#include "aggregator/timings.h"

#define MAX_NAMED_CALLS 4

static const struct {
    uint32_t flag;
    const char *what, *because;
} limits[] = {
    {RANK_SITES_FULL, "Some call sites", "a table was full; their figures are in the (other) rows"},
    {RANK_PAIRS_FULL, "Some peers", "a table was full; their traffic is in no pair"},
    {RANK_COMMS_FULL, "Some communicators", "a table was full; they are in the (other) row"},
    {RANK_SIZES_FULL, "Some message sizes", "a table was full"},
    {RANK_REGIONS_FULL, "Some regions", "a table was full; they count as the region around them"},
    {RANK_STACKS_FULL, "Some call stacks", "a table was full"},
    {RANK_LANES_FULL, "The time and bytes of some threads", "too many threads used MPI at once"},
    {RANK_SCRATCH_FULL, "Some call sites and peers", "the node's scratch space was full"},
    {RANK_BYTES_MISSING, "Some bytes",
     "MPI gave no status or size for them (a freed, failed or abandoned request, MPI_Isendrecv, "
     "an MPIX_ extension), or a table was full"},
};

static void explain_no_mpi(const struct run *run, json_t *json)
{
    const struct rank *rank = run->ranks->pdata[0];
    if (!isnan(rank->process->init_seconds))
        run_not_measured(json, "MPI", "MPI_Init never returned");
    else if (rank->flags & RANK_LINKS_MPI)
        run_not_measured(json, "MPI",
                         "the program loaded an MPI library, but never called MPI_Init, or called "
                         "it through the library's own handle");
    else
        run_not_measured(json, "MPI",
                         "the program uses no shared MPI library: it is serial, or its MPI is "
                         "linked statically");
}

static void explain_ranks(const struct run *run, json_t *json)
{
    guint flagged[G_N_ELEMENTS(limits)] = {0};
    guint demoted = 0, unwatched = 0, too_short = 0, not_started = 0, end_unseen = 0, damaged = 0;
    guint partly_watched = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        for (size_t j = 0; j < G_N_ELEMENTS(limits); j++)
            flagged[j] += (rank->flags & limits[j].flag) != 0;
        demoted += (rank->flags & RANK_CHOSEN_BUT_WATCHED) != 0;
        end_unseen += !rank->finished && rank->process->end == END_AT_LEAST;
        if (!rank_has_mpi(rank))
            not_started++;
        else if (rank->process->damaged)
            damaged++;
        else if (isnan(rank->mpi_seconds))
            *(rank->process->watch == WATCH_WHOLE ? &too_short : &unwatched) += 1;
        else
            partly_watched += rank->process->watch != WATCH_WHOLE;
    }
    for (size_t j = 0; j < G_N_ELEMENTS(limits); j++) {
        if (flagged[j] > 0)
            run_not_measured(json, limits[j].what, "on %u of the ranks %s", flagged[j],
                             limits[j].because);
    }
    if (demoted > 0 && run->abi != ABI_UNKNOWN)
        run_not_measured(json, "Call sites and bytes of some chosen ranks",
                         "%u of them found no room in the node's scratch space", demoted);
    if (too_short > 0)
        run_not_measured(json, "The MPI time of some watched ranks",
                         "%u of them ended before the first look", too_short);
    if (unwatched > 0)
        run_not_measured(json, "The MPI time of some watched ranks",
                         "no collector was running for %u of them", unwatched);
    if (partly_watched > 0)
        run_not_measured(json, "Part of the looks, CPU samples and counters",
                         "no collector was running for some or all of the time of %u of the ranks",
                         partly_watched);
    if (damaged > 0)
        run_not_measured(json, "Part of some ranks", "%u of them have records that cannot be read",
                         damaged);
    if (not_started > 0)
        run_not_measured(json, "MPI on some ranks", "%u of them never got through MPI_Init",
                         not_started);
    if (end_unseen > 0)
        run_not_measured(json, "The exact end of some ranks",
                         "%u of them were killed with their collector; their times end at their "
                         "last sign of life",
                         end_unseen);
}

/* Names the calls for which `key` is null. */
static void explain_calls(json_t *json, const char *key, const char *what, const char *because)
{
    g_autoptr(GString) names = g_string_new(what);
    json_t *calls = json_object_get(json, "calls");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i);
        if (json_is_null(json_object_get(call, key)) &&
            g_strcmp0(json_get_text(call, "family"), "startup") != 0 && count++ < MAX_NAMED_CALLS)
            g_string_append_printf(names, count > 1 ? ", %s" : " %s", json_get_text(call, "name"));
    }
    if (count > MAX_NAMED_CALLS)
        g_string_append_printf(names, " and %zu more", count - MAX_NAMED_CALLS);
    if (count > 0)
        run_not_measured(json, names->str, "%s", because);
}

static void explain_sample(const struct run *run, json_t *json)
{
    size_t sampled = json_array_size(json_object_get(json, "sampled_ranks"));
    if (run->abi == ABI_UNKNOWN)
        run_not_measured(json, "Call sites, bytes and peers",
                         "mpiprof does not know this MPI library's ABI; calls are only counted "
                         "and watched");
    else if (sampled == 0)
        run_not_measured(json, "Call sites, bytes and peers", "no rank was sampled");
    else
        explain_calls(
            json, "bytes_sent", "The totals of bytes and of call sites for",
            sampled < run->ranks->len
                ? "too few ranks that call them were sampled at random to estimate the rest"
                : "these calls are only counted");
    if (!isnan(run->mpi_seconds.value))
        explain_calls(json, "seconds", "Time in", "no rank timed these calls, and no look met one");
}

static void explain_module(struct module *module, json_t *json)
{
    const char *path = module_path(module);
    if (path == NULL)
        return;
    g_autofree char *what = g_strdup_printf("Source lines in %s", path);
    if (module_state(module) == MODULE_REBUILT)
        run_not_measured(json, what, "the file was rebuilt or replaced after the job had started");
    else if (module_state(module) == MODULE_MISSING)
        run_not_measured(json, what, "the file could not be read where the report was made");
    else
        run_lacks_debug_info(json, path);
}

static void explain_place(const struct place *place, GHashTable *explained, json_t *json)
{
    if (place != NULL && place->frames[0].file == NULL &&
        g_hash_table_add(explained, place->module))
        explain_module(place->module, json);
}

static void explain_places(const struct run *run, json_t *json)
{
    g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        explain_place(rank->open_call.place, explained, json);
        for (guint j = 0; rank->timings != NULL && j < rank->timings->sites->len; j++)
            explain_place(g_array_index(rank->timings->sites, struct site_timing, j).place,
                          explained, json);
    }
}

void describe_gaps(const struct run *run, json_t *json, json_t *job)
{
    json_object_set_new(json, "not_measured", json_array());
    json_object_set_new(json, "binaries_without_debug_info", json_array());
    if (run->ranks->len < (guint)run->size)
        run_not_measured(json, "Some ranks", "%u of %d left no data; all figures are of the others",
                         (guint)run->size - run->ranks->len, run->size);
    if (run->has_mpi) {
        explain_ranks(run, json);
        explain_sample(run, json);
    } else {
        explain_no_mpi(run, json);
    }
    if (json_get_number(json, "paused_seconds") > 0)
        run_not_measured(json, "Part of the run", "the program paused mpiprof with MPI_Pcontrol");
    double suspended = json_get_number(job, "suspended_seconds");
    if (suspended > 0)
        run_not_measured(json, "The time without suspensions",
                         "Slurm suspended the job for %.0f s. If that was during this run, its "
                         "times and findings include it",
                         suspended);
    explain_places(run, json);
}
