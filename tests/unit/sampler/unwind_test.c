#include <alloca.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "sampler/preload/unwind.h"
#include "tests/unit/sampler/suites.h"

#define DEPTH 24
#define KEEP __attribute__((noinline))

static struct index rules;
static unsigned seed = 11, mismatches, comparisons;
static volatile int sink = 48;

static unsigned repeats, false_repeats;

/* Also checks that an earlier trail holds only where the stack is that walk's. */
static size_t walk(struct address_range range, struct frame frame, word *addresses)
{
    enum {
        KEPT = 16
    };
    static struct {
        struct trail *trail;
        word addresses[DEPTH];
    } earlier[KEPT];
    static unsigned walks;
    struct trail *trail = malloc(trail_size(DEPTH));
    memset(addresses, 0, sizeof earlier->addresses);
    size_t depth = unwind_collect(&rules, range, frame, addresses, DEPTH, trail);
    mismatches += !trail_holds(trail, frame);
    for (int i = 0; i < KEPT; i++) {
        if (earlier[i].trail != NULL && trail_holds(earlier[i].trail, frame)) {
            repeats++;
            false_repeats +=
                memcmp(earlier[i].addresses, addresses, sizeof earlier->addresses) != 0;
        }
    }
    free(earlier[++walks % KEPT].trail);
    earlier[walks % KEPT].trail = trail;
    memcpy(earlier[walks % KEPT].addresses, addresses, sizeof earlier->addresses);
    return depth;
}

/* glibc's backtrace() is the reference. */
KEEP static void compare_with_glibc(void)
{
    word ours[DEPTH];
    void *theirs[DEPTH + 2];
    struct frame frame = frame_above(__builtin_frame_address(0), CALLER_SP());
    size_t depth = walk(unwind_stack_range(), frame, ours);
    size_t their_depth = (size_t)backtrace(theirs, DEPTH + 2);
    /* It starts in this function, or in a sanitizer's wrapper. */
    size_t skip = (word)theirs[1] == ours[0] ? 1 : 2;
    mismatches += depth < DEPTH ? their_depth != depth + skip : their_depth < depth + skip;
    for (size_t i = 0; i < depth && mismatches == 0; i++)
        mismatches += ours[i] != (word)theirs[i + skip];
    comparisons++;
}

static void descend(int depth);

KEEP static void through_large_frame(int depth)
{
    volatile char large[70000];
    large[depth] = 1;
    descend(depth);
    sink += large[depth] - 1;
}

KEEP static void through_realigned_frame(int depth)
{
    _Alignas(128) volatile char aligned[128] = {0};
    volatile char *memory = alloca(sink);
    memory[0] = 0;
    descend(depth);
    sink += memory[0] + aligned[0];
}

static int descend_to_compare(const void *a, const void *b)
{
    descend(*(const int *)a);
    return *(const int *)a - *(const int *)b;
}

KEEP static void descend(int depth)
{
    int pair[] = {depth - 1, depth - 1}, way = rand_r(&seed) % 3;
    if (depth == 0)
        compare_with_glibc();
    else if (way == 0)
        through_large_frame(depth - 1);
    else if (way == 1)
        through_realigned_frame(depth - 1);
    else
        qsort(pair, 2, sizeof *pair, descend_to_compare);
    sink += 0;
}

START_TEST(random_stacks_match_glibc)
{
    ck_assert(index_init(&rules));
    /* Each depth twice in a row, so that the stack of depth 0 surely repeats. */
    for (int i = 0; i < 300; i++)
        descend(i / 2 % 9);
    ck_assert_uint_ge(comparisons, 300);
    ck_assert_uint_eq(mismatches, 0);
    ck_assert_uint_gt(repeats, 10);
    ck_assert_uint_eq(false_repeats, 0);
}
END_TEST

/* Addresses in and near real code, on a stack full of rubbish. */
START_TEST(a_corrupt_stack_is_never_left)
{
    ck_assert(index_init(&rules));
    enum {
        WORDS = 512
    };
    word *stack = malloc(WORDS * sizeof *stack), addresses[DEPTH];
    struct address_range range = {(word)stack, WORDS * sizeof *stack};
    size_t deepest = 0;
    for (int round = 0; round < 600; round++) {
        for (int i = 0; i < WORDS; i++) {
            const word near[] = {(word)qsort, (word)through_realigned_frame, (word)stack, 0};
            stack[i] = near[rand_r(&seed) % 4] + rand_r(&seed) % 4096;
        }
        struct frame frame = {stack[0], (word)stack, stack[1]};
        size_t depth = walk(range, frame, addresses);
        for (int change = 0; change < 10; change++) {
            stack[rand_r(&seed) % 64] = stack[rand_r(&seed) % WORDS];
            walk(range, frame, addresses);
        }
        deepest = depth > deepest ? depth : deepest;
    }
    free(stack);
    ck_assert_uint_gt(deepest, 2);
    ck_assert_uint_eq(false_repeats, 0);
}
END_TEST

START_TEST(the_cycle_counter_advances_with_the_clock)
{
    struct clock_anchor first = clock_anchor_take(CLOCK_KIND_CYCLES), second;
    do
        second = clock_anchor_take(CLOCK_KIND_CYCLES);
    while (second.monotonic_ns < first.monotonic_ns + 1000000);
    ck_assert_uint_gt(second.ticks, first.ticks);
}
END_TEST

void add_unwind_tests(TCase *tests)
{
    tcase_add_test(tests, random_stacks_match_glibc);
    tcase_add_test(tests, a_corrupt_stack_is_never_left);
    tcase_add_test(tests, the_cycle_counter_advances_with_the_clock);
}
