/* A container or a software stack may bring an older glibc than the one that the sampler was built
 * with, and the loader ends any program whose preload needs a newer symbol version. So the sampler
 * has these functions itself, and is linked to the stand-ins of old_glibc_names.c. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/preload/basics.h"

#if __GLIBC_PREREQ(2, 33)
INTERNAL int fstat(int fd, struct stat *buf)
{
    return (int)syscall(SYS_fstat, fd, buf);
}

INTERNAL int lstat(const char *file, struct stat *buf)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, file, buf, AT_SYMLINK_NOFOLLOW);
}
#endif

#if __GLIBC_PREREQ(2, 38)
/* Its headers send strtol() to a new version, which also reads binary numbers. */
long old_strtol(const char *text, char **end, int base) __asm__("strtol");
INTERNAL long new_strtol(const char *text, char **end, int base) __asm__("__isoc23_strtol");

long new_strtol(const char *text, char **end, int base)
{
    return old_strtol(text, end, base);
}
#endif
