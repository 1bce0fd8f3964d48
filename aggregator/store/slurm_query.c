#include "aggregator/store/slurm_query.h"

#include "common/install.h"
#include "common/process.h"
#include "spank-plugin/helper.h"

#define BATCH 256 /* paths on one command line */
#define ANSWER_WAIT_MS 60000

static int settle_batch(const char *helper, char *const *results, size_t count, int wait_ms,
                        bool *over, struct error *error)
{
    const char *argv[BATCH + 3] = {helper, HELPER_SETTLE};
    memcpy(argv + 2, results, count * sizeof *results);
    char answers[BATCH];
    if (process_detach_program(argv, wait_ms, answers, count) != (ssize_t)count)
        return error_set(error, "Slurm does not say which jobs have ended: is slurmctld up, and "
                                "was the plugin built for this Slurm release?");
    for (size_t i = 0; i < count; i++)
        over[i] = answers[i] == HELPER_OVER;
    return 0;
}

int slurm_query_settle(char *const *results, size_t count, int wait_ms, bool *over,
                       struct error *error)
{
    char helper[PATH_MAX];
    if (count > 0 && install_find(INSTALL_SLURM_HELPER, helper) < 0)
        return error_set(error, "cannot ask Slurm without %s: %m", helper);
    for (size_t done = 0; done < count; done += BATCH) {
        size_t batch = MIN(count - done, BATCH);
        if (settle_batch(helper, results + done, batch, wait_ms, over + done, error) < 0)
            return -1;
    }
    return 0;
}

bool slurm_query_array_is_over(uint64_t array_id)
{
    char helper[PATH_MAX], answer = 0;
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, array_id);
    if (install_find(INSTALL_SLURM_HELPER, helper) == 0)
        process_detach_program((const char *[]){helper, HELPER_ARRAY, id, NULL}, ANSWER_WAIT_MS,
                               &answer, 1);
    return answer == HELPER_OVER;
}

void slurm_query_rescue_scratch(const char *policy_path, int wait_ms)
{
    char helper[PATH_MAX];
    const char *argv[] = {helper, HELPER_RESCUE, policy_path != NULL ? policy_path : "", NULL};
    if (install_find(INSTALL_SLURM_HELPER, helper) == 0)
        process_detach_program(argv, wait_ms, NULL, 0);
}
