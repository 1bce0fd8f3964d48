/* A container or a software stack may bring musl, or an older glibc than the one that the sampler
 * was built with. The loader ends any program whose preload needs a symbol or a version that it
 * lacks. So the sampler has some functions itself, and is linked to old_glibc_names.c. */
#ifndef MPIPROF_OTHER_LIBC_H
#define MPIPROF_OTHER_LIBC_H

/* pthread_atfork(), for the child alone. */
void call_in_forked_children(void (*handler)(void));

#endif
