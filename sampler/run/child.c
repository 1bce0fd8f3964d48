#include "sampler/run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"

#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127
/* Slurm signals the processes of a step one after another. */
#define SIGNAL_SPREAD_US 20000

/* A terminal, a launcher or Slurm signals the program as well as us, and kill(1) only us. A
 * witness in our process group, which nobody would signal alone, tells the two apart. */
struct witness {
    pid_t pid;
    int socket;
};

static bool take_pending(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
}

static void die_with_parent(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
}

static struct witness witness_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        for (int number; recv(ends[1], &number, sizeof number, 0) == sizeof number;) {
            bool seen = take_pending(number);
            send(ends[1], &seen, sizeof seen, MSG_NOSIGNAL);
        }
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    return (struct witness){pid, ends[0]};
}

static bool witness_saw(const struct witness *witness, int number)
{
    bool seen = false;
    if (send(witness->socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number)
        recv(witness->socket, &seen, sizeof seen, 0);
    return seen;
}

static void witness_stop(const struct witness *witness)
{
    close(witness->socket);
    if (witness->pid > 0)
        waitpid(witness->pid, NULL, 0);
}

/* All but those of job control, which stop and wake us along with the program. */
static sigset_t relayed_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    sigdelset(&signals, SIGCONT);
    return signals;
}

static void relay(int number, pid_t child, const struct witness *witness)
{
    g_usleep(SIGNAL_SPREAD_US);
    if (number < SIGRTMIN)
        take_pending(number);
    if (!witness_saw(witness, number) || getpgid(child) != getpgrp())
        kill(child, number);
}

int child_exec(char **argv, char **environment)
{
    execvpe(argv[0], argv, environment);
    log_error("cannot run %s: %m", argv[0]);
    return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

int child_attempt(void (*work)(void *data), void *data, size_t size, int seconds)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        die_with_parent(parent);
        work(data);
        _exit(write(ends[1], data, size) < 0);
    }
    close(ends[1]);
    struct pollfd answer = {.fd = ends[0], .events = POLLIN};
    bool answered =
        poll(&answer, 1, seconds * 1000) > 0 && read(ends[0], data, size) == (ssize_t)size;
    close(ends[0]);
    if (answered)
        waitpid(child, NULL, 0);
    else if (child > 0)
        kill(child, SIGKILL);
    return answered ? 0 : -1;
}

int child_run(char **argv, char **environment)
{
    sigset_t signals = relayed_signals(), inherited_mask;
    sigprocmask(SIG_BLOCK, &signals, &inherited_mask);
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);
    struct witness witness = witness_start();
    pid_t parent = getpid(), child = fork();
    if (child <= 0) {
        /* If there is no process to spare, the program gets this one. */
        if (child == 0)
            die_with_parent(parent);
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        _exit(child_exec(argv, environment));
    }
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&signals, NULL);
        if (number > 0 && number != SIGCHLD)
            relay(number, child, &witness);
    }
    witness_stop(&witness);
    return status;
}

int child_finish(void (*work)(void *data), void *data, int seconds)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        take_pending(endings[i]); /* that one was meant for the program */
        sigaddset(&awaited, endings[i]);
    }
    pid_t child = fork();
    if (child == 0) {
        work(data);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_sec = seconds});
        if (number != SIGCHLD && (number > 0 || errno != EINTR)) {
            kill(child, SIGKILL);
            break;
        }
    }
    return status == 0 ? 0 : -1;
}

void child_end_like(int status)
{
    if (!WIFSIGNALED(status))
        exit(WEXITSTATUS(status));
    int number = WTERMSIG(status);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core would replace the program's */
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    exit(128 + number);
}
