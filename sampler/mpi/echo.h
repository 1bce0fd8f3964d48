/* The `echo` lines: one write() as each call starts and one as it ends. */
#ifndef MPIPROF_ECHO_H
#define MPIPROF_ECHO_H

#include "sampler/preload/thread.h"

/* For a count, peer or tag that the call does not have. */
#define NO_ARGUMENT ((word)INT64_MIN)

void echo_begin(struct thread *thread, uint32_t call, word count, word peer, word tag, word comm);
void echo_end(struct thread *thread, uint32_t call, word count, word peer, word tag, word comm);

#endif
