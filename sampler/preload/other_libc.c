#include "sampler/preload/other_libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/preload/dynamic.h"

static void *look_up(void **cache, const char *name)
{
    if (PEEK(*cache) == NULL)
        POKE(*cache, dynamic_find_next(name));
    return PEEK(*cache);
}

/* glibc 2.32 and 2.34 moved these into libc, under new versions. With an older one they fail unless
 * the process has libdl or libpthread, as every MPI does. */
#define LOOKED_UP(type, name, failure, parameters, ...)                                            \
    INTERNAL type name parameters                                                                  \
    {                                                                                              \
        static void *cache;                                                                        \
        __typeof__(name) *next = look_up(&cache, #name);                                           \
        return next != NULL ? next(__VA_ARGS__) : (failure);                                       \
    }

/* clang-format off */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
LOOKED_UP(int, dladdr, 0, (const void *address, Dl_info *info), address, info)
LOOKED_UP(int, dlclose, -1, (void *handle), handle)
LOOKED_UP(char *, dlerror, NULL, (void))
LOOKED_UP(void *, dlopen, NULL, (const char *file, int mode), file, mode)
LOOKED_UP(void *, dlsym, NULL, (void *handle, const char *name), handle, name)
LOOKED_UP(int, pthread_attr_getstack, ENOSYS, (const pthread_attr_t *attr, void **start, size_t *size),
          attr, start, size)
LOOKED_UP(int, pthread_getattr_np, ENOSYS, (pthread_t thread, pthread_attr_t *attr), thread, attr)
LOOKED_UP(int, pthread_key_create, ENOSYS, (pthread_key_t *key, void (*end)(void *)), key, end)
LOOKED_UP(int, pthread_setspecific, ENOSYS, (pthread_key_t key, const void *value), key, value)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
/* clang-format on */

/* Likely names of variables. The MPI libraries do without them, so such a program works. */
INTERNAL char *basename(const char *filename)
{
    char *slash = strrchr(filename, '/');
    return slash != NULL ? slash + 1 : (char *)filename;
}

INTERNAL int flock(int fd, int operation)
{
    return (int)syscall(SYS_flock, fd, operation);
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
        FORWARD(dynamic_find_next("pthread_atfork"), 0, 0, (word)handler);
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

#if defined(__aarch64__)
/* GCC's atomics ask by this name which instructions there are, and musl lacks it. */
INTERNAL unsigned long ask_for_auxiliary(unsigned long type) __asm__("__getauxval");

unsigned long ask_for_auxiliary(unsigned long type)
{
    return getauxval(type);
}
#endif
