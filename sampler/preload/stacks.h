/* The call stacks that `backtrace` asks for. */
#ifndef MPIPROF_STACKS_H
#define MPIPROF_STACKS_H

#include "sampler/preload/thread.h"
#include "sampler/preload/unwind.h"

/* Makes the stack from `frame` upwards part of the thread's context. */
void stacks_enter(struct thread *thread, struct frame frame);

#endif
