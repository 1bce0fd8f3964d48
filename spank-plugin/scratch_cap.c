#include "spank-plugin/scratch_cap.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/path.h"

/* Of Linux 5.2, and in glibc's headers only since 2.36. */
#ifndef SYS_open_tree
#define SYS_open_tree 428
#define SYS_move_mount 429
#endif
#ifndef OPEN_TREE_CLONE
#define OPEN_TREE_CLONE 1
#define MOVE_MOUNT_F_EMPTY_PATH 4
#endif

/* Each step keeps to the site's limit by itself, and steps may run at once. */
#define STEPS_AT_THE_LIMIT 2
#define SPARE_BYTES (8 << 20)
#define BYTES_PER_FILE 4096
#define SOURCE "mpiprof"
#define FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define CAP_FORMAT "size=%" PRIu64 ",nr_inodes=%" PRIu64

static bool is_mount_point(const char *folder)
{
    char parent[PATH_MAX];
    struct stat inside, outside;
    return path_join(parent, folder, "..") == 0 && lstat(folder, &inside) == 0 &&
           lstat(parent, &outside) == 0 && inside.st_dev != outside.st_dev;
}

/* Under EntireStepInNS, slurmstepd has the job's view, which the epilog will not have. */
static bool has_view_of_node(void)
{
    struct stat own, first;
    return stat("/proc/self/ns/mnt", &own) == 0 && stat("/proc/1/ns/mnt", &first) == 0 &&
           own.st_ino == first.st_ino;
}

static bool can_copy_mounts(const char *folder)
{
    int fd = (int)syscall(SYS_open_tree, AT_FDCWD, folder, O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

int scratch_cap_mount(const char *folder, uint64_t limit, uid_t uid, gid_t gid)
{
    struct statfs system;
    if (statfs(folder, &system) < 0 || system.f_type != TMPFS_MAGIC || !has_view_of_node() ||
        !can_copy_mounts(folder))
        return -1;
    char options[160];
    int length = snprintf(options, sizeof options, "mode=700,uid=%u,gid=%u", uid, gid);
    const uint64_t size = STEPS_AT_THE_LIMIT * limit + SPARE_BYTES;
    if (limit != 0 && size > limit)
        snprintf(options + length, sizeof options - (size_t)length, "," CAP_FORMAT, size,
                 size / BYTES_PER_FILE);
    return mount(SOURCE, folder, "tmpfs", FLAGS, options);
}

void scratch_cap_widen(const char *folder)
{
    /* By its descriptor, since mount() would follow a link. */
    int fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    struct statfs system;
    if (fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC) {
        char path[32], options[96];
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        snprintf(options, sizeof options, CAP_FORMAT,
                 (uint64_t)system.f_blocks * (uint64_t)system.f_bsize + SPARE_BYTES,
                 (uint64_t)system.f_files + SPARE_BYTES / BYTES_PER_FILE);
        mount(NULL, path, NULL, MS_REMOUNT | FLAGS, options);
    }
    close(fd);
}

uint64_t scratch_cap_used(const char *folder)
{
    struct statfs system;
    if (!is_mount_point(folder) || statfs(folder, &system) < 0)
        return 0;
    return (uint64_t)(system.f_blocks - system.f_bfree) * (uint64_t)system.f_bsize;
}

void scratch_cap_find(const char *name, char folder[PATH_MAX])
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (mounts == NULL)
        return;
    char line[2 * PATH_MAX];
    for (struct mntent found, *entry;
         (entry = getmntent_r(mounts, &found, line, sizeof line)) != NULL;) {
        if (strcmp(entry->mnt_fsname, SOURCE) == 0 && strcmp(entry->mnt_type, "tmpfs") == 0 &&
            strcmp(basename(entry->mnt_dir), name) == 0) {
            snprintf(folder, PATH_MAX, "%s", entry->mnt_dir);
            break;
        }
    }
    endmntent(mounts);
}

int scratch_cap_unmount(const char *folder)
{
    return path_is_empty(folder, NULL) ? umount2(folder, MNT_DETACH | UMOUNT_NOFOLLOW) : -1;
}

int scratch_cap_copy(const char *folder)
{
    if (!is_mount_point(folder))
        return -1;
    return (int)syscall(SYS_open_tree, AT_FDCWD, folder,
                        OPEN_TREE_CLONE | AT_SYMLINK_NOFOLLOW | O_CLOEXEC);
}

void scratch_cap_attach(int copy, const char *folder)
{
    if (copy >= 0 && !is_mount_point(folder))
        syscall(SYS_move_mount, copy, "", AT_FDCWD, folder, MOVE_MOUNT_F_EMPTY_PATH);
}

bool scratch_cap_is_unused(int copy)
{
    struct statfs system;
    /* A tmpfs without a size counts no blocks. */
    return copy >= 0 && fstatfs(copy, &system) == 0 && system.f_blocks > 0 &&
           system.f_bfree == system.f_blocks;
}
