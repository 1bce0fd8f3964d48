/* The ways in which a call describes what it sends or receives, for each of its peers. */
#ifndef MPIPROF_BUFFER_H
#define MPIPROF_BUFFER_H

#include "sampler/preload/basics.h"

struct buffer {
    word counts, types;
    bool has_count_array, has_type_array;
};

#define SAME(count, type) (&(struct buffer){count, type, false, false})
#define EACH(counts, type) (&(struct buffer){counts, type, true, false})
#define TYPED(counts, types) (&(struct buffer){counts, types, true, true})

#endif
