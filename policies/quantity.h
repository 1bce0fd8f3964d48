/* Numbers with units, as people type them in a SPEC or a policy. Exact: no floating point.
 * Each reader takes the whole of `text`; its error says what was expected. */
#ifndef MPIPROF_QUANTITY_H
#define MPIPROF_QUANTITY_H

#include <stdint.h>

#include "common/error.h"

#define QUANTITY_TEXT_SIZE 48
#define NS_PER_SECOND UINT64_C(1000000000)

int quantity_integer(const char *text, uint64_t min, uint64_t max, uint64_t *value,
                     struct error *error);

/* Gives the number times 10^decimals. Fails if it has more decimals or the result passes `max`. */
int quantity_decimal(const char *text, unsigned decimals, uint64_t max, uint64_t *value,
                     struct error *error);

/* "12.5" or "12.5%", as a part of SHARE_WHOLE. */
int quantity_percent(const char *text, uint64_t *share, struct error *error);

/* "4096", "256M", "1.5 GiB". Every unit is a power of 1024, as in Slurm. */
int quantity_bytes(const char *text, uint64_t *bytes, struct error *error);

/* "30s", "1h30m", "90 days", "0:05:00". A bare number is seconds. */
int quantity_duration(const char *text, uint64_t *ns, struct error *error);

/* These write what the readers above take back, and return `text`. */
const char *quantity_format_decimal(uint64_t value, unsigned decimals,
                                    char text[QUANTITY_TEXT_SIZE]);
const char *quantity_format_bytes(uint64_t bytes, char text[QUANTITY_TEXT_SIZE]);
const char *quantity_format_duration(uint64_t ns, char text[QUANTITY_TEXT_SIZE]);

#endif
