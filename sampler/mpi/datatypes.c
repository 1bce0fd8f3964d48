#include "sampler/mpi/datatypes.h"

#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

#define MOST_DATATYPE_ROWS 4096

uint32_t datatype_epoch;

static row_ref row_for(struct thread *thread, word handle, uint64_t size)
{
    char name[LONGEST_MPI_NAME + 1] = "";
    int length;
    (void)ASK(Type_get_name, handle, (word)name, (word)&length);
    struct index_key key = index_key(INDEX_DATATYPE, size & 0xffffffffffff, hash_text(size, name));
    row_ref ref = (row_ref)index_get(&thread->index, key);
    if (ref != 0)
        return ref;
    struct datatype_row *row =
        thread_row(thread, sizeof *row, &thread->datatypes, MOST_DATATYPE_ROWS, 0);
    if (row == NULL)
        return 0;
    row->size = size;
    memcpy(row->name, name, sizeof row->name - 1);
    index_put(&thread->index, key, row_publish(row, ROW_DATATYPE));
    return row_ref_of(row);
}

void datatype_learn(struct thread *thread, struct cached_type *cached, word handle)
{
    *cached = (struct cached_type){.handle = handle, .epoch = PEEK(datatype_epoch)};
    int64_t size = 0;
    if (ASK(Type_size_x, handle, (word)&size) && size > 0)
        cached->size = (uint64_t)size;
    if (process.plan.trace)
        cached->row = row_for(thread, handle, cached->size);
}
