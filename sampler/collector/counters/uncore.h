/* Counters outside the cores. They need privilege, so mpiprof-uncore holds them, and tells their
 * readings to each process of the job's user that connects to its socket. No descriptor is handed
 * out, so nobody can watch the node after the job. */
#ifndef MPIPROF_UNCORE_H
#define MPIPROF_UNCORE_H

#include <sys/socket.h>
#include <sys/un.h>

#include "sampler/collector/counters/backend.h"

/* The answer is one packet of these. */
struct uncore_answer {
    char key[64];
    struct reading reading; /* summed over all that owns such a counter */
};

/* The abstract socket for that user. Returns the address's length. */
socklen_t uncore_address(uid_t uid, struct sockaddr_un *address);

/* Gives a `problem` to each uncore event of the set that mpiprof-uncore does not count now. */
void uncore_plan(struct event_set *set, bool site_allows);

#endif
