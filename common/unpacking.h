/* The bound on every compressed file that is read: past a few MiB, it may unpack to only so many
 * times its size. */
#ifndef MPIPROF_UNPACKING_H
#define MPIPROF_UNPACKING_H

#include <stdint.h>

#include "common/error.h"

#define UNPACKING_RATIO_LIMIT 1000

/* Fails if `unpacked` bytes are more than `any_ratio`, and too many for `packed`, which is not 0.
 */
static inline int unpacking_check(uint64_t packed, uint64_t unpacked, uint64_t any_ratio,
                                  struct error *error)
{
    if (unpacked <= any_ratio || unpacked / packed <= UNPACKING_RATIO_LIMIT)
        return 0;
    return error_set(error, "it unpacks to over the limit of %d times its size",
                     UNPACKING_RATIO_LIMIT);
}

#endif
