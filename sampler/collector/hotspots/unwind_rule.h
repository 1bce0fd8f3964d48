/* How to get from a frame to its caller's, reduced from an unwind table to a few additions. */
#ifndef MPIPROF_UNWIND_RULE_H
#define MPIPROF_UNWIND_RULE_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "sampler/collector/hotspots/registers.h"

/* What a term can be based on, besides a register. */
enum {
    BASE_CFA = REGISTER_COUNT, /* the stack pointer before the call */
    BASE_ZERO,
    BASE_UNKNOWN,
};

/* base + offset, or the word that is stored there. */
struct unwind_term {
    int32_t offset;
    uint8_t base;
    bool load;
};

enum unwind_rule_kind {
    RULE_MISSING,   /* the table has nothing usable for this address */
    RULE_CALL,      /* the caller resumes after a call instruction */
    RULE_SIGNAL,    /* the caller was interrupted */
    RULE_OUTERMOST, /* the thread started here */
};

struct unwind_rule {
    enum unwind_rule_kind kind;
    struct unwind_term cfa, return_address;
    struct unwind_term saved[FRAME_REGISTER_COUNT]; /* in the order of FRAME_REGISTERS */
};

/* The rule at exactly this address of the ELF file. `table` may be NULL. */
struct unwind_rule unwind_rule_find(Dwarf_CFI *table, uint64_t address);

#endif
