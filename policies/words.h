/* Small text helpers for the messages of the SPEC and policy readers. */
#ifndef MPIPROF_WORDS_H
#define MPIPROF_WORDS_H

#include <stddef.h>

/* Finds the known word that `typed` most likely stands for. Start with {.typed = ...}. */
struct guess {
    const char *typed;
    const char *best; /* NULL while none is near */
    size_t distance;
};

void guess_consider(struct guess *guess, const char *known);

/* Appends to the string in `text`, and cuts what does not fit in `size` bytes. */
void words_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Cuts the blanks off both ends of `text`, in place, and returns its new start. */
char *words_trim(char *text);

#endif
