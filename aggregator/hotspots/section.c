/* The report's section on CPU hotspots. */
#include "aggregator/section.h"

#include "aggregator/hotspots/profile_json.h"
#include "aggregator/hotspots/text.h"
#include "aggregator/json.h"

/* Smaller parts of the profile are not worth a remark. */
#define NOTABLE_SHARE 0.01
/* The ranks' own tables share this many rows, so that a large run's report stays small. */
#define RANK_ROWS_IN_A_RUN 8192

static const struct profile_limits run_limits = {200, 100, 10, .tree_nodes = 4000};
static const struct profile_limits executable_limits = {100, 50, .neighbours = 10};

static void *create(struct job *job)
{
    return job_samples_create(job);
}

static void destroy(void *state)
{
    job_samples_destroy(state);
}

static int read_record(void *state, struct node *node G_GNUC_UNUSED, struct rank *rank,
                       struct bundle_reader *reader, int id, struct error *error)
{
    return job_samples_read(state, rank, reader, id, error);
}

/* Names the first reason why a sampled rank, or some of its threads, has no samples. */
static void explain_gaps(struct job_samples *samples, const struct run *run, guint measured,
                         json_t *json)
{
    const char *rank_problem = NULL, *thread_problem = NULL;
    guint ranks = 0, threads = 0;
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        if (!rank_is_sampled(rank))
            continue;
        const struct rank_samples *own = job_samples_find(samples, rank);
        const char *problem = own != NULL ? own->summary.problem : "the bundle has no CPU samples";
        if (problem[0] == '\0')
            problem = "the process ended before sampling could start";
        if (!rank_samples_are_measured(own)) {
            rank_problem = ranks++ == 0 ? problem : rank_problem;
        } else if (own->summary.totals.missed_threads > 0) {
            thread_problem = threads == 0 ? problem : thread_problem;
            threads += own->summary.totals.missed_threads;
        }
    }
    g_autofree char *some_ranks = g_strdup_printf("Hotspots of %u of the sampled ranks", ranks);
    g_autofree char *some_threads = g_strdup_printf("Hotspots of %u of the threads", threads);
    if (measured == 0)
        run_not_measured(json, "Hotspots", "%s", ranks > 0 ? rank_problem : "no rank was sampled");
    else if (ranks > 0)
        run_not_measured(json, some_ranks, "%s", rank_problem);
    if (threads > 0)
        run_not_measured(json, some_threads, "%s", thread_problem);
}

static void remark_on_binaries(const struct profile *profile, json_t *json)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->rows->len; i++) {
        const struct function_row *row = &g_array_index(profile->rows, struct function_row, i);
        const struct binary *binary = row->function->binary;
        if (binary == NULL || row->self_share.value < NOTABLE_SHARE ||
            !g_hash_table_add(seen, (gpointer)binary))
            continue;
        const char *path = module_path(binary->module);
        g_autofree char *what = g_strconcat("Functions and lines of ", path, NULL);
        bool is_users = path[0] == '/' && !path_is_of_system(path);
        if (binary->rebuilt)
            run_not_measured(json, what, "it was rebuilt since the run");
        else if (binary->missing && path[0] == '/')
            run_not_measured(json, what, "it cannot be read where the report was made");
        else if (is_users && module_state(binary->module) == MODULE_NO_DEBUG_INFO)
            run_lacks_debug_info(json, path);
    }
}

/* `run_json` may be NULL. */
static json_t *describe_members(struct job_samples *samples, const GArray *members,
                                const struct profile_limits *limits, json_t *run_json)
{
    struct profile profile =
        profile_make(samples, members, limits->functions, limits->tree_nodes > 0);
    json_t *json = profile_json(&profile, members, limits);
    if (run_json != NULL)
        remark_on_binaries(&profile, run_json);
    g_array_unref(profile.rows);
    return json;
}

static json_t *describe_executables(struct job_samples *samples, const struct run *run)
{
    json_t *list = json_array();
    for (guint i = 0; run->executables->len > 1 && i < run->executables->len; i++) {
        const struct executable *executable = run->executables->pdata[i];
        g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
        members_of_executable(samples, executable, members);
        if (members->len == 0)
            continue;
        json_t *json = describe_members(samples, members, &executable_limits, NULL);
        json_object_set_new(json, "name", json_text(executable->name));
        json_array_append_new(list, json);
    }
    return list;
}

static void describe(void *state, struct run *run, json_t *json, json_t *job_json G_GNUC_UNUSED)
{
    struct job_samples *samples = state;
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
    for (guint i = 0; i < run->executables->len; i++)
        members_of_executable(samples, run->executables->pdata[i], members);
    explain_gaps(samples, run, members->len, json);
    if (members->len == 0) {
        json_object_set_new(json, "hotspots", json_array());
        json_object_set_new(json, "cpu_profile", json_null());
        return;
    }
    json_t *profile = describe_members(samples, members, &run_limits, json);
    if (json_get_number(profile, "seconds") == 0)
        run_not_measured(json, "Hotspots", "the ranks computed too briefly for a sample");
    json_object_set(json, "hotspots", json_object_get(profile, "hotspots"));
    json_object_del(profile, "hotspots");
    json_object_set_new(profile, "executables", describe_executables(samples, run));
    json_object_set_new(json, "cpu_profile", profile);
}

static void describe_rank(void *state, const struct rank *rank, json_t *detail)
{
    const struct member member = {job_samples_find(state, rank), 1};
    if (!rank_samples_are_measured(member.samples))
        return;
    guint sampled = 0;
    for (guint i = 0; i < rank->run->executables->len; i++)
        sampled += ((const struct executable *)rank->run->executables->pdata[i])->sampled;
    guint rows = CLAMP(RANK_ROWS_IN_A_RUN / MAX(sampled, 1), 8, 60);
    const struct profile_limits limits = {rows, rows / 2, MIN(rows / 4, 6), .one_rank = true};
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof member);
    g_array_append_val(members, member);
    json_object_set_new(detail, "cpu_profile", describe_members(state, members, &limits, NULL));
}

const struct section hotspots_section = {
    .name = "hotspots",
    .order = SECTION_ORDER_HOTSPOTS,
    .create = create,
    .destroy = destroy,
    .read = read_record,
    .describe = describe,
    .describe_rank = describe_rank,
    .print = hotspots_print,
};
