/* The hooks of calls.table for MPI-IO. Written bytes count as sent. Read bytes count as received,
 * and are those of the status, since a read may meet the end of the file. */
#ifndef MPIPROF_FILE_IO_H
#define MPIPROF_FILE_IO_H

#include "sampler/mpi/completion.h"

static inline void on_write(struct call *call, word count, word type)
{
    call_transfers(call, call_bytes(call, count, type), 0);
}

static inline void on_read(struct call *call, word count, word type, word status)
{
    call_transfers(call, 0, status_bytes_up_to(status, call_bytes(call, count, type)));
}

static inline void remember_read(struct call *call, word count, word type, word handle)
{
    struct request *request = call_remember(call, handle, REQUEST_READ);
    if (request != NULL)
        request->bytes_received = call_bytes(call, count, type);
}

static inline void on_read_posted(struct call *call, word count, word type)
{
    remember_read(call, count, type, call->request);
}

/* A file has one split collective at a time, so its handle serves as the request's. */
static inline void on_read_begun(struct call *call, word count, word type, word file)
{
    remember_read(call, count, type, file);
}

static inline void on_read_ended(struct call *call, word file, word status)
{
    struct request *request = request_find(file, requests_now());
    if (request != NULL)
        request_complete(call, request, file, status);
}

#endif
