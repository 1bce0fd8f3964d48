/* Reads a YAML mapping into a struct, as a table of keys says, and the common kinds of value. */
#ifndef MPIPROF_KEYS_H
#define MPIPROF_KEYS_H

#include "policies/document.h"
#include "policies/policy.h"

struct reader {
    struct document document;
    struct policy *policy;
    const struct key *root; /* to say where a misplaced key belongs */
};

/* Reads `node` into `target`, which is the key's member of the struct. */
typedef int key_reader(struct reader *reader, const yaml_node_t *node, const struct key *key,
                       void *target);

/* A table ends with {0}. Keys are read in the table's order, not the file's. */
struct key {
    const char *name;
    key_reader *read;
    size_t offset;
    uint64_t min, max;
    uint64_t least_bare;        /* a smaller size needs its unit */
    const char *const *choices; /* ends with NULL */
    const struct key *keys;     /* of the mapping under this key, or of its list's items */
    bool required;
    bool never_empty; /* otherwise a key with no value counts as absent */
};

/* Zeroed memory that lives as long as the policy, or NULL after an error. */
void *reader_allocate(struct reader *reader, const yaml_node_t *node, size_t size);
char *reader_copy(struct reader *reader, const yaml_node_t *node, const char *text);
void allocations_free(struct allocation *allocations);

/* Puts the file, line and key before the error that is already set. */
int reader_locate(struct reader *reader, const yaml_node_t *node);

/* The position of `text` in `choices`, in any letter case, or -1. */
int choice_index(const char *const *choices, const char *text);

key_reader key_mapping; /* by key->keys */
key_reader key_text;    /* const char * */
key_reader key_path;    /* const char *: absolute */
key_reader key_bool;
key_reader key_choice;   /* an enum or uint32_t: the position in key->choices */
key_reader key_count;    /* uint32_t from key->min to key->max */
key_reader key_bytes;    /* uint64_t, at least key->min */
key_reader key_duration; /* uint64_t nanoseconds; needs its unit */
key_reader key_texts;    /* struct text_list */
key_reader key_names;    /* the same; commas separate too */

/* Reads a scalar or a list, cuts each item at any of `separators`, and fills a text_list. */
int reader_split(struct reader *reader, const yaml_node_t *node, const char *separators,
                 struct text_list *list);

/* Reads a scalar, or a list's items joined by commas. Returns NULL after an error. */
char *reader_join(struct reader *reader, const yaml_node_t *node);

#endif
