/* What the sampler cannot take from the C library as others do. other_libc.c has hidden functions
 * under their usual names, which the rest of the sampler gets without knowing:
 *
 * - A container or a software stack may bring musl, or an older glibc than the sampler was built
 *   with. The loader ends any program whose preload needs a symbol or a version that it lacks.
 * - A program's variable, such as `char basename[256]`, takes the place of the function. */
#ifndef MPIPROF_OTHER_LIBC_H
#define MPIPROF_OTHER_LIBC_H

/* pthread_atfork(), for the child alone. */
void call_in_forked_children(void (*handler)(void));

#endif
