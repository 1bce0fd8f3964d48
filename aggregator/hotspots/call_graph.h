/* Every function, line, call and call path that the job's CPU samples fell in. It holds no times:
 * each thing has an index, under which a tally keeps them. Inlined functions are functions too. */
#ifndef MPIPROF_CALL_GRAPH_H
#define MPIPROF_CALL_GRAPH_H

#include <glib.h>

#include "aggregator/symbols.h"

struct binary {
    guint index;
    struct module *module;
    bool rebuilt, missing; /* either way its code is one function, named after the file */
    GArray *starts;        /* private */
};

struct function {
    guint index;
    const char *name;
    const char *file; /* of its definition; NULL if unknown */
    unsigned line;
    const struct binary *binary; /* the first that held it; NULL for what is no code in a file */
    bool only_inlined;
};

/* Without debug information, an address stands for a line. */
struct source_line {
    guint index;
    const struct function *function;
    const char *file;
    unsigned line;
    uint64_t offset; /* 0 unless `file` is NULL */
};

struct call {
    guint index;
    const struct function *caller, *callee;
};

/* Deeper paths are not extended: work and recursion grow with the depth. */
#define PATH_DEPTH_LIMIT 1024

/* A function with all its callers. A root is an executable. */
struct path {
    guint index; /* above its parent's */
    const struct path *parent;
    const struct function *function;
    const struct call *call; /* from the parent; NULL for outermost functions */
    unsigned depth;          /* 0 for a root */
    bool in_static_mpi;      /* some function on it is named like MPI's own */
};

#define NO_INDEX G_MAXUINT

/* Where time counts, by index. A tally reads millions of these, so they lie close together. */
struct path_links {
    guint parent;
    guint function, call; /* NO_INDEX where it is further out on the path too, and counts there */
};

/* A line on a path: where a sample ends. */
struct leaf {
    guint path, function, line;
    guint binary; /* that holds the code, or NO_INDEX */
};

/* Where some code leads from a caller. */
struct entry {
    guint path, leaf;
    bool in_static_mpi;
    bool is_too_deep; /* for further frames */
};

struct call_graph {
    GPtrArray *functions, *lines, *calls, *paths, *binaries; /* by index */
    GArray *links;                    /* struct path_links, by the path's index */
    GArray *leaves;                   /* struct leaf */
    const struct function *truncated; /* stands for the unknown outer frames of a stack */

    struct symbols *symbols; /* the rest is private */
    GHashTable *known, *binary_of_module;
    struct entry_slot *entries;
    size_t entry_count, entry_slots;
    GStringChunk *names;
};

struct call_graph *call_graph_create(struct symbols *symbols);
void call_graph_destroy(struct call_graph *graph);

const struct path *call_graph_root(struct call_graph *graph, const char *executable);

/* Where stacks hang whose outer frames are unknown. */
const struct path *call_graph_truncated(struct call_graph *graph, const struct path *root);

/* From the path with the index `caller`, through the code at `where`. The result lasts until the
 * next call. A file without a build id is only read if it is older than `sampled_at`. */
const struct entry *call_graph_enter(struct call_graph *graph, guint caller,
                                     struct bundle_location where, double sampled_at);

#endif
