/* mpiprof-slurm: see helper.h. */
#include "spank-plugin/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <slurm/slurm.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/install.h"
#include "common/log.h"
#include "common/process.h"
#include "common/results.h"
#include "sampler/collector/pack.h"
#include "spank-plugin/membership.h"
#include "spank-plugin/slurm_job.h"

#define NICENESS 10
#define MAX_USERS_AT_ONCE 256
/* Ranks may outlive their job by as long as it takes to kill them. */
#define DYING_RANKS_SECONDS 60

struct site {
    const char *policy_path; /* "" for the default */
    struct policy *policy;   /* NULL if it cannot be read */
    const char *scratch;
    bool job_has_ended;
    bool ask_slurm; /* about jobs in scratch that root has not marked as ended */
};

static void connect_to_slurm(void)
{
    static bool connected;
    if (!connected)
        slurm_init(NULL);
    connected = true;
}

static enum job_progress settle(const struct slurm_jobs *jobs, const char *results,
                                struct job_record *record)
{
    bool had_state = record->state[0] != '\0';
    enum job_progress progress = slurm_jobs_judge(jobs, record);
    struct error error;
    if (progress != JOB_IS_ACTIVE && !had_state && job_record_write(results, record, &error) < 0)
        log_error("%s", error.text);
    return progress;
}

static int settle_all(char **results)
{
    connect_to_slurm();
    char cluster[sizeof((struct job_record){0}.cluster)];
    /* Records are read first: a job that starts meanwhile would be unknown, and so seem ended. */
    size_t count = 0;
    while (results[count] != NULL)
        count++;
    struct job_record *records = calloc(count + 1, sizeof *records);
    for (size_t i = 0; records != NULL && i < count; i++) {
        if (job_record_read(results[i], &records[i], NULL) < 0)
            records[i].id = 0;
    }
    struct slurm_jobs *jobs = NULL;
    if (records != NULL && slurm_cluster_name(cluster, sizeof cluster) == 0)
        jobs = slurm_jobs_load(count == 1 ? records[0].id : SLURM_JOBS_OF_USER);
    for (size_t i = 0; jobs != NULL && i < count; i++) {
        /* Clusters may share a store. Each one's sweep minds its own jobs. */
        bool ours = records[i].id != 0 && strcmp(records[i].cluster, cluster) == 0;
        bool over = ours && settle(jobs, results[i], &records[i]) == JOB_IS_OVER;
        putchar(over ? HELPER_OVER : HELPER_ACTIVE);
    }
    int status = jobs != NULL ? EXIT_SUCCESS : EXIT_FAILURE;
    slurm_jobs_destroy(jobs);
    free(records);
    return status;
}

/* Returns HELPER_OVER, HELPER_ACTIVE, or 0 if Slurm does not answer. */
static int ask_about(uint64_t id, bool or_waits)
{
    connect_to_slurm();
    struct slurm_jobs *jobs = slurm_jobs_load(id);
    if (jobs == NULL)
        return 0;
    bool active = slurm_jobs_any_runs(jobs, id, or_waits);
    slurm_jobs_destroy(jobs);
    return active ? HELPER_ACTIVE : HELPER_OVER;
}

/* Returns whether the record has a state now. */
static bool learn_state(const char *results, struct job_record *record)
{
    if (job_record_read(results, record, NULL) < 0)
        return false;
    if (record->state[0] == '\0') {
        connect_to_slurm();
        struct slurm_jobs *jobs = slurm_jobs_load(record->id);
        if (jobs != NULL)
            settle(jobs, results, record);
        slurm_jobs_destroy(jobs);
    }
    return record->state[0] != '\0';
}

static void leave_first(const char *results, void *site)
{
    (void)site;
    struct job_record record;
    learn_state(results, &record);
}

/* What is not finished here is left to the sweep. */
static void leave_last(const char *results, void *data)
{
    const struct site *site = data;
    struct job_record record;
    char command[PATH_MAX];
    if (!learn_state(results, &record) || results_discard_if_unused(results, &record) ||
        site->policy == NULL || site->policy->aggregate != POLICY_ON_NODE ||
        install_find(INSTALL_COMMAND, command) < 0)
        return;
    const char *argv[] = {command,    "sweep",           "--on-node", results,
                          "--policy", site->policy_path, NULL};
    if (site->policy_path[0] == '\0')
        argv[4] = NULL;
    process_detach_program(argv, 0, NULL, 0);
}

static int run_collector(const char *node_folder, const char *results)
{
    char collector[PATH_MAX];
    const char *argv[] = {collector, "pack", node_folder, results, NULL};
    pid_t child;
    int status;
    if (install_find(INSTALL_COLLECTOR, collector) < 0 ||
        posix_spawn(&child, collector, NULL, NULL, (char **)argv, environ) != 0 ||
        waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        return EXIT_FAILURE;
    return WEXITSTATUS(status);
}

static int pack(const char *node_folder, const char *results, void *data)
{
    const struct site *site = data;
    int status = run_collector(node_folder, results);
    for (int tries = site->job_has_ended ? DYING_RANKS_SECONDS * 5 : 0;
         status == PACK_EXIT_RANKS_LEFT && tries > 0; tries--) {
        usleep(200000);
        status = run_collector(node_folder, results);
    }
    if (status != 0 && (status != PACK_EXIT_RANKS_LEFT || site->job_has_ended))
        log_warning("%s stays in scratch: it could not be packed into %s", node_folder, results);
    return status;
}

static void work_as_user(struct site *site, const struct scratch_job *job, bool ask_slurm)
{
    /* Our caller waits for this process, not for a collector that it may start. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    alarm(HELPER_LIMIT_SECONDS);
    if (process_become(job->uid, job->gid, NULL) < 0)
        return;
    if (site->policy != NULL)
        policy_open_log(site->policy, job->id);
    log_debug("shipping what is left in %s", job->folder);
    const struct departure departure = {pack, leave_first, leave_last, site};
    if (!site->job_has_ended) {
        membership_ship(job, &departure);
        return;
    }
    (void)!nice(NICENESS);
    int folder = open(job->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(folder, LOCK_EX | LOCK_NB) == 0 &&
        (!ask_slurm || ask_about(job->id, false) == HELPER_OVER) &&
        membership_leave(job, &departure) == 0)
        _exit(EXIT_SUCCESS);
}

static void serve(struct site *site, const struct scratch_job *job, bool ask_slurm)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        work_as_user(site, job, ask_slurm);
        _exit(EXIT_FAILURE);
    }
    /* A user who stops the child holds up nobody else. */
    if (child > 0 && waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status))
        kill(child, SIGKILL);
    else if (child > 0 && status == 0)
        scratch_job_remove(job);
}

struct leftovers {
    struct site *site;
    uid_t users[MAX_USERS_AT_ONCE];
    size_t count;
};

static bool is_due(const struct site *site, const struct scratch_job *job)
{
    return (site->ask_slurm || scratch_job_has_ended(job)) &&
           (geteuid() == 0 || geteuid() == job->uid);
}

static void serve_if_of_last_user(const struct scratch_job *job, void *data)
{
    const struct leftovers *leftovers = data;
    if (job->uid == leftovers->users[leftovers->count - 1] && is_due(leftovers->site, job))
        serve(leftovers->site, job, !scratch_job_has_ended(job));
}

/* Each user gets a process, since a user can make their own jobs slow. */
static void start_on_user(const struct scratch_job *job, void *data)
{
    struct leftovers *leftovers = data;
    for (size_t i = 0; i < leftovers->count; i++) {
        if (leftovers->users[i] == job->uid)
            return;
    }
    if (leftovers->count == MAX_USERS_AT_ONCE || !is_due(leftovers->site, job))
        return;
    leftovers->users[leftovers->count++] = job->uid;
    if (fork() == 0) {
        scratch_each_job(leftovers->site->scratch, serve_if_of_last_user, leftovers);
        _exit(EXIT_SUCCESS);
    }
}

/* `words` is SCRATCH JOBID UID GID, or empty. */
static int serve_node(const char *action, const char *policy_path, char **words)
{
    struct site site = {
        .policy_path = policy_path,
        .policy = policy_load(policy_path[0] != '\0' ? policy_path : NULL, NULL),
        .job_has_ended = strcmp(action, HELPER_SHIP) != 0,
        .ask_slurm = strcmp(action, HELPER_RESCUE) == 0,
    };
    site.scratch = words[0] != NULL ? words[0] : scratch_root(site.policy);
    umask(022);
    if (words[0] != NULL) {
        struct scratch_job job;
        scratch_job_init(&job, site.scratch, (uint32_t)strtoul(words[1], NULL, 10),
                         (uid_t)strtoul(words[2], NULL, 10));
        job.gid = (gid_t)strtoul(words[3], NULL, 10);
        if (scratch_job_exists(&job))
            serve(&site, &job, false);
    }
    /* Every job's end is also a new try for what the store could not take earlier. */
    if (site.job_has_ended)
        scratch_each_job(site.scratch, start_on_user, &(struct leftovers){.site = &site});
    while (wait(NULL) > 0)
        continue;
    policy_destroy(site.policy);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const char *action = argc > 2 ? argv[1] : "";
    if (strcmp(action, HELPER_SETTLE) == 0)
        return settle_all(argv + 2);
    if (strcmp(action, HELPER_ARRAY) == 0) {
        int answer = ask_about(strtoull(argv[2], NULL, 10), true);
        return answer != 0 && putchar(answer) != EOF ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if ((argc == 3 && strcmp(action, HELPER_RESCUE) == 0) ||
        (argc == 7 && (strcmp(action, HELPER_SHIP) == 0 || strcmp(action, HELPER_LEAVE) == 0)))
        return serve_node(action, argv[2], argv + 3);
    log_error("%s is run by the Slurm plugin and by `mpiprof sweep`, not by hand", argv[0]);
    return EXIT_FAILURE;
}
