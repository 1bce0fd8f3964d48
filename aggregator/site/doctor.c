#include "aggregator/site/doctor.h"

#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/site/checkup.h"
#include "common/install.h"
#include "common/path_writer.h"
#include "policies/preload.h"
#include "sampler/collector/counters/diagnosis.h"
#include "sampler/collector/hotspots/perf_access.h"

static bool check_part(struct checkup *checkup, enum install_part part, char path[PATH_MAX])
{
    if (install_find(part, path) == 0)
        return checkup_open_to_all(checkup, path);
    checkup_fault(checkup, "%s is missing", path);
    checkup_mend(checkup, "run 'make install' again, or reinstall the package");
    return false;
}

static void check_files(struct checkup *checkup)
{
    char sampler[PATH_MAX], collector[PATH_MAX];
    struct error error;
    checkup->topic = "files";
    bool whole = check_part(checkup, INSTALL_SAMPLER, sampler);
    if (!check_part(checkup, INSTALL_COLLECTOR, collector) || !whole)
        return;
    g_autofree char *preload = preload_prepend(sampler, NULL, &error);
    if (preload != NULL) {
        checkup_ok(checkup, "every user can load %s and start the collector", sampler);
        return;
    }
    checkup_fault(checkup, "%s", error.text);
    checkup_mend(checkup, "move the installation");
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Root reads the policy in every job. Returns false if all users could have written it. */
static bool check_writers(struct checkup *checkup, const char *path)
{
    struct stat status;
    struct path_writer writer;
    if (stat(path, &status) == 0 && (status.st_mode & S_IWOTH)) {
        checkup_fault(checkup, "any user can change %s", path);
        checkup_mend(checkup, "chmod o-w %s", path);
        return false;
    }
    if (path_writer_find(path, &writer) == 0 && writer.uid != 0 && writer.uid != geteuid()) {
        checkup_warn(checkup, "someone other than root can change or replace %s", path);
        checkup_mend(checkup, "let only root write to it and to the folders above it");
    }
    return true;
}

/* `given` is the commands' policy and `listed` the plugin's. Either may be NULL. */
static struct policy *check_policy(struct checkup *checkup, const char *given, const char *listed)
{
    struct error error;
    checkup->topic = "policy";
    const char *of_commands = given != NULL ? given : POLICY_DEFAULT_PATH;
    if (listed != NULL && !g_str_equal(listed, of_commands) && !is_same_file(listed, of_commands)) {
        checkup_warn(checkup, "the plugin reads %s, but commands read %s", listed, of_commands);
        checkup_mend(checkup, "set MPIPROF_POLICY=%s for all users, or link the two", listed);
    }
    const char *path = given != NULL ? given : listed;
    if (!check_writers(checkup, path != NULL ? path : POLICY_DEFAULT_PATH))
        return NULL;
    struct policy *policy = policy_load(path, &error);
    if (policy == NULL) {
        checkup_fault(checkup, "%s", error.text);
        checkup_mend(checkup, "correct the file; until then, jobs run unprofiled");
    } else if (policy->path == NULL) {
        checkup_ok(checkup, "there is no " POLICY_DEFAULT_PATH ", so the defaults apply");
    } else if (checkup_open_to_all(checkup, policy->path)) {
        checkup_ok(checkup, "%s is valid", policy->path);
    }
    return policy;
}

static void check_processor(struct checkup *checkup)
{
    struct error state, mend;
    checkup->topic = "hotspots";
    if (perf_access_check(&state) == 0)
        checkup_ok(checkup, "users may take CPU samples on this host");
    else
        checkup_warn(checkup, "%s", state.text);

    checkup->topic = "counters";
    enum counter_health health = counters_diagnose(&state, &mend);
    if (health == COUNTERS_WORK) {
        checkup_ok(checkup, "%s", state.text);
        return;
    }
    (health == COUNTERS_BROKEN ? checkup_fault : checkup_warn)(checkup, "%s", state.text);
    checkup_mend(checkup, "%s", mend.text);
}

unsigned doctor_examine(const char *policy_path, const char *mail_address, GString *out)
{
    struct checkup checkup = {.out = out};
    bool slurm_answers;
    check_files(&checkup);
    g_autofree char *listed_policy = checkup_slurm(&checkup, &slurm_answers);
    struct policy *policy = check_policy(&checkup, policy_path, listed_policy);
    if (policy != NULL)
        checkup_site(&checkup, policy, slurm_answers, mail_address);
    policy_destroy(policy);
    check_processor(&checkup);
    g_string_append_printf(out, "\nFaults: %u. Warnings: %u.\n", checkup.faults, checkup.warnings);
    return checkup.faults;
}
