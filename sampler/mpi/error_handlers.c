#include "sampler/mpi/error_handlers.h"

#include "sampler/mpi/abi.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"

/* A handler gets no argument that could tell which it is, so each has a stand-in of its own. */
#define EACH_OF_EIGHT(X, high)                                                                     \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_SLOT(X)                                                                               \
    EACH_OF_EIGHT(X, 0) EACH_OF_EIGHT(X, 01) EACH_OF_EIGHT(X, 02) EACH_OF_EIGHT(X, 03)
#define SLOTS 32

static struct handler {
    word function;
    bool gets_values; /* of the object and the code, not their addresses */
} handlers[SLOTS];

int handled_error_replace(struct thread *thread, int code)
{
    int earlier = handled_error(thread);
    uint64_t open = thread->lane->open;
    if (code != earlier && open != 0) {
        thread->handled_error = code;
        POKE(thread->lane->open, code != 0 ? open | OPEN_HAS_FAILED : open & ~OPEN_HAS_FAILED);
    }
    return earlier;
}

/* What follows the code is the MPI's own choice: none is known to pass more than two words. */
static void run_handler(word object, word code, word third, word fourth, struct handler *handler)
{
    int error = PEEK(handler->gets_values) ? (int)code : *(const int *)code;
    FORWARD((mpi_function)LOAD(handler->function), object, code, third, fourth);
    /* Not before: a handler may throw or jump, and the program then goes on to other calls. */
    if (process.recording && local.recorder != NULL)
        handled_error_replace(local.recorder, error != 0 ? error : ERROR_OF_ANY_ABI);
}

#define X(slot)                                                                                    \
    static void stand_in_##slot(word object, word code, word third, word fourth)                   \
    {                                                                                              \
        run_handler(object, code, third, fourth, &handlers[slot]);                                 \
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

/* 0 if every slot has another function. */
static word find_stand_in(word function, bool gets_values)
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        /* A tool behind the sampler passes the call on by its other name. */
        if (function == stand_in_at(slot))
            return function;
        word held = 0;
        if (__atomic_compare_exchange_n(&handlers[slot].function, &held, function, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
            held == function) {
            POKE(handlers[slot].gets_values, gets_values);
            return stand_in_at(slot);
        }
    }
    return 0;
}

word error_handler_stand_in(uint32_t id, mpi_function maker, word function)
{
    if (function == 0 || !abi_hides_handled_errors((word)maker))
        return function;
    word stand_in = find_stand_in(function, id >= CALL_Comm_create_errhandler_x);
    /* The plain decoders do not look for the mark. */
    entry_stop_being_plain();
    if (stand_in == 0 && process.sampled)
        arena_flag(RANK_BYTES_MISSING);
    return stand_in != 0 ? stand_in : function;
}

bool error_handlers_have_stand_ins(void)
{
    return LOAD(handlers[0].function) != 0;
}
