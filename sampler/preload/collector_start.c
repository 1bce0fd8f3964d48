#include "sampler/preload/collector_start.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/install.h"
#include "sampler/preload/dynamic.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#define STACK_BYTES (32 << 10)

/* Both children share the rank's memory until the exec, so they make only raw system calls,
 * which no other preloaded library can intercept. */
struct start {
    char *arguments[4];
    char **environment;
    int lock_fd;
    char *stacks;
    /* Not ThreadSanitizer's, which takes it for a fork and so ruins the rank's state. */
    __typeof__(clone) *clone;
};

static void keep_only_the_lock(int lock_fd)
{
    if (lock_fd != COLLECTOR_LOCK_FD)
        syscall(SYS_dup3, lock_fd, COLLECTOR_LOCK_FD, 0);
    syscall(SYS_fcntl, COLLECTOR_LOCK_FD, F_SETFD, 0);
    for (int fd = 0; fd < COLLECTOR_LOCK_FD; fd++) {
        syscall(SYS_close, fd);
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
    if (syscall(SYS_close_range, COLLECTOR_LOCK_FD + 1, ~0U, 0) == 0)
        return;
    /* Before Linux 5.9. What a launcher passes on has a low number. */
    struct rlimit limit = {1024, 1024};
    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    for (rlim_t fd = COLLECTOR_LOCK_FD + 1; fd < limit.rlim_cur && fd < 4096; fd++)
        syscall(SYS_close, fd);
}

/* Once signals are let through, none may run a handler of the program's. */
static void reset_signals(void)
{
    const uint64_t default_action[4] = {0}, no_signals = 0;
    for (int number = 1; number <= 64; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof no_signals);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
}

/* Before the exec, at which the kernel looks for an idle core. */
static void leave_the_ranks_core(void)
{
    cpu_set_t all[8];
    memset(all, 0xff, sizeof all);
    syscall(SYS_sched_setaffinity, 0, sizeof all, all);
}

static int become_collector(void *argument)
{
    const struct start *start = argument;
    syscall(SYS_setsid);
    leave_the_ranks_core();
    keep_only_the_lock(start->lock_fd);
    reset_signals();
    syscall(SYS_execve, start->arguments[0], start->arguments, start->environment);
    return 127;
}

/* A child that called exec signals its parent when it ends, so the rank must not be that parent. */
static int pass_on(void *argument)
{
    const struct start *start = argument;
    start->clone(become_collector, start->stacks + STACK_BYTES, CLONE_VM | CLONE_VFORK, argument);
    return 0;
}

static char **environment_without_preload(void)
{
    size_t count = 0;
    while (environ[count] != NULL)
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    for (size_t from = 0, to = 0; copy != NULL && from < count; from++) {
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            copy[to++] = environ[from];
    }
    return copy;
}

static void start_detached(const char *node_folder, int lock_fd)
{
    char program[PATH_MAX];
    struct start start = {{program, "watch", (char *)node_folder, NULL},
                          environment_without_preload(),
                          lock_fd,
                          malloc(2 * STACK_BYTES),
                          dynamic_find_in_libc("clone")};
    if (start.environment != NULL && start.stacks != NULL && start.clone != NULL &&
        install_find(INSTALL_COLLECTOR, program) == 0) {
        sigset_t all, before;
        sigfillset(&all); /* on Linux, the mask is that of this thread alone */
        sigprocmask(SIG_SETMASK, &all, &before);
        pid_t child =
            start.clone(pass_on, start.stacks + 2 * STACK_BYTES, CLONE_VM | CLONE_VFORK, &start);
        if (child > 0)
            waitpid(child, NULL, __WCLONE);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    free(start.environment);
    free(start.stacks);
}

void collector_start(const char *node_folder, uint32_t step_id)
{
    char lock_path[PATH_MAX];
    snprintf(lock_path, sizeof lock_path, "%s/" COLLECTOR_LOCK_NAME ".%u", node_folder, step_id);
    int lock_fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (lock_fd < 0)
        return;
    if (flock(lock_fd, LOCK_EX | LOCK_NB) == 0)
        start_detached(node_folder, lock_fd);
    close(lock_fd);
}
