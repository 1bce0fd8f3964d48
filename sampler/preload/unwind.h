/* Walks the calling thread's stack with cached frame rules. It reads only within the stack, owns
 * no descriptor, and stops where a rule is unknown. */
#ifndef MPIPROF_UNWIND_H
#define MPIPROF_UNWIND_H

#include "sampler/preload/frame_rule.h"
#include "sampler/preload/index.h"
#include "sampler/preload/modules.h"
#include "sampler/preload/trail.h"

#if defined(__aarch64__) && defined(__clang__)
#define CALLER_SP() ((word)__builtin_sponentry())
#elif defined(__aarch64__)
#define CALLER_SP() ((word)__builtin_dwarf_cfa())
#else
#define CALLER_SP() ((word)__builtin_frame_address(0) + 2 * sizeof(word))
#endif

/* The calling thread's own stack, or a range that holds no frame. Slow at a thread's first call. */
struct address_range unwind_stack_range(void);

/* Whether the frame record `record`, further up than `frame`, is surely only the remains of a
 * function that has been left. False also if the frames between cannot be walked. */
bool unwind_record_is_dead(struct index *rules, struct frame frame, const word *record);

union frame_rule unwind_learn_rule(struct index *rules, word address);

static inline word address_without_signature(word address)
{
#if defined(__aarch64__)
    register word link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link)); /* xpaclri; does nothing on processors that do not sign */
    return link;
#else
    return address;
#endif
}

/* The frame that called the owner of a frame record: the saved frame pointer, then the return
 * address. */
static inline struct frame frame_above(const word *record, word caller_sp)
{
    return (struct frame){address_without_signature(record[1]), caller_sp, record[0]};
}

static inline union frame_rule unwind_rule(struct index *rules, word address)
{
    union frame_rule rule = {.packed = index_get(rules, index_key(INDEX_FRAME_RULE, address, 0))};
    return LIKELY(rule.packed != 0) ? rule : unwind_learn_rule(rules, address);
}

/* Moves `frame` to its caller, reading only between frame->sp and `top`. `trail` may be NULL. */
static inline bool unwind_step(struct frame *frame, union frame_rule rule, word top,
                               struct trail *trail)
{
    if (UNLIKELY(!(rule.flags & FRAME_STEPS)))
        return false;
    struct address_range live = {frame->sp, top - frame->sp};
    word fp = frame->fp;
    if (rule.flags & (FRAME_FROM_FP | FRAME_REALIGNED))
        trail_use_fp(trail);
    word cfa = (rule.flags & FRAME_FROM_FP ? fp : frame->sp) + (word)(int64_t)rule.cfa_offset;
    if (UNLIKELY(rule.flags & FRAME_REALIGNED)) {
        if (!range_holds(live, cfa) || !range_holds(live, fp) || (cfa | fp) % sizeof(word) != 0)
            return false;
        cfa = trail_read(trail, (const word *)cfa);
        fp = trail_read_fp(trail, (const word *)fp);
    }
    const word *return_slot = (const word *)cfa + rule.return_slot;
    const word *fp_slot = return_slot + rule.fp_from_return;
    if (UNLIKELY(cfa % sizeof(word) != 0 || cfa - 1 - live.start >= live.size ||
                 (word)return_slot < live.start || (word)fp_slot < live.start))
        return false;
    *frame = (struct frame){address_without_signature(trail_read(trail, return_slot)), cfa,
                            rule.fp_from_return != 0 ? trail_read_fp(trail, fp_slot) : fp};
    return frame->address != 0;
}

/* The bindings' frames of a fixed size, which are nearly all of them, for all threads. An entry is
 * a return address, then a byte each for the frame's size in 16s and its return slot in words. */
#define SHORTCUT_BITS 9
extern INTERNAL uint64_t unwind_shortcuts[1 << SHORTCUT_BITS];

static inline uint64_t *shortcut_for(word address)
{
    return &unwind_shortcuts[(uint32_t)((uint32_t)address * 0x9e3779b1U) >> (32 - SHORTCUT_BITS)];
}

/* Steps out of such a frame, if unwind_past_bindings() has met it before. */
static inline bool unwind_shortcut(word *address, word *sp)
{
    uint64_t shortcut = PEEK(*shortcut_for(*address));
    if (shortcut >> 16 != *address || shortcut == 0)
        return false;
    *address = address_without_signature(((const word *)*sp)[shortcut & 0xff]);
    *sp += (shortcut >> 8 & 0xff) * 16;
    return true;
}

/* Moves `frame` up out of an MPI's Fortran or C++ layer, to the program's own call. */
static inline void unwind_past_bindings(struct index *rules, struct address_range bindings,
                                        struct frame *frame)
{
    /* These tables are the MPI's own and can be trusted on any stack, a coroutine's too. */
    while (range_holds(bindings, frame->address)) {
        union frame_rule rule = unwind_rule(rules, frame->address);
        if (!(rule.flags & FRAME_IN_BINDING) ||
            !unwind_step(frame, rule, frame->sp + (1 << 20), NULL))
            return;
    }
}

/* Stores up to `depth` return addresses, from frame.address on. Returns how many: 1 if the frame
 * is not on `stack`. `trail` has room for `depth` frames. */
static inline size_t unwind_collect(struct index *rules, struct address_range stack,
                                    struct frame frame, word *addresses, size_t depth,
                                    struct trail *trail)
{
    trail_begin(trail, frame);
    size_t count = 0;
    if (!range_holds(stack, frame.sp))
        depth = 1;
    do
        addresses[count++] = frame.address;
    while (count < depth &&
           unwind_step(&frame, unwind_rule(rules, frame.address), stack.start + stack.size, trail));
    return count;
}

#endif
