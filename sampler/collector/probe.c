#include "sampler/collector/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

char *probe_state_path(const struct probe_node *node, const struct rank_view *rank,
                       const char *name)
{
    return g_strdup_printf("%s/%s.%s", node->folder, name, rank->id);
}

static int reserve(int fd, size_t size, bool create)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return EBADMSG;
    if (create && status.st_size == 0)
        return posix_fallocate(fd, 0, (off_t)size);
    return status.st_size == (off_t)size ? 0 : EBADMSG;
}

void *probe_state_map(const struct probe_node *node, const struct rank_view *rank, const char *name,
                      size_t size, bool create)
{
    g_autofree char *path = probe_state_path(node, rank, name);
    int fd =
        open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | (create ? O_CREAT : 0), 0600);
    if (fd < 0)
        return NULL;
    int failure = reserve(fd, size, create);
    void *mapping =
        failure != 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    failure = failure != 0 ? failure : errno;
    close(fd);
    errno = failure;
    return mapping == MAP_FAILED ? NULL : mapping;
}

void probe_state_unmap(void *state, size_t size)
{
    if (state != NULL)
        munmap(state, size);
}

bool probe_state_read(const struct probe_node *node, const struct rank_view *rank, const char *name,
                      void *copy, size_t size)
{
    void *state = probe_state_map(node, rank, name, size, false);
    if (state == NULL)
        return false;
    memcpy(copy, state, size);
    munmap(state, size);
    return true;
}
