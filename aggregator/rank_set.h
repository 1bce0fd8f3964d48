/* Sets of world ranks, as a GArray of int32_t. */
#ifndef MPIPROF_RANK_SET_H
#define MPIPROF_RANK_SET_H

#include <glib.h>
#include <jansson.h>

GArray *ranks_create(void);

/* Makes them ascend, each once. */
void ranks_sort(GArray *ranks);

/* "0-3,7" from ascending ranks; a SPEC needs '+' as the separator. Free it with g_free(). */
char *ranks_in_ranges(const GArray *ranks, char separator);

/* The first 1,024 as a JSON array, and back. */
json_t *ranks_as_json(const GArray *ranks);
GArray *ranks_from_json(const json_t *list);

/* Sets rank_count and rank_list from ascending ranks. Returns `json`. */
json_t *json_with_ranks(json_t *json, const GArray *ranks);

#endif
