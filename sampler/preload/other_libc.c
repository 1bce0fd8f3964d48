#include "sampler/preload/other_libc.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/preload/basics.h"
#include "sampler/preload/binding.h"

#define LOOK_UP(name) POKE(found.name, (__typeof__(found.name))binding_next("pthread_" #name, 0))

const struct thread_functions *thread_functions(void)
{
    static struct thread_functions found;
    static bool has_all;
    if (!LOAD(has_all)) {
        LOOK_UP(key_create);
        LOOK_UP(setspecific);
        LOOK_UP(getattr_np);
        LOOK_UP(attr_getstack);
        STORE(has_all, PEEK(found.key_create) != NULL);
    }
    return LOAD(has_all) ? &found : NULL;
}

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
