/* The writing side of the rank file. It keeps no descriptor open, and touches only pages that the
 * file system has reserved, so a full disk cannot raise SIGBUS. Safe in any thread. */
#ifndef MPIPROF_ARENA_H
#define MPIPROF_ARENA_H

#include <stddef.h>

#include "common/error.h"
#include "common/rank_file.h"
#include "sampler/preload/basics.h"

/* The mapped file; NULL before arena_create(). */
extern INTERNAL struct rank_header *arena;

/* Makes a file of at most `max_bytes` in `folder`, and the folder too, under a hidden name. */
int arena_create(const char *folder, size_t max_bytes, struct error *error);

/* Gives the file the name that the collector looks for, once the header is filled in. */
int arena_publish(struct error *error);

/* A zeroed row, or NULL if there is no room. Readers ignore it until row_publish(). */
void *row_create(size_t size);

/* How many bytes rows may still take. */
size_t arena_room(void);

/* In a forked child: swaps the mapping for private memory, which also gives up the lock. */
void arena_abandon(void);

static inline row_ref row_ref_of(const void *row)
{
    return (row_ref)((const char *)row - (const char *)arena);
}

static inline void *row_at(row_ref ref)
{
    return (char *)arena + ref;
}

static inline row_ref row_publish(void *row, enum row_type type)
{
    STORE(((struct row_head *)row)->type, type);
    return row_ref_of(row);
}

static inline void arena_flag(enum rank_flag flag)
{
    if ((PEEK(arena->flags) & flag) != flag)
        __atomic_fetch_or(&arena->flags, flag, __ATOMIC_RELAXED);
}

#endif
