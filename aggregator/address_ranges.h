/* Finds what covers an address. libdw's own look-ups are linear, or need an index that Clang does
 * not write. */
#ifndef MPIPROF_ADDRESS_RANGES_H
#define MPIPROF_ADDRESS_RANGES_H

#include <glib.h>
#include <stdint.h>

/* Free it with g_array_unref(). */
GArray *address_ranges_create(void);

/* Of ranges with one start, the one of the highest `preference` counts. */
void address_ranges_add(GArray *ranges, uint64_t start, uint64_t end, int preference,
                        const void *value);

/* Call this between the last addition and the first look-up. */
void address_ranges_sort(GArray *ranges);

/* The value of the range that starts last at or below `address`, if it reaches it. Else NULL. */
const void *address_ranges_find(const GArray *ranges, uint64_t address);

#endif
