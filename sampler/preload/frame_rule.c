#include "sampler/preload/frame_rule.h"

#include <string.h>

#include "sampler/preload/modules.h"

#if defined(__x86_64__)
#define REGISTER_FP 6
#define REGISTER_SP 7
#elif defined(__aarch64__)
#define REGISTER_FP 29
#define REGISTER_SP 31
#else
#error "The sampler supports x86-64 and aarch64."
#endif

/* From the DWARF standard, section 6.4.2, and the LSB's description of .eh_frame. */
enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    OP_DEREF = 0x06,
    OP_BREG_FP = 0x70 + REGISTER_FP,
    ENCODING_UDATA4 = 0x03,
    ENCODING_DATAREL_SDATA4 = 0x3b,
};

/* Where a register is, other than at an offset from the CFA. */
enum {
    NOT_SAVED = 0,
    SAVED_AT_FP = 1,
    SAVED_ELSEWHERE = 2,
};

#define CFA_STORED_NEAR_FP UINT64_MAX
#define CFA_UNKNOWN (UINT64_MAX - 1)

struct state {
    uint64_t cfa_register;
    int64_t cfa_offset;
    int64_t fp, return_address;
};

struct program {
    const uint8_t *at;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_register;
    word location;
    struct state now, initial, remembered[8];
    size_t remembered_count;
};

static uint64_t read_fixed(const uint8_t **at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

static uint64_t read_leb(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << (shift & 63);
        shift += 7;
    } while (byte & 0x80);
    if (is_signed && (byte & 0x40) && shift < 64)
        value |= UINT64_MAX << shift;
    return value;
}

static int64_t read_unsigned(struct program *program)
{
    return (int64_t)read_leb(&program->at, false);
}

static int64_t read_factored(struct program *program, bool is_signed)
{
    return (int64_t)read_leb(&program->at, is_signed) * program->data_factor;
}

/* Only the stored bits: enough to read a length, or to skip a pointer. */
static uint64_t read_encoded(const uint8_t **at, uint8_t encoding)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    size_t size = sizes[encoding & 7];
    return size == 0 ? read_leb(at, false) : read_fixed(at, size);
}

static void set_register(struct program *program, uint64_t number, int64_t place)
{
    if (number == REGISTER_FP)
        program->now.fp = place;
    else if (number == program->return_register)
        program->now.return_address = place;
}

static void restore_register(struct program *program, uint64_t number)
{
    set_register(program, number,
                 number == REGISTER_FP ? program->initial.fp : program->initial.return_address);
}

/* A function that aligns its stack, as for AVX, keeps the CFA in a slot near the frame pointer. */
static void define_cfa_by_expression(struct program *program)
{
    int64_t length = read_unsigned(program);
    const uint8_t *at = program->at;
    program->at += length;
    program->now.cfa_register = CFA_UNKNOWN;
    if (length >= 3 && *at++ == OP_BREG_FP) {
        program->now.cfa_offset = (int64_t)read_leb(&at, true);
        if (at + 1 == program->at && *at == OP_DEREF)
            program->now.cfa_register = CFA_STORED_NEAR_FP;
    }
}

static void save_by_expression(struct program *program)
{
    uint64_t number = read_unsigned(program);
    int64_t length = read_unsigned(program);
    bool at_fp = length == 2 && program->at[0] == OP_BREG_FP && program->at[1] == 0;
    program->at += length;
    set_register(program, number, at_fp ? SAVED_AT_FP : SAVED_ELSEWHERE);
}

/* Returns false for an instruction that is not understood. */
static bool execute_extended(struct program *program, uint8_t opcode)
{
    struct state *now = &program->now;
    uint64_t number;
    switch (opcode) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE:
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        number = read_fixed(&program->at, (size_t)1 << (opcode - CFA_ADVANCE_LOC1));
        program->location += number * program->code_factor;
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        number = read_unsigned(program);
        set_register(program, number, read_factored(program, opcode == CFA_OFFSET_EXTENDED_SF));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_register(program, read_unsigned(program));
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_register(program, read_unsigned(program), NOT_SAVED);
        return true;
    case CFA_REGISTER:
        set_register(program, read_unsigned(program), SAVED_ELSEWHERE);
        read_unsigned(program);
        return true;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(program);
        return true;
    case CFA_REMEMBER_STATE:
        if (program->remembered_count == sizeof program->remembered / sizeof *now)
            return false;
        program->remembered[program->remembered_count++] = *now;
        return true;
    case CFA_RESTORE_STATE:
        if (program->remembered_count == 0)
            return false;
        *now = program->remembered[--program->remembered_count];
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
        now->cfa_register = read_unsigned(program);
        now->cfa_offset =
            opcode == CFA_DEF_CFA ? read_unsigned(program) : read_factored(program, true);
        return true;
    case CFA_DEF_CFA_REGISTER:
        now->cfa_register = read_unsigned(program);
        return true;
    case CFA_DEF_CFA_OFFSET:
        now->cfa_offset = read_unsigned(program);
        return true;
    case CFA_DEF_CFA_OFFSET_SF:
        now->cfa_offset = read_factored(program, true);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        define_cfa_by_expression(program);
        return true;
    case CFA_EXPRESSION:
        save_by_expression(program);
        return true;
    default:
        return false;
    }
}

static bool execute(struct program *program, const uint8_t *end, word address)
{
    while (program->at < end && program->location <= address) {
        uint8_t opcode = *program->at++, operand = opcode & 0x3f;
        if (opcode >= CFA_RESTORE)
            restore_register(program, operand);
        else if (opcode >= CFA_OFFSET)
            set_register(program, operand, read_factored(program, false));
        else if (opcode >= CFA_ADVANCE_LOC)
            program->location += operand * program->code_factor;
        else if (!execute_extended(program, opcode))
            return false;
    }
    return true;
}

/* Runs the common entry's instructions, and gives the encoding of its functions' addresses. */
static bool load_common_entry(struct program *program, const uint8_t *at, uint8_t *encoding)
{
    uint64_t length = read_fixed(&at, 4);
    const uint8_t *end = at + length;
    at += 4;
    uint8_t version = *at++;
    const char *augmentation = (const char *)at;
    /* 'S' is a signal frame, whose rules are all expressions. */
    if (length == UINT32_MAX || version > 3 || augmentation[0] != 'z' || strchr(augmentation, 'S'))
        return false;
    at += strlen(augmentation) + 1;
    program->code_factor = read_leb(&at, false);
    program->data_factor = (int64_t)read_leb(&at, true);
    program->return_register = read_leb(&at, false);
    uint64_t data_length = read_leb(&at, false);
    program->at = at + data_length;
    for (const char *letter = augmentation + 1; *letter != '\0'; letter++) {
        if (*letter == 'R')
            *encoding = *at;
        if (*letter == 'R' || *letter == 'L' || *letter == 'P')
            at++;
        if (*letter == 'P')
            read_encoded(&at, at[-1]);
    }
    bool understood = execute(program, end, UINTPTR_MAX);
    program->initial = program->now;
    return understood;
}

/* The last function that starts at or before `address`, from the sorted table in .eh_frame_hdr. */
static const uint8_t *find_function(const struct dl_phdr_info *module, word address, word *start)
{
    const ElfW(Phdr) *segment = module_segment(module, PT_GNU_EH_FRAME);
    if (segment == NULL)
        return NULL;
    const uint8_t *header = (const uint8_t *)(module->dlpi_addr + segment->p_vaddr);
    if (header[0] != 1 || header[2] != ENCODING_UDATA4 || header[3] != ENCODING_DATAREL_SDATA4)
        return NULL;
    const uint8_t *at = header + 4;
    read_encoded(&at, header[1]);
    size_t low = 0, high = read_fixed(&at, 4);
    const struct {
        int32_t start, entry;
    } *table = (const void *)at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((word)(header + table[middle].start) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    *start = (word)(header + table[low - 1].start);
    return header + table[low - 1].entry;
}

static bool state_at(const struct dl_phdr_info *module, word address, struct state *state)
{
    word start;
    const uint8_t *at = find_function(module, address, &start);
    if (at == NULL)
        return false;
    uint64_t length = read_fixed(&at, 4);
    const uint8_t *end = at + length;
    uint64_t to_common_entry = read_fixed(&at, 4);
    struct program program = {0};
    uint8_t encoding = 0;
    if (length == UINT32_MAX || !load_common_entry(&program, at - 4 - to_common_entry, &encoding))
        return false;
    read_encoded(&at, encoding);
    if (address - start >= read_encoded(&at, encoding))
        return false;
    uint64_t data_length = read_leb(&at, false);
    program.at = at + data_length;
    program.location = start;
    bool understood = execute(&program, end, address);
    *state = program.now;
    return understood;
}

static union frame_rule rule_from(const struct state *state)
{
    const int64_t slot = sizeof(word);
    bool realigned = state->cfa_register == CFA_STORED_NEAR_FP;
    bool from_fp = realigned || state->cfa_register == REGISTER_FP;
    bool fp_in_slot = state->fp < 0;
    int64_t fp_from_return = fp_in_slot ? (state->fp - state->return_address) / slot : 0;
    union frame_rule rule = {
        .cfa_offset = (int32_t)state->cfa_offset,
        .return_slot = (int16_t)(state->return_address / slot),
        .fp_from_return = (int8_t)fp_from_return,
    };
    bool fits = rule.cfa_offset == state->cfa_offset && rule.fp_from_return == fp_from_return &&
                rule.return_slot * slot == state->return_address && rule.return_slot < 0;
    bool fp_known = realigned ? state->fp == SAVED_AT_FP : fp_in_slot || state->fp == NOT_SAVED;
    if (fits && fp_known && (from_fp || state->cfa_register == REGISTER_SP))
        rule.flags =
            FRAME_STEPS | (from_fp ? FRAME_FROM_FP : 0) | (realigned ? FRAME_REALIGNED : 0);
    return rule;
}

union frame_rule frame_rule_find(word return_address)
{
    /* The call itself: a function that never returns may end with it. */
    word address = return_address - 1;
    union frame_rule rule = {0};
    struct dl_phdr_info module;
    struct state state;
    if (module_find(address, &module)) {
        if (state_at(&module, address, &state))
            rule = rule_from(&state);
        if (module_is_binding(module.dlpi_name))
            rule.flags |= FRAME_IN_BINDING;
    }
    rule.flags |= FRAME_LOOKED_UP;
    return rule;
}
