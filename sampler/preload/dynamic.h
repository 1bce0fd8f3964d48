/* The dynamic section of a loaded module. Unlike dlsym(), reading it runs no constructor, allocates
 * nothing and needs no libdl. */
#ifndef MPIPROF_DYNAMIC_H
#define MPIPROF_DYNAMIC_H

#include "sampler/preload/modules.h"

struct relocations {
    const ElfW(Rela) * all;
    size_t count;
};

/* What the module lacks is NULL or 0. */
struct dynamic {
    word bias;
    const ElfW(Dyn) * entries;
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
    struct relocations data, calls; /* without those that name no symbol */
};

struct dynamic dynamic_read(const struct dl_phdr_info *module);

/* The module's own definition of `name`, in any version; or NULL. */
void *dynamic_find(const struct dynamic *dynamic, const char *name);

/* The first definition among the modules that were loaded after the sampler, in any scope; or NULL.
 */
void *dynamic_find_next(const char *name);

/* The C library's own definition, and no interceptor's; or NULL. */
void *dynamic_find_in_libc(const char *name);

#endif
