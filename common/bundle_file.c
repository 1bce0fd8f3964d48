#include "common/bundle_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* Stands where something is missing. It is no frame, so every reader reports it. */
#define SCAR "(cut here)"

/* All fields are little-endian. */
struct mark {
    uint32_t magic, size;
    uint64_t length, length_inverted; /* a skippable frame has no checksum */
};
G_STATIC_ASSERT(sizeof(struct mark) == BUNDLE_MARK_SIZE);

static struct mark mark_for(uint64_t length)
{
    return (struct mark){GUINT32_TO_LE(ZSTD_MAGIC_SKIPPABLE_START + 1), GUINT32_TO_LE(16),
                         GUINT64_TO_LE(length), GUINT64_TO_LE(~length)};
}

bool bundle_file_is_mark(const void *bytes, size_t size)
{
    struct mark found;
    if (size < sizeof found)
        return false;
    memcpy(&found, bytes, sizeof found);
    const struct mark expected = mark_for(GUINT64_FROM_LE(found.length));
    return memcmp(&found, &expected, sizeof found) == 0;
}

uint64_t bundle_file_sealed_length(int fd)
{
    struct mark mark;
    ssize_t size = pread(fd, &mark, sizeof mark, 0);
    return size > 0 && bundle_file_is_mark(&mark, (size_t)size) ? GUINT64_FROM_LE(mark.length) : 0;
}

/* Taken after the mark is read, it is never behind a mark that a writer has just renewed. */
static uint64_t real_length(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int bundle_file_check(int fd, struct error *error)
{
    uint64_t marked = bundle_file_sealed_length(fd);
    uint64_t real = real_length(fd);
    if (marked == 0)
        return error_set(error, real == 0 ? "it is empty" : "its start is cut or altered");
    if (real < marked)
        return error_set(error, "it is cut to %" PRIu64 " of its %" PRIu64 " bytes", real, marked);
    return 0;
}

int bundle_file_write(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return -1;
        done += (size_t)written;
    }
    return 0;
}

static int start_file(int fd)
{
    const struct mark mark = mark_for(sizeof mark);
    if (bundle_file_write(fd, &mark, sizeof mark) == 0)
        return 0;
    int saved_errno = errno;
    if (real_length(fd) < sizeof mark)
        (void)!ftruncate(fd, 0);
    errno = saved_errno;
    return -1;
}

static int prepare(int fd, const char *path, struct error *error)
{
    struct stat status;
    uint64_t marked = bundle_file_sealed_length(fd);
    int result = fstat(fd, &status);
    if (result == 0 && !S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return error_set(error, "%s is not a regular file", path);
    }
    if (result == 0 && status.st_size == 0)
        result = start_file(fd);
    else if (result == 0 && (uint64_t)status.st_size < marked)
        result = bundle_file_write(fd, SCAR, strlen(SCAR));
    return result == 0 ? 0 : error_set(error, "cannot write %s: %m", path);
}

int bundle_file_open(const char *path, struct error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (mkdir(folder, 0755) != 0 && errno != EEXIST)
        return error_set(error, "cannot make %s: %m", folder);
    int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);
    if (fd < 0)
        return error_set(error, "cannot write %s: %m", path);
    if (prepare(fd, path, error) == 0)
        return fd;
    int saved_errno = errno;
    close(fd);
    errno = saved_errno;
    return -1;
}

int bundle_file_append_file(int fd, const char *path)
{
    int source = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (source < 0)
        return -1;
    bool is_cut = bundle_file_check(source, NULL) != 0;
    char block[65536];
    ssize_t got;
    while ((got = read(source, block, sizeof block)) > 0 &&
           bundle_file_write(fd, block, (size_t)got) == 0)
        continue;
    close(source);
    if (got != 0)
        return -1;
    return is_cut ? bundle_file_write(fd, SCAR, strlen(SCAR)) : 0;
}

void bundle_file_seal(int fd)
{
    /* A damaged mark stays: it is all that tells of the damage. */
    if (bundle_file_sealed_length(fd) == 0)
        return;
    const struct mark mark = mark_for(real_length(fd));
    /* On Linux, even pwrite() obeys O_APPEND. */
    int flags = fcntl(fd, F_GETFL);
    if (fcntl(fd, F_SETFL, flags & ~O_APPEND) == 0)
        (void)!pwrite(fd, &mark, sizeof mark, 0);
    fcntl(fd, F_SETFL, flags);
}
