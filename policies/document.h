/* A YAML file as a tree, with limits, merge keys, and errors that name file, line and key. */
#ifndef MPIPROF_DOCUMENT_H
#define MPIPROF_DOCUMENT_H

#include <stdbool.h>
#include <yaml.h>

#include "common/error.h"

#define DOCUMENT_MAX_BYTES (1 << 20)
#define DOCUMENT_MAX_DEPTH 16
#define DOCUMENT_MAX_ANCHORS 256
#define DOCUMENT_MAX_VALUES 100000 /* also counted with every alias written out */
#define DOCUMENT_MAX_KEYS 256      /* of one mapping */

struct document {
    const char *name;
    struct error *error;
    yaml_document_t tree;
    size_t values_read, bytes_read;
    char key_path[256]; /* of the value being read: "rules[2].match" */
};

/* Start with {.name, .error}. On success, the caller calls document_close(). */
int document_open(struct document *document, const char *text, size_t size);
void document_close(struct document *document);

/* Sets the error, for the key being read at `node`'s line, and returns -1. The error's own text
 * may be among the arguments. */
int document_fail(struct document *document, const yaml_node_t *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds a key, or with NULL the `position` in a list, to the path. Returns what to pass to
 * document_leave() afterwards. */
size_t document_enter(struct document *document, const char *key, size_t position);
void document_leave(struct document *document, size_t entered);

/* True for a key with nothing after it, `~` and `null`. */
bool document_is_null(const yaml_node_t *node);

/* A scalar's text, which lives as long as the document, or NULL after an error. */
const char *document_text(struct document *document, const yaml_node_t *node);

/* Anything but a list counts as a list of one. */
size_t document_list_length(const yaml_node_t *node);
const yaml_node_t *document_list_item(struct document *document, const yaml_node_t *node,
                                      size_t index);

struct mapping {
    size_t count;
    struct entry {
        const char *name;
        const yaml_node_t *key, *value;
    } entries[DOCUMENT_MAX_KEYS];
};

/* Lists a mapping's own keys, then those merged in by `<<`. Fails on a repeated key. */
int document_mapping(struct document *document, const yaml_node_t *node, struct mapping *mapping);

#endif
