/* The calls that end requests. Received bytes are counted here, and charged to the call that
 * started the transfer. */
#ifndef MPIPROF_COMPLETION_H
#define MPIPROF_COMPLETION_H

#include "sampler/mpi/call.h"

/* Counts what `status` says that the request moved, and removes it unless it is persistent. */
void request_complete(struct call *call, struct request *request, word handle, word status);

void before_cancel(struct call *call, word requests);
void on_cancel(struct call *call);
void before_request_is_freed(struct call *call, word requests);
void on_request_freed(struct call *call);

word decode_Wait(word request, word status);
word decode_plain_Wait(word request, word status);
word decode_Waitall(word count, word requests, word statuses);
word decode_plain_Waitall(word count, word requests, word statuses);
word decode_Waitany(word count, word requests, word index, word status);
word decode_Waitsome(word count, word requests, word done, word indices, word statuses);
word decode_Test(word request, word flag, word status);
word decode_plain_Test(word request, word flag, word status);
word decode_Testall(word count, word requests, word flag, word statuses);
word decode_Testany(word count, word requests, word index, word flag, word status);
word decode_plain_Testany(word count, word requests, word index, word flag, word status);
word decode_Testsome(word count, word requests, word done, word indices, word statuses);

#endif
