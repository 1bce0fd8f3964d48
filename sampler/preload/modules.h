/* The executable and the shared libraries that are loaded in this process. */
#ifndef MPIPROF_MODULES_H
#define MPIPROF_MODULES_H

#include <link.h>

#include "common/rank_file.h"
#include "sampler/preload/basics.h"

/* The addresses from `start` on, `size` of them. */
struct address_range {
    word start, size;
};

static inline bool range_holds(struct address_range range, word address)
{
    return address - range.start < range.size;
}

/* Whether `address` is in the sampler itself. The linker marks where that begins and ends. */
static inline bool sampler_holds(word address)
{
    extern INTERNAL const char __ehdr_start[], _end[];
    return address >= (word)__ehdr_start && address < (word)_end;
}

/* From the first to the last byte that a module has mapped. */
struct address_range module_range(const struct dl_phdr_info *module);

/* The first segment of a type, or NULL. */
const ElfW(Phdr) * module_segment(const struct dl_phdr_info *module, ElfW(Word) type);

/* Fills in the module that holds `address`; false if none does. */
bool module_find(word address, struct dl_phdr_info *module);

/* Whether a file name is that of an MPI's Fortran or C++ layer. */
bool module_is_binding(const char *path);

/* One range around all such layers. It may hold other code too. */
struct address_range modules_binding_range(void);

/* The row of the module that holds `address`, which is written if it is new; or 0. */
row_ref module_row_for(word address);

/* Writes a row for each module that has none. */
void modules_record_all(void);

#endif
