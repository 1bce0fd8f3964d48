#include "sampler/mpi/decoders.h"

#include "generated/call_ids.h"
#include "sampler/mpi/collectives.h"
#include "sampler/mpi/completion.h"
#include "sampler/mpi/file_io.h"
#include "sampler/mpi/neighbours.h"
#include "sampler/mpi/one_sided.h"
#include "sampler/mpi/persistent.h"
#include "sampler/mpi/point_to_point.h"
#include "sampler/mpi/polls.h"
#include "sampler/mpi/untimed_polls.h"

#include "generated/call_decoders.h"

/* A switch, not a table of pointers, which every process would pay to relocate. */
mpi_function decoder_for(uint32_t id)
{
    switch (id) {
#include "generated/call_lookup.h"
    default:
        return NULL;
    }
}

COLD word decoder_follow(uint32_t id, mpi_function next, const word *arguments)
{
    struct call call = {
        .thread = local.recorder, .next = next, .id = id, .traits = TRAIT_NESTED | TRAIT_PLAIN};
    switch (id) {
#include "generated/call_followers.h"
    default:
        return FORWARD(next, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    }
}
