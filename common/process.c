#include "common/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

#define NO_GROUP 65534

static const char *const kept_variables[] = {
    "PATH=", "LANG=", "TZ=", "MPIPROF_POLICY=", "SLURM_CONF=", "SLURM_CONF_SERVER="};
#define KEPT_COUNT (sizeof kept_variables / sizeof *kept_variables)

/* Takes no lock, since it runs between fork and exec in programs that have threads. */
void process_trim_environment(void)
{
    static char *kept[KEPT_COUNT + 1];
    size_t count = 0;
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        for (size_t i = 0; i < KEPT_COUNT && count < KEPT_COUNT; i++) {
            if (strncmp(*entry, kept_variables[i], strlen(kept_variables[i])) == 0)
                kept[count++] = *entry;
        }
    }
    kept[count] = NULL;
    environ = kept;
}

/* srun and mpirun wait until every copy of a job's descriptors is closed. */
static void keep_only_output(int output)
{
    dup2(output, STDOUT_FILENO);
    fcntl(STDOUT_FILENO, F_SETFD, 0);
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDERR_FILENO);
#ifdef SYS_close_range
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0)
        return;
#endif
    for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd > STDERR_FILENO; fd--)
        close((int)fd);
}

static _Noreturn void run_detached(void (*work)(void *), void *data, int output)
{
    if (setsid() >= 0 && fork() == 0) {
        keep_only_output(output);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        signal(SIGCHLD, SIG_DFL);
        signal(SIGALRM, SIG_DFL);
        signal(SIGTERM, SIG_DFL);
        signal(SIGPIPE, SIG_IGN); /* the caller may have stopped waiting */
        work(data);
    }
    _exit(0);
}

static ssize_t read_until_closed(int fd, int wait_ms, char *output, size_t size)
{
    const int64_t deadline_ms = (int64_t)(clock_monotonic_ns() / 1000000) + wait_ms;
    size_t length = 0;
    for (;;) {
        int64_t left_ms = deadline_ms - (int64_t)(clock_monotonic_ns() / 1000000);
        int ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, left_ms > 0 ? (int)left_ms : 0);
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready <= 0) {
            errno = ETIMEDOUT;
            return -1;
        }
        char surplus[256];
        ssize_t got = length < size ? read(fd, output + length, size - length)
                                    : read(fd, surplus, sizeof surplus);
        if (got <= 0)
            return (ssize_t)length;
        length += length < size ? (size_t)got : 0;
    }
}

ssize_t process_detach(void (*work)(void *data), void *data, int wait_ms, void *output, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t child = fork();
    if (child == 0)
        run_detached(work, data, ends[1]);
    close(ends[1]);
    ssize_t length = -1;
    if (child > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
        length = read_until_closed(ends[0], wait_ms, output, size);
    }
    int saved_errno = errno;
    close(ends[0]);
    errno = saved_errno;
    return length;
}

static void run_program(void *data)
{
    char **argv = data;
    process_trim_environment();
    if (chdir("/") == 0)
        execv(argv[0], argv);
}

ssize_t process_detach_program(const char *const argv[], int wait_ms, void *output, size_t size)
{
    return process_detach(run_program, (void *)argv, wait_ms, output, size);
}

int process_become(uid_t uid, gid_t gid, struct error *error)
{
    if (getuid() == uid && geteuid() == uid)
        return 0;
    const struct passwd *account = getpwuid(uid);
    if (gid == PROCESS_USUAL_GROUP)
        gid = account != NULL ? account->pw_gid : NO_GROUP;
    int grouped =
        account != NULL ? initgroups(account->pw_name, account->pw_gid) : setgroups(0, NULL);
    if (grouped < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(error, "cannot become user %u: %m", (unsigned)uid);
    return 0;
}
