/* Small non-cryptographic hashes that give the same value on every node. */
#ifndef MPIPROF_HASH_H
#define MPIPROF_HASH_H

#include <stddef.h>
#include <stdint.h>

#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = (hash + number + 1) * HASH_MULTIPLIER;
    return hash ^ (hash >> 29);
}

/* A place in a table of 2^bits. */
static inline size_t hash_place(uint64_t number, unsigned bits)
{
    return (number * HASH_MULTIPLIER) >> (64 - bits);
}

/* `text` may be NULL. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text != NULL && *text != '\0'; text++)
        hash = hash_number(hash, (unsigned char)*text);
    return hash_number(hash, 0);
}

#endif
