/* No MPI library: a third of its time is in a function that is named as a static MPI's would be.
 * Between its work it makes calls that a signal would interrupt, and fails if one is.
 *
 *   hot_serial forever             prints its process id, and never ends
 *   hot_serial deny COMMAND...     runs COMMAND where perf_event_open is refused */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "await_collector.h"
#include "hot_work.h"

static double spent;

static __attribute__((noipa)) void MPI_Static_wait(void)
{
    HOT_WORK(0.01, spent);
}

static __attribute__((noipa)) void serial_work(void)
{
    HOT_WORK(0.02, spent);
}

static int run_without_perf_event(char **command)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(command[0], command);
    return 127;
}

static int fork_and_wait(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0 && waitpid(child, NULL, 0) == child ? 0 : -1;
}

int main(int argc, char **argv)
{
    if (argc > 2)
        return run_without_perf_event(argv + 2);
    /* Blocked, any signal stays pending, even one that would have been ignored. */
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    await_collector();
    if (argc == 2)
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (int round = 0; round < 20 || argc == 2; round++) {
        serial_work();
        MPI_Static_wait();
        if (poll(NULL, 0, 1) != 0 || nanosleep(&(struct timespec){0, 1000000}, NULL) != 0 ||
            fork_and_wait() != 0)
            return 1;
    }
    return sigtimedwait(&signals, NULL, &(struct timespec){0}) < 0 ? 0 : 2;
}
