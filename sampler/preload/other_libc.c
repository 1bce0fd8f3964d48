#include "sampler/preload/other_libc.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/preload/basics.h"
#include "sampler/preload/binding.h"

typedef void (*fork_handler)(void);

/* glibc links its pthread_atfork() into the caller, where it needs this. musl has only that one. */
int register_atfork(fork_handler, fork_handler, fork_handler, void *) __asm__("__register_atfork")
    __attribute__((weak));

void call_in_forked_children(fork_handler handler)
{
    if (register_atfork != NULL)
        register_atfork(NULL, NULL, handler, NULL);
    else
        FORWARD(binding_next("pthread_atfork", 0), 0, 0, (word)handler);
}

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
