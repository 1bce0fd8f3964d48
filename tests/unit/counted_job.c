#include "tests/unit/counted_job.h"

#include <check.h>
#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

#include "aggregator/aggregate.h"
#include "aggregator/json.h"
#include "aggregator/report.h"
#include "common/bundle.h"
#include "tests/unit/frame_support.h"

#define SECOND UINT64_C(1000000000)

const struct processor zen3 = {"AuthenticAMD", 25, 1, 1, "AMD EPYC 7763"};
const struct processor zen4 = {"AuthenticAMD", 25, 17, 1, "AMD EPYC 9654"};
const struct processor skylake = {"GenuineIntel", 6, 85, 4, "Xeon Gold 6140"};
const struct processor kunpeng = {"arm", 0x48, 0xd01, 0, ""};

struct event_set *load_test_set(const struct processor *processor, const char *name)
{
    g_autofree char *folder =
        g_build_filename(g_getenv("SOURCE_DIR"), "sampler/collector/counters/events", NULL);
    g_setenv("MPIPROF_EVENTS", folder, TRUE);
    struct error error;
    struct event_set *set = event_set_load(processor, name, &error);
    ck_assert_msg(set != NULL, "%s", error.text);
    return set;
}

static struct counter_counts parse_counts(const struct event_set *set, const char *text)
{
    struct counter_counts counts = {.seconds = COUNTED_JOB_SECONDS,
                                    .backend = COUNTED_BY_PERF_EVENT,
                                    .length = set->event_count};
    g_autofree char *padded = g_strconcat(" ", text, NULL);
    for (unsigned i = 0; i < set->event_count; i++) {
        g_autofree char *key = g_strconcat(" ", set->events[i].key, "=", NULL);
        char *at = strstr(padded, key);
        if (at == NULL)
            continue;
        counts.events[i].count = strtod(at + strlen(key), &at);
        counts.events[i].coverage = *at == '@' ? strtod(at + 1, NULL) : 1;
    }
    return counts;
}

static void write_rank(struct bundle_writer *writer, int32_t number, int32_t size)
{
    uint64_t end = (COUNTED_JOB_SECONDS + 1) * SECOND;
    struct bundle_rank rank = {
        .world_key = 1,
        .rank = number,
        .size = size,
        .launcher_rank = number,
        .launcher_size = size,
        .pid = 100 + number,
        .step_id = UINT32_MAX,
        .state = RANK_FINALIZED,
        .flags = RANK_SAMPLED,
        .abi = ABI_MPICH,
        .lanes = 1,
        .watch = WATCH_WHOLE,
        .executable = "/opt/app",
        .started_realtime_ns = 1700000000 * SECOND,
        .started_at = SECOND,
        .init_entered_at = SECOND,
        .init_returned_at = SECOND,
        .finalize_entered_at = end,
        .finalize_returned_at = end,
        .ended_at = end,
    };
    bundle_write(writer, &bundle_rank_type, &rank);
}

static void write_node(const struct counted_node *node, const char *host, int32_t first,
                       int32_t size, const char *folder)
{
    struct event_set *set = load_test_set(node->processor, "");
    g_autofree char *description = event_set_describe(set);
    struct counters_record counters = {description, "", false, parse_counts(set, node->counts)};
    struct placement_record placement = {"0-7", "0-1", node->placement};
    struct bundle_writer *writer = bundle_writer_create(host);
    for (int32_t rank = first; rank < first + (int32_t)node->ranks; rank++) {
        write_rank(writer, rank, size);
        bundle_write(writer, &counters_record_type, &counters);
        if (node->placement.threads > 0)
            bundle_write(writer, &placement_record_type, &placement);
    }
    g_autofree char *path = g_strconcat(folder, "/", host, BUNDLE_SUFFIX, NULL);
    unlink(path);
    ck_assert_int_eq(flush_to_path(writer, path), 0);
    bundle_writer_destroy(writer);
    event_set_destroy(set);
}

void counted_job_write(const struct counted_node *nodes, const char *results)
{
    g_autofree char *folder = g_build_filename(results, BUNDLE_FOLDER, NULL);
    g_mkdir_with_parents(folder, 0755);
    int32_t size = 0, first = 0;
    for (const struct counted_node *node = nodes; node->processor != NULL; node++)
        size += (int32_t)node->ranks;
    for (const struct counted_node *node = nodes; node->processor != NULL; node++) {
        g_autofree char *host = g_strdup_printf("n%d", (int)(node - nodes));
        write_node(node, host, first, size, folder);
        first += (int32_t)node->ranks;
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void remove_results(const char *results)
{
    nftw(results, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

json_t *first_run_of(const char *results)
{
    g_autofree char *copy = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    g_autofree char *bundles = g_build_filename(results, BUNDLE_FOLDER, NULL);
    g_autofree char *link = g_build_filename(copy, BUNDLE_FOLDER, NULL);
    g_autofree char *path = g_build_filename(copy, REPORT_FILE_NAME, NULL);
    struct error error;
    ck_assert_int_eq(symlink(bundles, link), 0);
    ck_assert_msg(aggregate(copy, NULL, NULL, &error) == 0, "%s", error.text);
    g_autoptr(json_t) report = report_load(path, 16, &error);
    ck_assert_msg(report != NULL, "%s", error.text);
    remove_results(copy);
    return json_incref(json_array_get(json_object_get(report, "runs"), 0));
}

json_t *counted_job_run(const struct counted_node *nodes)
{
    g_autofree char *results = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    counted_job_write(nodes, results);
    json_t *run = first_run_of(results);
    remove_results(results);
    return run;
}
