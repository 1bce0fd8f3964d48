/* Where the functions of an ELF file start, by the index of its unwind table. A stripped file has
 * that too, so its samples can be grouped by function even though the names are gone. */
#ifndef MPIPROF_FUNCTION_STARTS_H
#define MPIPROF_FUNCTION_STARTS_H

#include <glib.h>
#include <stdint.h>

/* Ascending uint64_t addresses; none if the file cannot be read or has no index. */
GArray *function_starts_read(const char *path);

/* The last start at or before `address`, or 0. */
uint64_t function_starts_find(const GArray *starts, uint64_t address);

#endif
