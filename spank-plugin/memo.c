#include "spank-plugin/memo.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sampler/preload/hash.h"
#include "spank-plugin/variables.h"

#define NAME "mpiprof-memo"
#define FILE_BYTES (MEMO_KEY_SIZE + VERDICT_TEXT_SIZE)

void memo_key(uint64_t job_id, const char *request, bool any_executable, char key[MEMO_KEY_SIZE])
{
    snprintf(key, MEMO_KEY_SIZE, "%c%" PRIu64 ".%" PRIx64, any_executable ? '+' : '-', job_id,
             hash_text(0, request));
}

enum memo_fit memo_fit(const struct memo *memo, uint64_t job_id, const char *request)
{
    char key[MEMO_KEY_SIZE];
    if (memo->key == NULL)
        return MEMO_OF_OTHER_REQUEST;
    memo_key(job_id, request, true, key);
    if (strcmp(memo->key + 1, key + 1) != 0)
        return MEMO_OF_OTHER_REQUEST;
    return memo->key[0] == key[0] ? MEMO_HOLDS : MEMO_OF_OTHER_EXECUTABLE;
}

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

static const char *unless_empty(const char *text)
{
    return text != NULL && text[0] != '\0' ? text : NULL;
}

/* The file holds the key and the verdict, each ended by a zero byte. */
static void read_file(struct memo *memo)
{
    static char *text; /* an array would cost every step a mapping */
    int fd = open_locked(LOCK_SH);
    if (fd < 0)
        return;
    if (text == NULL)
        text = malloc(FILE_BYTES + 2);
    ssize_t length = text != NULL ? read(fd, text, FILE_BYTES) : -1;
    if (length > 0) {
        text[length] = text[length + 1] = '\0';
        *memo = (struct memo){unless_empty(text), unless_empty(text + strlen(text) + 1)};
    }
    close(fd);
}

void memo_take(struct memo *memo)
{
    /* The texts of the environment with which a process started are never freed. */
    const char *key = unless_empty(getenv(ENV_DECIDED));
    if (key != NULL)
        *memo = (struct memo){key, unless_empty(getenv(ENV_VERDICT))};
    else if (memo->key == NULL)
        read_file(memo);
    unsetenv(ENV_VERDICT);
    unsetenv(ENV_DECIDED);
    unsetenv(ENV_TICKET);
}

void memo_leave(const struct memo *memo)
{
    int fd = memo_may_write(FILE_BYTES) ? open_locked(LOCK_EX) : -1;
    if (fd < 0)
        return;
    dprintf(fd, "%s%c%s%c", memo->key, 0, memo->verdict != NULL ? memo->verdict : "", 0);
    close(fd);
}

bool memo_may_write(size_t bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= bytes;
}
