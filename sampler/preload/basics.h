/* What every part of the sampler speaks. The sampler includes no mpi.h: each MPI argument, an
 * integer or a pointer in every ABI, travels as one machine word. */
#ifndef MPIPROF_BASICS_H
#define MPIPROF_BASICS_H

#include <stdbool.h>
#include <stdint.h>

typedef uintptr_t word;

/* Any MPI function. On x86-64 and aarch64 a function ignores arguments beyond its own. */
typedef void (*mpi_function)(void);

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNUSED __attribute__((unused))
/* On a shared variable: it is in this library, so it needs no indirection. */
#define INTERNAL __attribute__((visibility("hidden")))
#define EXPORTED __attribute__((visibility("default")))
#define INLINING __attribute__((flatten)) /* of all that the function calls */
#define COLD __attribute__((cold, noinline))

/* The default model would call into the loader on each access, and may allocate. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define PEEK(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define POKE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* FORWARD(function, a, b, ...) calls an mpi_function with those arguments, as words. */
#define FORWARD(function, ...) FORWARD_N(COUNT_OF_ARGUMENTS(__VA_ARGS__), function, __VA_ARGS__)
#define FORWARD_N(n, ...) FORWARD_EXPANDED(n, __VA_ARGS__)
#define FORWARD_EXPANDED(n, function, ...) ((word(*)(WORDS_##n))(function))(__VA_ARGS__)
#define COUNT_OF_ARGUMENTS(...)                                                                    \
    SIXTEENTH(__VA_ARGS__, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define SIXTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...) p
#define WORDS_1 word
#define WORDS_2 WORDS_1, word
#define WORDS_3 WORDS_2, word
#define WORDS_4 WORDS_3, word
#define WORDS_5 WORDS_4, word
#define WORDS_6 WORDS_5, word
#define WORDS_7 WORDS_6, word
#define WORDS_8 WORDS_7, word
#define WORDS_9 WORDS_8, word
#define WORDS_10 WORDS_9, word
#define WORDS_11 WORDS_10, word
#define WORDS_12 WORDS_11, word
#define WORDS_13 WORDS_12, word
#define WORDS_14 WORDS_13, word
#define WORDS_15 WORDS_14, word

#endif
