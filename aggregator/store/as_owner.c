#include "aggregator/store/as_owner.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process.h"

/* The child sends this, and then `length` bytes of answer. */
struct reply {
    int result;
    struct error error;
    size_t length;
};

static _Noreturn void run_child(const char *folder, uid_t owner, owner_work work, void *data,
                                int fd)
{
    struct reply reply = {0};
    GString *answer = g_string_new(NULL);
    if (geteuid() == 0 && owner != 0) {
        process_trim_environment();
        setsid(); /* away from root's terminal */
        reply.result = process_become(owner, PROCESS_USUAL_GROUP, &reply.error);
    }
    if (reply.result == 0)
        reply.result = work(folder, data, answer, &reply.error);
    reply.length = answer->len;
    FILE *file = fdopen(fd, "w");
    fwrite(&reply, sizeof reply, 1, file);
    fwrite(answer->str, 1, answer->len, file);
    _exit(fclose(file) == 0 ? 0 : 1);
}

static bool is_whole(const GString *received, struct reply *reply)
{
    if (received->len < sizeof *reply)
        return false;
    memcpy(reply, received->str, sizeof *reply);
    return received->len - sizeof *reply == reply->length;
}

static bool is_stopped(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid != 0;
}

/* Waits for the whole reply, not for the pipe to close: the child may leave a mailer behind. */
static bool receive(pid_t child, int fd, unsigned timeout_seconds, GString *received,
                    struct reply *reply)
{
    const gint64 deadline = g_get_monotonic_time() + timeout_seconds * G_TIME_SPAN_SECOND;
    while (!is_whole(received, reply)) {
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 200) <= 0) {
            if (g_get_monotonic_time() > deadline || is_stopped(child))
                return false;
            continue;
        }
        char block[65536];
        ssize_t got = read(fd, block, sizeof block);
        if (got <= 0)
            return false;
        g_string_append_len(received, block, got);
    }
    return true;
}

bool as_owner_find(const char *folder, uid_t *owner)
{
    struct stat status;
    if (lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode))
        return false;
    *owner = status.st_uid;
    return status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

int as_owner(uid_t owner, const char *folder, owner_work work, void *data, unsigned timeout_seconds,
             GString *output, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, "%s: %m", folder);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        run_child(folder, owner, work, data, ends[1]);
    }
    close(ends[1]);
    struct reply reply;
    g_autoptr(GString) received = g_string_new(NULL);
    bool whole = child > 0 && receive(child, ends[0], timeout_seconds, received, &reply);
    close(ends[0]);
    if (child < 0)
        return error_set(error, "cannot start a process for %s", folder);
    kill(child, SIGKILL);
    /* One that hangs in a stalled file system cannot be waited for. */
    waitpid(child, NULL, whole ? 0 : WNOHANG);
    if (!whole)
        return error_set(error, "the work on %s was stopped or killed, or took more than %u s",
                         folder, timeout_seconds);
    if (output != NULL)
        g_string_append_len(output, received->str + sizeof reply, (gssize)reply.length);
    return reply.result < 0 ? error_set(error, "%s", reply.error.text) : 0;
}
