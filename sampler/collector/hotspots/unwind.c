#include "sampler/collector/hotspots/unwind.h"

#include <string.h>

#define BIT(number) (1ULL << (number))

struct cursor {
    const struct thread_snapshot *snapshot;
    uint64_t values[BASE_UNKNOWN]; /* the registers, BASE_CFA and BASE_ZERO */
    uint64_t known;                /* a bit for each of them */
    bool past_copy;
};

static bool evaluate(struct cursor *cursor, struct unwind_term term, uint64_t *value)
{
    if ((cursor->known & BIT(term.base)) == 0)
        return false;
    *value = cursor->values[term.base] + (uint64_t)(int64_t)term.offset;
    if (!term.load)
        return true;
    const struct thread_snapshot *snapshot = cursor->snapshot;
    if (*value < snapshot->registers[REGISTER_SP])
        return false;
    uint64_t offset = *value - snapshot->registers[REGISTER_SP];
    if (offset >= snapshot->stack_bytes || snapshot->stack_bytes - offset < sizeof *value) {
        cursor->past_copy = true;
        return false;
    }
    memcpy(value, snapshot->stack + offset, sizeof *value);
    return true;
}

/* After an epilogue has popped a register, the table still names its slot, which now lies below
 * the stack pointer and is in no copy. The register itself has the value. */
static bool is_popped(const struct cursor *cursor, struct unwind_term term)
{
    return term.load && (cursor->known & BIT(term.base)) != 0 &&
           cursor->values[term.base] + (uint64_t)(int64_t)term.offset < cursor->values[REGISTER_SP];
}

static bool step(struct cursor *cursor, const struct unwind_rule *rule)
{
    static const int frame_registers[] = {FRAME_REGISTERS};
    uint64_t cfa, caller, saved[FRAME_REGISTER_COUNT] = {0};
    if (!evaluate(cursor, rule->cfa, &cfa))
        return false;
    cursor->values[BASE_CFA] = cfa;
    cursor->known |= BIT(BASE_CFA);
    if (!evaluate(cursor, rule->return_address, &caller))
        return false;

    uint64_t known = BIT(REGISTER_SP) | BIT(BASE_ZERO);
    for (int i = 0; i < FRAME_REGISTER_COUNT; i++) {
        struct unwind_term term = rule->saved[i];
        if (is_popped(cursor, term))
            term = (struct unwind_term){.base = frame_registers[i]};
        if (evaluate(cursor, term, &saved[i]))
            known |= BIT(frame_registers[i]);
    }
    for (int i = 0; i < FRAME_REGISTER_COUNT; i++)
        cursor->values[frame_registers[i]] = saved[i];
    cursor->values[REGISTER_SP] = cfa;
    cursor->values[REGISTER_PC] = caller & CODE_ADDRESS_MASK;
    cursor->known = known;
    return true;
}

static const struct unwind_rule *rule_for(const struct code_range *range,
                                          const struct sampled_stack *stack)
{
    const struct unwind_rule *rule =
        code_file_rule(range->file, stack->frames[stack->depth - 1].offset);
#ifdef LINK_REGISTER
    /* The vDSO and PLT stubs have no table, and mostly no frame. */
    static const struct unwind_rule leaf = {
        .kind = RULE_CALL,
        .cfa = {.base = REGISTER_SP},
        .return_address = {.base = LINK_REGISTER},
        .saved = {{.base = FRAME_POINTER}, {.base = BASE_POINTER}},
    };
    if (rule->kind == RULE_MISSING && stack->depth == 1)
        return &leaf;
#endif
    return rule;
}

static enum stack_end walk(struct address_space *space, struct cursor *cursor,
                           struct sampled_stack *stack)
{
    uint64_t address = cursor->values[REGISTER_PC];
    while (stack->depth < STACK_DEPTH_LIMIT) {
        const struct code_range *range = address_space_find(space, address);
        if (range == NULL)
            return STACK_UNKNOWN_CODE;
        if (range->is_mpi)
            return STACK_IN_MPI;
        struct bundle_location *frame = &stack->frames[stack->depth++];
        if (range->file == NULL) {
            *frame = (struct bundle_location){0};
            return STACK_BROKEN;
        }
        *frame = (struct bundle_location){code_file_module(range->file), address - range->bias};

        const struct unwind_rule *rule = rule_for(range, stack);
        if (rule->kind == RULE_OUTERMOST)
            return STACK_WHOLE;
        if (rule->kind == RULE_MISSING || !step(cursor, rule))
            return cursor->past_copy ? STACK_COPY_ENDED : STACK_BROKEN;
        if (cursor->values[REGISTER_PC] == 0)
            return STACK_WHOLE;
        address = cursor->values[REGISTER_PC] - (rule->kind == RULE_CALL);
    }
    return STACK_BROKEN;
}

void unwind_stack(struct address_space *space, const struct thread_snapshot *snapshot,
                  struct sampled_stack *stack)
{
    struct cursor cursor = {snapshot, .known = (BIT(REGISTER_COUNT) - 1) | BIT(BASE_ZERO)};
    memcpy(cursor.values, snapshot->registers, sizeof snapshot->registers);
    stack->depth = 0;
    stack->end = walk(space, &cursor, stack);
    if (stack->depth == 0 && stack->end != STACK_IN_MPI)
        stack->frames[stack->depth++] = (struct bundle_location){0};
}
