#include "aggregator/live/gather.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/store/files.h"
#include "common/install.h"
#include "common/log.h"
#include "sampler/run/run.h"
#include "spank-plugin/scratch.h"

struct gathering {
    char collector[PATH_MAX];
    uint64_t job_id;
    GPtrArray *glances;
    unsigned asked, answered;
    struct error failure;
};

/* Inside a job, srun would take that job's layout, binding and options for the new step. */
static char **make_environment(void)
{
    char **environment = g_get_environ();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name != NULL; name++) {
        if (g_regex_match_simple("^(_?SLURM_(?!CONF|JWT)|SRUN_|MPIPROF_|LD_PRELOAD$)", *name, 0, 0))
            environment = g_environ_unsetenv(environment, *name);
    }
    return g_environ_setenv(environment, "SLURM_MPIPROF_SKIP", "1", TRUE);
}

static void ask(struct gathering *gathering, const char **argv)
{
    g_auto(GStrv) environment = make_environment();
    g_autofree char *output = NULL, *complaint = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_spawn_sync(NULL, (char **)argv, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
                      &complaint, NULL, &failure)) {
        error_set(&gathering->failure, "%s", failure->message);
        return;
    }
    if (complaint[0] != '\0')
        error_set(&gathering->failure, "%s", g_strstrip(complaint));
    for (char *rest = output, *line; (line = strsep(&rest, "\n")) != NULL;) {
        struct glance *glance = glance_parse(line);
        if (glance != NULL)
            g_ptr_array_add(gathering->glances, glance);
        gathering->answered += glance_is_last_line(line);
    }
}

static char *escape_for_glob(const char *path)
{
    g_autoptr(GRegex) special = g_regex_new("[][*?\\\\]", G_REGEX_RAW, 0, NULL);
    return g_regex_replace(special, path, -1, 0, "\\\\\\0", 0, NULL);
}

/* `group` is a component of a heterogeneous job, or -1. */
static void start_step(struct gathering *gathering, int64_t group, const char *node_file,
                       unsigned nodes, const char *pattern)
{
    g_autofree char *options = g_strdup_printf(
        "srun --jobid=%" PRIu64 " --overlap --nodes=%u --ntasks=%u --ntasks-per-node=1 "
        "--cpus-per-task=1 --gres=none --mpi=none --chdir=/ --input=none --quiet --immediate=30 "
        "--time=1 --job-name=mpiprof-live",
        gathering->job_id, nodes, nodes);
    g_autofree char *het_group = g_strdup_printf("--het-group=%" PRId64, group);
    g_auto(GStrv) words = g_strsplit(options, " ", -1);
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    for (char **word = words; *word != NULL; word++)
        g_ptr_array_add(argv, *word);
    if (group >= 0)
        g_ptr_array_add(argv, het_group);
    const char *rest[] = {"--nodelist", node_file, gathering->collector, "glance", pattern, NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(rest); i++)
        g_ptr_array_add(argv, (char *)rest[i]);
    ask(gathering, (const char **)argv->pdata);
}

/* The nodes go in a file: a command line does not hold those of a large job. */
static void ask_component(struct gathering *gathering, const char *id, const GString *nodes,
                          const char *pattern)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("mpiprof-nodes.XXXXXX", &path, NULL);
    unsigned count = 0, answered = gathering->answered;
    for (const char *at = nodes->str; *at != '\0'; at++)
        count += *at == '\n';
    gathering->asked += count;
    if (fd >= 0 && write(fd, nodes->str, nodes->len) == (ssize_t)nodes->len) {
        /* srun needs the component of a heterogeneous job, and refuses one for any other. The
         * components' ids follow the leader's, which looks like that of a plain job. */
        int64_t group = g_ascii_strtoll(id, NULL, 10) - (int64_t)gathering->job_id;
        start_step(gathering, group > 0 ? group : -1, path, count, pattern);
        if (gathering->answered == answered && strstr(gathering->failure.text, "hetjob") != NULL)
            start_step(gathering, group, path, count, pattern);
    } else {
        error_set(&gathering->failure, "cannot write a file in %s: %m", g_get_tmp_dir());
    }
    if (fd >= 0) {
        close(fd);
        unlink(path);
    }
}

static void free_nodes(void *nodes)
{
    g_string_free(nodes, TRUE);
}

/* From the names NODE.JOBID: each component of a heterogeneous job has an id of its own. */
static GHashTable *nodes_by_component(const char *results)
{
    GHashTable *components = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_nodes);
    g_autofree char *pending = g_build_filename(results, RESULTS_PENDING, NULL);
    g_auto(GStrv) names = files_list(pending);
    for (char **name = names; *name != NULL; name++) {
        if (!g_regex_match_simple("^[\\w.-]+\\.[0-9]+$", *name, G_REGEX_DOLLAR_ENDONLY, 0))
            continue;
        char *id = strrchr(*name, '.');
        *id++ = '\0';
        if (!g_hash_table_contains(components, id))
            g_hash_table_insert(components, g_strdup(id), g_string_new(NULL));
        g_string_append_printf(g_hash_table_lookup(components, id), "%s\n", *name);
    }
    return components;
}

static void ask_slurm_job(struct gathering *gathering, const char *results, uid_t owner,
                          const struct policy *policy)
{
    g_autoptr(GHashTable) components = nodes_by_component(results);
    g_autofree char *root =
        escape_for_glob(policy->scratch != NULL ? policy->scratch : SCRATCH_DEFAULT);
    GHashTableIter each;
    void *id, *nodes;
    for (g_hash_table_iter_init(&each, components); g_hash_table_iter_next(&each, &id, &nodes);) {
        g_autofree char *pattern = g_strdup_printf("%s/%s.%u/*", root, (char *)id, owner);
        ask_component(gathering, id, nodes, pattern);
    }
}

static void ask_this_node(struct gathering *gathering, const char *results,
                          const struct policy *policy)
{
    g_autofree char *scratch = run_scratch_of(results, policy);
    g_autofree char *pattern = escape_for_glob(scratch);
    ask(gathering, (const char *[]){gathering->collector, "glance", pattern, NULL});
}

static int check_job(const char *results, struct job_record *record, struct error *error)
{
    struct stat status;
    if (stat(results, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_set(error, "%s is not the results folder of a running job", results);
    if (job_record_read(results, record, error) != 0)
        return -1;
    if (record->state[0] != '\0')
        return error_set(error, "the job has ended (%s): `mpiprof report` shows it", record->state);
    if (status.st_uid != geteuid())
        return error_set(error, "only the job's own user can look into it while it runs");
    return 0;
}

GPtrArray *live_gather(const char *results, const char *policy_path, struct error *error)
{
    struct job_record record = {0};
    struct gathering gathering = {.failure = {"no profiled step has started"}};
    if (check_job(results, &record, error) != 0)
        return NULL;
    if (install_find(INSTALL_COLLECTOR, gathering.collector) != 0) {
        error_set(error, "cannot find %s: %m", gathering.collector);
        return NULL;
    }
    struct policy *policy =
        policy_load(record.policy[0] != '\0' ? record.policy : policy_path, error);
    if (policy == NULL)
        return NULL;
    gathering.glances = g_ptr_array_new_with_free_func(glance_free);
    gathering.job_id = record.id;
    if (record.id != 0)
        ask_slurm_job(&gathering, results, geteuid(), policy);
    else
        ask_this_node(&gathering, results, policy);
    policy_destroy(policy);

    if (gathering.answered == 0) {
        error_set(error, "no node of the job answered: %s", gathering.failure.text);
        g_clear_pointer(&gathering.glances, g_ptr_array_unref);
    } else if (gathering.answered < gathering.asked) {
        log_warning("%u of %u nodes answered: %s", gathering.answered, gathering.asked,
                    gathering.failure.text);
    }
    return gathering.glances;
}
