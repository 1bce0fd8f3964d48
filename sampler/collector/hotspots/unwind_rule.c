#include "sampler/collector/hotspots/unwind_rule.h"

#include <dwarf.h>
#include <stdlib.h>

/* Expressions are evaluated once, on terms in place of numbers. That covers what compilers emit:
 * plain frames, realigned stacks, PLT entries and signal frames. */
#define MAX_OPERANDS 8

struct operand {
    int64_t offset;
    unsigned base;
    bool load;
};

static const struct operand unknown = {.base = BASE_UNKNOWN};

static struct operand constant(uint64_t value)
{
    return (struct operand){.base = BASE_ZERO, .offset = (int64_t)value};
}

static struct operand from_register(uint64_t number, uint64_t offset, uint64_t address)
{
    if (number == REGISTER_PC)
        return constant(address + offset);
    if (number >= REGISTER_COUNT)
        return unknown;
    return (struct operand){.base = number, .offset = (int64_t)offset};
}

/* Returns false if `op` does more than push a value. */
static bool pushes(const Dwarf_Op *op, uint64_t address, struct operand *value)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        *value = constant(op->atom - DW_OP_lit0);
    else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        *value = constant(op->number);
    else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        *value = from_register(op->atom - DW_OP_breg0, op->number, address);
    else if (op->atom == DW_OP_bregx)
        *value = from_register(op->number, op->number2, address);
    else if (op->atom == DW_OP_regx)
        *value = from_register(op->number, 0, address);
    else if (op->atom == DW_OP_call_frame_cfa)
        *value = (struct operand){.base = BASE_CFA};
    else
        return false;
    return true;
}

static struct operand combine(uint8_t atom, struct operand left, struct operand right)
{
    uint64_t a = left.offset, b = right.offset;
    if (left.load || right.load || right.base != BASE_ZERO)
        return unknown;
    if (atom == DW_OP_plus || atom == DW_OP_minus) {
        left.offset = (int64_t)(atom == DW_OP_plus ? a + b : a - b);
        return left;
    }
    if (left.base != BASE_ZERO)
        return unknown;
    switch (atom) {
    case DW_OP_and:
        return constant(a & b);
    case DW_OP_ge:
        return constant(left.offset >= right.offset);
    case DW_OP_shl:
        return b < 64 ? constant(a << b) : unknown;
    default:
        return unknown;
    }
}

static struct operand loaded(struct operand location)
{
    if (location.load)
        return unknown;
    location.load = true;
    return location;
}

static struct operand evaluate(const Dwarf_Op *ops, size_t count, uint64_t address)
{
    struct operand stack[MAX_OPERANDS];
    size_t depth = 0;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (depth == MAX_OPERANDS)
            return unknown;
        if (pushes(op, address, &stack[depth])) {
            depth++;
        } else if (depth >= 1 && op->atom == DW_OP_deref) {
            stack[depth - 1] = loaded(stack[depth - 1]);
        } else if (depth >= 1 && op->atom == DW_OP_plus_uconst) {
            stack[depth - 1] = combine(DW_OP_plus, stack[depth - 1], constant(op->number));
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = combine(op->atom, stack[depth - 1], stack[depth]);
        } else {
            return unknown;
        }
    }
    return depth > 0 ? stack[depth - 1] : unknown;
}

static struct unwind_term as_term(struct operand value)
{
    if (value.offset != (int32_t)value.offset)
        value = unknown;
    return (struct unwind_term){(int32_t)value.offset, value.base, value.load};
}

/* Sets `undefined` if the table says that the caller's value is gone. */
static struct unwind_term caller_register(Dwarf_Frame *frame, int number, uint64_t address,
                                          bool *undefined)
{
    Dwarf_Op room[3], *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return as_term(unknown);
    if (count == 0) {
        *undefined = ops != NULL;
        return (struct unwind_term){.base = number};
    }
    uint8_t last = ops[count - 1].atom;
    if (last == DW_OP_stack_value)
        return as_term(evaluate(ops, count - 1, address));
    struct operand value = evaluate(ops, count, address);
    return as_term(last == DW_OP_regx ? value : loaded(value));
}

static struct unwind_rule reduce(Dwarf_Frame *frame, uint64_t address)
{
    static const int frame_registers[] = {FRAME_REGISTERS};
    struct unwind_rule rule = {.kind = RULE_MISSING};
    bool is_signal = false, undefined = false;
    Dwarf_Op *ops;
    size_t count;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    if (return_register < 0 || return_register >= REGISTER_COUNT ||
        dwarf_frame_cfa(frame, &ops, &count) != 0)
        return rule;
    rule.cfa = as_term(evaluate(ops, count, address));
    rule.return_address = caller_register(frame, return_register, address, &undefined);
    rule.kind = is_signal ? RULE_SIGNAL : RULE_CALL;
    if (undefined)
        rule.kind = RULE_OUTERMOST;
    /* libdw calls some callee-saved registers undefined when a function leaves them alone. */
    for (int i = 0; i < FRAME_REGISTER_COUNT; i++)
        rule.saved[i] = caller_register(frame, frame_registers[i], address, &undefined);
    return rule;
}

struct unwind_rule unwind_rule_find(Dwarf_CFI *table, uint64_t address)
{
    Dwarf_Frame *frame;
    if (table == NULL || dwarf_cfi_addrframe(table, address, &frame) != 0)
        return (struct unwind_rule){.kind = RULE_MISSING};
    struct unwind_rule rule = reduce(frame, address);
    free(frame);
    return rule;
}
