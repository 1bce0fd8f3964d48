/* A container or a software stack may bring musl, or an older glibc than the one that the sampler
 * was built with. The loader ends any program whose preload needs a symbol or a version that it
 * lacks. So the sampler has some functions itself, looks others up, and is linked to
 * libdl_names.c. */
#ifndef MPIPROF_OTHER_LIBC_H
#define MPIPROF_OTHER_LIBC_H

#include <pthread.h>

/* An older glibc has these in libpthread, and to name that would slow every process's start. */
struct thread_functions {
    __typeof__(pthread_key_create) *key_create;
    __typeof__(pthread_setspecific) *setspecific;
    __typeof__(pthread_getattr_np) *getattr_np;
    __typeof__(pthread_attr_getstack) *attr_getstack;
};

/* NULL in a process that can have no threads. Until it has succeeded, it takes the loader's lock.
 */
const struct thread_functions *thread_functions(void);

/* pthread_atfork(), for the child alone. */
void call_in_forked_children(void (*handler)(void));

#endif
