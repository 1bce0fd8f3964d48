#include "spank-plugin/injection.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/install.h"
#include "policies/preload.h"
#include "spank-plugin/variables.h"

#define ENV_PRELOAD "LD_PRELOAD"

static const char *get_own(void *data, const char *name)
{
    (void)data;
    return getenv(name);
}

static void set_own(void *data, const char *name, const char *value)
{
    (void)data;
    if (value != NULL)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

const struct environment own_environment = {get_own, set_own, NULL};

static bool is_injected(const struct environment *environment)
{
    const char *mark = environment->get(environment->data, ENV_INJECTED);
    const char *scratch = environment->get(environment->data, ENV_SCRATCH);
    return mark != NULL && scratch != NULL && strcmp(mark, scratch) == 0;
}

bool injection_is_unwanted(const struct environment *environment)
{
    return environment->get(environment->data, ENV_SKIP) != NULL ||
           (environment->get(environment->data, ENV_PLAN) != NULL && !is_injected(environment));
}

void injection_publish(const struct environment *environment, const struct memo *memo)
{
    environment->set(environment->data, ENV_DECIDED, memo->key);
    environment->set(environment->data, ENV_VERDICT, memo->verdict);
}

void injection_leave_alone(const struct environment *environment, uint64_t job_id,
                           bool any_executable)
{
    char key[MEMO_KEY_SIZE];
    memo_key(job_id, NULL, any_executable, key);
    injection_publish(environment, &(struct memo){key, NULL});
}

int injection_find_sampler(char sampler[PATH_MAX], struct error *error)
{
    static const enum install_part programs[] = {INSTALL_COLLECTOR, INSTALL_SLURM_HELPER};
    if (install_find(INSTALL_SAMPLER, sampler) < 0 || access(sampler, R_OK) < 0)
        return error_set(error, "cannot read %s: %m",
                         sampler[0] != '\0' ? sampler : "libmpiprof.so");
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        char path[PATH_MAX];
        if (install_find(programs[i], path) < 0 || access(path, X_OK) < 0)
            return error_set(error, "cannot run %s: %m", path);
    }
    return 0;
}

int injection_apply(const struct environment *environment, const struct verdict *verdict,
                    const char *sampler, const char *scratch, struct error *error)
{
    void *data = environment->data;
    char *preload = preload_prepend(sampler, environment->get(data, ENV_PRELOAD), error);
    if (preload == NULL)
        return -1;
    char plan[PLAN_TEXT_MAX];
    plan_format(&verdict->plan, plan, sizeof plan);
    environment->set(data, ENV_PRELOAD, preload);
    environment->set(data, ENV_PLAN, plan);
    environment->set(data, ENV_RESULTS, verdict->results);
    environment->set(data, ENV_SCRATCH, scratch);
    environment->set(data, ENV_INJECTED, scratch);
    free(preload);
    char *options = preload_add_asan_option(environment->get(data, ENV_ASAN_OPTIONS));
    if (options != NULL)
        environment->set(data, ENV_ASAN_OPTIONS, options);
    free(options);
    return 0;
}

void injection_withdraw(const struct environment *environment)
{
    static const char *const names[] = {ENV_PLAN, ENV_RESULTS, ENV_SCRATCH, ENV_INJECTED,
                                        ENV_FIRST_OF_EXECUTABLE};
    void *data = environment->data;
    if (!is_injected(environment))
        return;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        environment->set(data, names[i], NULL);
    char *preload = preload_remove("libmpiprof.so", environment->get(data, ENV_PRELOAD), NULL);
    if (preload != NULL)
        environment->set(data, ENV_PRELOAD, preload[0] != '\0' ? preload : NULL);
    free(preload);
    environment->set(data, ENV_ASAN_OPTIONS,
                     preload_skip_asan_option(environment->get(data, ENV_ASAN_OPTIONS)));
}
