#include "sampler/preload/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/environment.h"

#define GROWTH_BYTES (32U << 10)
#define ROUND_UP(size, unit) (((size) + (unit)-1) / (unit) * (unit))

struct rank_header *arena;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char path[PATH_MAX];
static ino_t inode;
static size_t mapped_bytes, reserved_bytes;
static bool cannot_grow;

/* These write every change to a new block, so a reservation does not prevent SIGBUS. */
static bool copies_on_write(int fd)
{
    enum {
        BTRFS = (int)0x9123683e,
        ZFS = 0x2fc12fc1,
        BCACHEFS = (int)0xca451a4e
    };
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return false;
    int type = (int)system.f_type;
    return type == BTRFS || type == ZFS || type == BCACHEFS;
}

static int reserve(int fd, size_t bytes)
{
    /* Past this limit the kernel would also send SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    int failure;
    do
        failure = posix_fallocate(fd, (off_t)reserved_bytes, (off_t)(bytes - reserved_bytes));
    while (failure == EINTR);
    if (failure != 0) {
        errno = failure;
        return -1;
    }
    reserved_bytes = bytes;
    return 0;
}

static void make_folders(const char *folder)
{
    char partial[PATH_MAX];
    snprintf(partial, sizeof partial, "%s/", folder);
    for (char *slash = strchr(partial + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(partial, 0700);
        *slash = '/';
    }
}

static int create_file(const char *folder)
{
    if (snprintf(path, sizeof path, "%s/." RANK_FILE_PREFIX "%d.%" PRIx64, folder, getpid(),
                 clock_monotonic_ns()) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    /* An earlier step's collector may remove the empty folder just as it is made. */
    for (int attempt = 0;; attempt++) {
        int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 || errno != ENOENT || attempt == 4)
            return fd;
        make_folders(folder);
    }
}

static int map_file(int fd, const char *folder, size_t max_bytes, struct error *error)
{
    struct stat folder_status, file_status;
    if (lstat(folder, &folder_status) != 0 || fstat(fd, &file_status) != 0)
        return error_set(error, "cannot inspect %s: %m", folder);
    if (!S_ISDIR(folder_status.st_mode) || folder_status.st_uid != file_status.st_uid)
        return error_set(error, "%s is not this user's folder", folder);
    if (copies_on_write(fd))
        return error_set(error, "%s is on a copy-on-write file system; use a tmpfs", folder);
    if (flock(fd, LOCK_SH | LOCK_NB) != 0 || fchmod(fd, 0600) != 0 ||
        reserve(fd, GROWTH_BYTES) != 0)
        return error_set(error, "cannot write to %s: %m", folder);
    void *mapping = mmap(NULL, max_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return error_set(error, "cannot map a file in %s: %m", folder);
    inode = file_status.st_ino;
    mapped_bytes = max_bytes;
    arena = mapping;
    return 0;
}

int arena_create(const char *folder, size_t max_bytes, struct error *error)
{
    int fd = create_file(folder);
    if (fd < 0)
        return error_set(error, "cannot write to %s: %m", folder);
    reserved_bytes = 0;
    cannot_grow = false;
    int result = map_file(fd, folder, ROUND_UP(max_bytes, GROWTH_BYTES), error);
    close(fd);
    if (result != 0) {
        unlink(path);
        return -1;
    }
    arena->magic = RANK_FILE_MAGIC;
    arena->version = RANK_FILE_VERSION;
    arena->calls_checksum = calls_checksum();
    arena->first_row = arena->used = ROUND_UP(sizeof *arena, ROW_ALIGNMENT);
    return 0;
}

int arena_publish(struct error *error)
{
    char hidden[PATH_MAX];
    memcpy(hidden, path, sizeof path);
    char *dot = strrchr(path, '/') + 1;
    memmove(dot, dot + 1, strlen(dot));
    if (rename(hidden, path) == 0)
        return 0;
    error_set(error, "cannot rename %s: %m", hidden);
    unlink(hidden);
    return -1;
}

static bool grow(size_t bytes)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    bool grown = fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode &&
                 reserve(fd, ROUND_UP(bytes, GROWTH_BYTES)) == 0;
    if (fd >= 0)
        close(fd);
    return grown;
}

void *row_create(size_t size)
{
    size = ROUND_UP(size, ROW_ALIGNMENT);
    if (PEEK(cannot_grow) && PEEK(arena->used) + size > PEEK(reserved_bytes))
        return NULL;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    struct row_head *row = NULL;
    size_t end = arena->used + size;
    if (end <= reserved_bytes || (end <= mapped_bytes && grow(end))) {
        row = row_at(arena->used);
        row->size = (uint32_t)size;
        STORE(arena->used, (uint32_t)end);
    } else {
        /* A small row that does not fit ends the attempts, which cost system calls. */
        POKE(cannot_grow, cannot_grow || size <= GROWTH_BYTES);
        arena_flag(RANK_SCRATCH_FULL);
    }
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return row;
}

size_t arena_room(void)
{
    return mapped_bytes - PEEK(arena->used);
}

void arena_abandon(void)
{
    (void)mmap(arena, mapped_bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    cannot_grow = true;
    reserved_bytes = 0;
}
