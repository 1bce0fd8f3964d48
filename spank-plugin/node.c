#include "spank-plugin/node.h"

#include <stdio.h>
#include <unistd.h>

#include "common/install.h"
#include "common/process.h"
#include "spank-plugin/core.h"
#include "spank-plugin/errand.h"
#include "spank-plugin/helper.h"

#define EPILOG_WAIT_MS 2000

void node_identify_job(spank_t spank, const struct policy *policy, struct scratch_job *job)
{
    uint32_t id = 0;
    uid_t uid = (uid_t)-1;
    spank_get_item(spank, S_JOB_ID, &id);
    spank_get_item(spank, S_JOB_UID, &uid);
    scratch_job_init(job, scratch_root(policy), id, uid);
    spank_get_item(spank, S_JOB_GID, &job->gid);
}

/* `job` may be NULL. */
static void call_helper(const char *action, const char *policy_path, const struct scratch_job *job,
                        int wait_ms)
{
    char helper[PATH_MAX], root[PATH_MAX], numbers[3][16];
    const char *argv[8] = {helper, action, policy_path != NULL ? policy_path : "",
                           job != NULL ? scratch_job_root(job, root) : NULL};
    for (size_t i = 0; job != NULL && i < 3; i++) {
        snprintf(numbers[i], sizeof numbers[i], "%u", (unsigned[]){job->id, job->uid, job->gid}[i]);
        argv[4 + i] = numbers[i];
    }
    if (install_find(INSTALL_SLURM_HELPER, helper) == 0)
        process_detach_program(argv, wait_ms, NULL, 0);
}

void node_ship(const char *policy_path, const struct scratch_job *job)
{
    call_helper(HELPER_SHIP, policy_path, job, ERRAND_WAIT_SECONDS * 1000);
}

struct ended_job {
    const char *policy_path;
    struct scratch_job scratch;
};

static void leave(void *data)
{
    const struct ended_job *job = data;
    char root[PATH_MAX];
    alarm(HELPER_LIMIT_SECONDS);
    if (scratch_job_exists(&job->scratch))
        scratch_job_mark_ended(&job->scratch);
    else if (!scratch_has_leftovers(scratch_job_root(&job->scratch, root)))
        return;
    call_helper(HELPER_LEAVE, job->policy_path, &job->scratch, 0);
}

/* An epilog that waited for a stalled scratch would drain the node. */
static void job_ended(spank_t spank, const char *policy_path)
{
    struct ended_job job = {.policy_path = policy_path};
    struct policy *policy = policy_load(policy_path, NULL);
    node_identify_job(spank, policy, &job.scratch);
    if (policy == NULL)
        scratch_job_locate(&job.scratch);
    policy_destroy(policy);
    process_detach(leave, &job, EPILOG_WAIT_MS, NULL, 0);
}

static void started(const char *policy_path)
{
    call_helper(HELPER_RESCUE, policy_path, NULL, 0);
}

const struct node_hooks mpiprof_node = {started, job_ended};
