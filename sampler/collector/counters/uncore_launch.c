#include "sampler/collector/counters/uncore_launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/install.h"

/* The caller has threads, so nothing here may take a lock. */
static _Noreturn void become_helper(char *const argv[], int lifeline)
{
    char *const no_environment[] = {NULL};
    if (fork() == 0 && dup2(lifeline, STDIN_FILENO) == STDIN_FILENO &&
        fcntl(STDIN_FILENO, F_SETFD, 0) == 0)
        execve(argv[0], argv, no_environment);
    _exit(0);
}

int uncore_launch(uid_t uid, gid_t gid, struct error *error)
{
    char collector[PATH_MAX], path[PATH_MAX + 16], user[16], group[16];
    if (install_find(INSTALL_COLLECTOR, collector) < 0)
        return error_set(error, "cannot find %s: %m", collector);
    int folder_length = (int)(strrchr(collector, '/') - collector);
    snprintf(path, sizeof path, "%.*s/mpiprof-uncore", folder_length, collector);
    if (access(path, X_OK) < 0)
        return error_set(error, "cannot run %s: %m", path);
    snprintf(user, sizeof user, "%u", uid);
    snprintf(group, sizeof group, "%u", gid);

    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return error_set(error, "cannot start %s: %m", path);
    pid_t child = fork();
    if (child == 0)
        become_helper((char *[]){path, user, group, NULL}, lifeline[0]);
    close(lifeline[0]);
    if (child < 0) {
        error_set(error, "cannot start %s: %m", path);
        close(lifeline[1]);
        return -1;
    }
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return lifeline[1];
}
