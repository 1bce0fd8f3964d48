#include "spank-plugin/memo.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define ENV_MEMO "SLURM_MPIPROF_MEMO"
#define NAME "mpiprof-memo"

void memo_offer(void)
{
    char path[64];
    int fd = memfd_create(NAME, MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)getpid(), fd);
    if (fd >= 0)
        setenv(ENV_MEMO, path, 1);
}

/* On another host, the same path is some other process's file. */
static int open_locked(int lock)
{
    static const char expected[] = "/memfd:" NAME " ";
    char target[sizeof expected] = "";
    const char *path = getenv(ENV_MEMO);
    if (path == NULL || readlink(path, target, sizeof target - 1) < 0 ||
        strcmp(target, expected) != 0)
        return -1;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || flock(fd, lock | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -1;
}

bool memo_read(struct memo *memo)
{
    int fd = open_locked(LOCK_SH);
    if (fd < 0)
        return false;
    bool whole = read(fd, memo, sizeof *memo) == sizeof *memo;
    close(fd);
    return whole;
}

void memo_write(const struct verdict *verdict)
{
    int fd = open_locked(LOCK_EX);
    if (fd < 0)
        return;
    struct memo memo = {0};
    memcpy(memo.key, verdict->key, sizeof memo.key);
    verdict_format(verdict, memo.verdict);
    (void)!write(fd, &memo, sizeof memo);
    close(fd);
}
