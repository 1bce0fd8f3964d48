#include "spank-plugin/slurm_job.h"

#define SLURM_BACKWARD_COMPAT /* since 26.05, to name a job by its number */

#include <errno.h>
#include <inttypes.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/results.h"

/* A node whose processes cannot be killed keeps its job completing for good. */
#define LONGEST_COMPLETING_SECONDS 600

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(26, 5, 0)
#define slurm_free_conf slurm_free_ctl_conf
#endif

struct slurm_jobs {
    job_info_msg_t *message; /* NULL if Slurm knows no such job */
};

struct slurm_jobs *slurm_jobs_load(uint64_t id)
{
    struct slurm_jobs *jobs = calloc(1, sizeof *jobs);
    if (jobs == NULL)
        return NULL;
    errno = 0;
    int result = id == SLURM_JOBS_OF_USER ? slurm_load_job_user(&jobs->message, getuid(), SHOW_ALL)
                                          : slurm_load_job(&jobs->message, (uint32_t)id, SHOW_ALL);
    /* Some releases return the code, and others leave it in errno. */
    if (result == SLURM_SUCCESS || result == ESLURM_INVALID_JOB_ID ||
        errno == ESLURM_INVALID_JOB_ID)
        return jobs;
    free(jobs);
    return NULL;
}

void slurm_jobs_destroy(struct slurm_jobs *jobs)
{
    if (jobs != NULL && jobs->message != NULL)
        slurm_free_job_info_msg(jobs->message);
    free(jobs);
}

static uint32_t count(const struct slurm_jobs *jobs)
{
    return jobs->message != NULL ? jobs->message->record_count : 0;
}

static const job_info_t *find(const struct slurm_jobs *jobs, uint64_t id)
{
    for (uint32_t i = 0; i < count(jobs); i++) {
        if (jobs->message->job_array[i].job_id == id)
            return &jobs->message->job_array[i];
    }
    return NULL;
}

static uint32_t known(uint32_t number)
{
    return number == NO_VAL || number == INFINITE ? 0 : number;
}

static uint64_t memory_per_node(const job_info_t *info)
{
    uint64_t mebibytes = info->pn_min_memory & ~MEM_PER_CPU;
    if (info->pn_min_memory == NO_VAL64 || known(info->num_nodes) == 0)
        return 0;
    if (info->pn_min_memory & MEM_PER_CPU)
        mebibytes = mebibytes * known(info->num_cpus) / info->num_nodes;
    return mebibytes << 20;
}

static void describe(const job_info_t *info, struct job_record *record)
{
    record->id = info->job_id;
    record->submitted = (uint64_t)info->submit_time;
    record->started = (uint64_t)info->start_time;
    record->restarts = info->restart_cnt;
    record->time_limit = (uint64_t)known(info->time_limit) * 60;
    if (info->array_task_id != NO_VAL) {
        record->array_id = info->array_job_id;
        record->array_task = info->array_task_id;
    }
    results_user_name(info->user_id, record->user, sizeof record->user);
    JOB_RECORD_SET(record->name, info->name);
    JOB_RECORD_SET(record->cluster, info->cluster);
    JOB_RECORD_SET(record->account, info->account);
    JOB_RECORD_SET(record->partition, info->partition);
    JOB_RECORD_SET(record->qos, info->qos);
    JOB_RECORD_SET(record->mail_user, info->mail_user);
    if (info->het_job_id != 0)
        return; /* the rest is one component's */
    record->memory_per_node = memory_per_node(info);
    if (info->nodes != NULL && strlen(info->nodes) < sizeof record->node_list)
        JOB_RECORD_SET(record->node_list, info->nodes);
}

static void add_components(const struct slurm_jobs *jobs, struct slurm_job *job)
{
    for (uint32_t i = 0; i < count(jobs); i++) {
        const job_info_t *info = &jobs->message->job_array[i];
        if (info->job_id == job->record.id || info->het_job_id == job->record.id) {
            job->record.nodes += known(info->num_nodes);
            job->record.cpus += known(info->num_cpus);
            job->tasks += known(info->num_tasks);
        }
    }
}

int slurm_job_load(uint64_t id, struct slurm_job *job, struct error *error)
{
    struct slurm_jobs *jobs = slurm_jobs_load(id);
    const job_info_t *info = jobs != NULL ? find(jobs, id) : NULL;
    if (info != NULL && info->het_job_id != 0 && info->het_job_id != id) {
        id = info->het_job_id;
        slurm_jobs_destroy(jobs);
        jobs = slurm_jobs_load(id);
        info = jobs != NULL ? find(jobs, id) : NULL;
    }
    memset(job, 0, sizeof *job);
    if (info != NULL) {
        describe(info, &job->record);
        add_components(jobs, job);
    } else {
        error_set(error, "cannot get job %" PRIu64 " from Slurm: %s", id, slurm_strerror(errno));
    }
    slurm_jobs_destroy(jobs);
    return info != NULL ? 0 : -1;
}

static const char *state_name(uint32_t state)
{
    static const char *const names[] = {
        [JOB_COMPLETE] = "COMPLETED",  [JOB_CANCELLED] = "CANCELLED", [JOB_FAILED] = "FAILED",
        [JOB_TIMEOUT] = "TIMEOUT",     [JOB_NODE_FAIL] = "NODE_FAIL", [JOB_PREEMPTED] = "PREEMPTED",
        [JOB_BOOT_FAIL] = "BOOT_FAIL", [JOB_DEADLINE] = "DEADLINE",   [JOB_OOM] = "OUT_OF_MEMORY",
    };
    return state < sizeof names / sizeof *names && names[state] != NULL ? names[state] : "ENDED";
}

static bool runs(const job_info_t *info)
{
    uint32_t state = info->job_state & JOB_STATE_BASE;
    return state == JOB_RUNNING || state == JOB_SUSPENDED;
}

static bool waits(const job_info_t *info)
{
    return (info->job_state & JOB_STATE_BASE) == JOB_PENDING;
}

bool slurm_jobs_any_runs(const struct slurm_jobs *jobs, uint64_t id, bool or_waits)
{
    for (uint32_t i = 0; i < count(jobs); i++) {
        const job_info_t *info = &jobs->message->job_array[i];
        if ((info->job_id == id || info->het_job_id == id ||
             (or_waits && info->array_job_id == id)) &&
            (runs(info) || (or_waits && waits(info))))
            return true;
    }
    return false;
}

/* The count of restarts tells a requeue from a later job that was given the same id. */
static void record_end(const job_info_t *info, bool same_attempt, struct job_record *record)
{
    record->ended = (uint64_t)time(NULL);
    if (same_attempt && !waits(info)) {
        int status = (int)known(info->exit_code);
        record->exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        record->ended = (uint64_t)info->end_time;
        /* After a resume, suspend_time is when that was, and pre_sus_time the running before. */
        time_t suspended = info->suspend_time - info->start_time - info->pre_sus_time;
        record->suspended = info->suspend_time != 0 && suspended > 0 ? (uint64_t)suspended : 0;
        JOB_RECORD_SET(record->state, state_name(info->job_state & JOB_STATE_BASE));
    } else {
        bool requeued = same_attempt || (info != NULL && info->restart_cnt > record->restarts);
        JOB_RECORD_SET(record->state, requeued ? "REQUEUED" : "ENDED");
    }
}

enum job_progress slurm_jobs_judge(const struct slurm_jobs *jobs, struct job_record *record)
{
    const job_info_t *info = find(jobs, record->id);
    bool same_attempt = info != NULL && (uint64_t)info->submit_time == record->submitted;
    if (same_attempt && slurm_jobs_any_runs(jobs, record->id, false))
        return JOB_IS_ACTIVE;
    if (record->state[0] == '\0')
        record_end(info, same_attempt, record);
    bool completing = info != NULL && (info->job_state & JOB_COMPLETING) != 0;
    return completing && (uint64_t)time(NULL) < record->ended + LONGEST_COMPLETING_SECONDS
               ? JOB_IS_ENDING
               : JOB_IS_OVER;
}

int slurm_cluster_name(char *name, size_t size)
{
    slurm_conf_t *configuration;
    if (slurm_load_ctl_conf(0, &configuration) != SLURM_SUCCESS)
        return -1;
    job_record_set_text(name, size, configuration->cluster_name);
    slurm_free_conf(configuration);
    return 0;
}
