#include "sampler/mpi/datatypes.h"

#include <pthread.h>

#include "sampler/mpi/freed.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

#define MOST_DATATYPE_ROWS 4096

uint32_t datatype_epoch;

/* With concurrent threads: keeps a datatype from being freed while MPI is asked about it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct freed_handles freed;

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

static void ask(struct thread *thread, struct cached_type *cached, word handle)
{
    *cached = (struct cached_type){.handle = handle, .epoch = PEEK(datatype_epoch)};
    int64_t size = 0;
    if (ASK(Type_size_x, handle, (word)&size) && size > 0)
        cached->size = (uint64_t)size;
    if (process.plan.trace)
        cached->row = row_for(thread, handle, cached->size);
}

void datatype_learn(struct thread *thread, struct cached_type *cached, word handle,
                    uint64_t call_start)
{
    if (!process.concurrent) {
        ask(thread, cached, handle);
        return;
    }
    pthread_mutex_lock(&lock);
    void *none;
    if (!freed_since(&freed, handle, call_start, &none)) {
        ask(thread, cached, handle);
    } else {
        *cached = (struct cached_type){0};
        arena_flag(RANK_BYTES_MISSING);
    }
    pthread_mutex_unlock(&lock);
}

void datatypes_forget(word handle)
{
    if (process.concurrent) {
        pthread_mutex_lock(&lock);
        freed_add(&freed, handle, NULL);
        pthread_mutex_unlock(&lock);
    }
    __atomic_fetch_add(&datatype_epoch, 1, __ATOMIC_RELAXED);
}
