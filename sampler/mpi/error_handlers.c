#include "sampler/mpi/error_handlers.h"

#include "sampler/mpi/abi.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/entry.h"
#include "sampler/preload/process.h"

/* A handler gets no argument that could tell which it is, so each has a stand-in of its own. */
#define EACH_OF_EIGHT(X, high)                                                                     \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_SLOT(X)                                                                               \
    EACH_OF_EIGHT(X, 0) EACH_OF_EIGHT(X, 01) EACH_OF_EIGHT(X, 02) EACH_OF_EIGHT(X, 03)
#define SLOTS 32

static word handlers[SLOTS];

static void run_handler(word object, word code, word more, size_t slot)
{
    FORWARD((mpi_function)LOAD(handlers[slot]), object, code, more);
    /* Not before: a handler may throw or jump, and the program then goes on to other calls. */
    struct thread *thread = local.recorder;
    if (thread != NULL && thread->lane->open != 0)
        POKE(thread->lane->open, thread->lane->open | OPEN_HAS_FAILED);
}

#define X(slot)                                                                                    \
    static void stand_in_##slot(word object, word code, word more)                                 \
    {                                                                                              \
        run_handler(object, code, more, slot);                                                     \
    }
EACH_SLOT(X)
#undef X

static word stand_in_at(size_t slot)
{
    switch (slot) {
#define X(slot)                                                                                    \
    case slot:                                                                                     \
        return (word)stand_in_##slot;
        EACH_SLOT(X)
#undef X
    default:
        return 0;
    }
}

bool error_handler_is_made_by(uint32_t id)
{
    return id >= CALL_Comm_create_errhandler && id <= CALL_File_create_errhandler_x;
}

word error_handler_stand_in(word function)
{
    if (!abi.hides_handled_errors || function == 0)
        return function;
    /* The plain decoders do not look for the mark. */
    if (process.is_plain) {
        process.is_plain = false;
        entry_reroute();
    }
    for (size_t slot = 0; slot < SLOTS; slot++) {
        word held = 0;
        if (__atomic_compare_exchange_n(&handlers[slot], &held, function, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            held == function)
            return stand_in_at(slot);
    }
    arena_flag(RANK_BYTES_MISSING);
    return function;
}
