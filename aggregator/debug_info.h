/* The frames at an address, from one file's DWARF. For symbols.c. */
#ifndef MPIPROF_DEBUG_INFO_H
#define MPIPROF_DEBUG_INFO_H

#include <elfutils/libdw.h>
#include <glib.h>

#include "aggregator/symbols.h"

struct debug_info;

/* Both arguments must outlast it. Names and paths are interned in `strings`. */
struct debug_info *debug_info_create(Dwarf *dwarf, GStringChunk *strings);
void debug_info_destroy(struct debug_info *info);

/* Appends to `frames` (of struct frame), innermost first; nothing if no unit covers the address.
 * A frame's `function` is NULL where DWARF gives no name. */
void debug_info_frames(struct debug_info *info, uint64_t address, GArray *frames);

#endif
