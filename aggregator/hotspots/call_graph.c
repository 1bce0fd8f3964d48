#include "aggregator/hotspots/call_graph.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "aggregator/hotspots/function_starts.h"

#define FIRST_ENTRY_SLOTS 256
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

enum kind {
    KIND_FUNCTION,
    KIND_LINE,
    KIND_CALL,
    KIND_PATH,
    KIND_LEAF
};

/* Everything is found by its kind and three words: interned pointers or numbers. */
struct known {
    enum kind kind;
    const void *first, *second;
    uint64_t third;
    void *value;
};

/* Every node of every rank's tree is looked up, which a GHashTable made a tenth of the aggregation.
 */
struct entry_slot {
    const struct bundle_module *module;
    uint64_t offset;
    guint caller; /* its index plus 1; 0 in a free slot */
    struct entry entry;
};

static guint hash_known(gconstpointer key)
{
    const struct known *known = key;
    uint64_t hash =
        ((uintptr_t)known->first * HASH_FACTOR + (uintptr_t)known->second) * HASH_FACTOR;
    return (hash + known->third + known->kind) * HASH_FACTOR >> 32;
}

static gboolean same_known(gconstpointer left, gconstpointer right)
{
    const struct known *a = left, *b = right;
    return a->kind == b->kind && a->first == b->first && a->second == b->second &&
           a->third == b->third;
}

/* Its value is NULL if it is new. */
static struct known *look_up(struct call_graph *graph, struct known key)
{
    struct known *known = g_hash_table_lookup(graph->known, &key);
    if (known == NULL) {
        known = g_new(struct known, 1);
        *known = key;
        g_hash_table_add(graph->known, known);
    }
    return known;
}

/* Keeps a copy of `thing`, whose index must be the list's length. */
static void *keep(GPtrArray *list, const void *thing, size_t size)
{
    void *copy = memcpy(g_malloc(size), thing, size);
    g_ptr_array_add(list, copy);
    return copy;
}

static void free_binary(gpointer data)
{
    struct binary *binary = data;
    g_clear_pointer(&binary->starts, g_array_unref);
    g_free(binary);
}

struct call_graph *call_graph_create(struct symbols *symbols)
{
    struct call_graph *graph = g_new0(struct call_graph, 1);
    graph->functions = g_ptr_array_new_with_free_func(g_free);
    graph->lines = g_ptr_array_new_with_free_func(g_free);
    graph->calls = g_ptr_array_new_with_free_func(g_free);
    graph->paths = g_ptr_array_new_with_free_func(g_free);
    graph->links = g_array_new(FALSE, FALSE, sizeof(struct path_links));
    graph->symbols = symbols;
    graph->leaves = g_array_new(FALSE, FALSE, sizeof(struct leaf));
    graph->entry_slots = FIRST_ENTRY_SLOTS;
    graph->entries = g_new0(struct entry_slot, graph->entry_slots);
    graph->known = g_hash_table_new_full(hash_known, same_known, g_free, NULL);
    graph->binaries = g_ptr_array_new_with_free_func(free_binary);
    graph->binary_of_module = g_hash_table_new(NULL, NULL);
    graph->names = g_string_chunk_new(4096);
    return graph;
}

void call_graph_destroy(struct call_graph *graph)
{
    if (graph == NULL)
        return;
    g_ptr_array_unref(graph->functions);
    g_ptr_array_unref(graph->lines);
    g_ptr_array_unref(graph->calls);
    g_ptr_array_unref(graph->paths);
    g_array_unref(graph->links);
    g_hash_table_unref(graph->known);
    g_hash_table_unref(graph->binary_of_module);
    g_ptr_array_unref(graph->binaries);
    g_string_chunk_free(graph->names);
    g_array_unref(graph->leaves);
    g_free(graph->entries);
    g_free(graph);
}

/* A function from a header is one function, in however many binaries it was inlined. */
static struct function *function_of(struct call_graph *graph, const struct frame *frame,
                                    const struct binary *binary, bool inlined)
{
    const void *home = frame->function_file != NULL ? (const void *)frame->function_file : binary;
    struct known *known =
        look_up(graph, (struct known){KIND_FUNCTION, frame->function, .second = home});
    if (known->value == NULL) {
        struct function made = {graph->functions->len, frame->function, frame->function_file,
                                frame->function_line,  binary,          true};
        known->value = keep(graph->functions, &made, sizeof made);
    }
    struct function *function = known->value;
    function->only_inlined &= inlined;
    return function;
}

static struct function *function_named(struct call_graph *graph, const char *name,
                                       const struct binary *binary)
{
    const struct frame frame = {.function = g_string_chunk_insert_const(graph->names, name)};
    return function_of(graph, &frame, binary, false);
}

static const struct call *call_of(struct call_graph *graph, const struct function *caller,
                                  const struct function *callee)
{
    struct known *known = look_up(graph, (struct known){KIND_CALL, caller, .second = callee});
    const struct call made = {graph->calls->len, caller, callee};
    if (known->value == NULL)
        known->value = keep(graph->calls, &made, sizeof made);
    return known->value;
}

/* The standard reserves the first three for MPI. The others catch its tail calls. */
static bool is_named_like_mpi(const char *name)
{
    static const char *const prefixes[] = {"MPI_", "PMPI_", "pmpi_", "MPIR_",
                                           "MPID", "ompi_", "opal_"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static struct path *keep_path(struct call_graph *graph, const struct path *path)
{
    struct path_links links = {
        .parent = path->parent != NULL ? path->parent->index : NO_INDEX,
        .function = path->parent != NULL ? path->function->index : NO_INDEX,
        .call = path->call != NULL ? path->call->index : NO_INDEX,
    };
    for (const struct path *outer = path->parent; outer != NULL; outer = outer->parent) {
        if (outer->function == path->function)
            links.function = NO_INDEX;
        if (outer->call == path->call)
            links.call = NO_INDEX;
    }
    g_array_append_val(graph->links, links);
    return keep(graph->paths, path, sizeof *path);
}

static struct path *path_to_function(struct call_graph *graph, const struct path *parent,
                                     const struct function *function)
{
    struct known *known = look_up(graph, (struct known){KIND_PATH, parent, .second = function});
    if (known->value != NULL)
        return known->value;
    struct path made = {graph->paths->len, parent, .function = function};
    if (parent != NULL) {
        made.call = parent->parent != NULL ? call_of(graph, parent->function, function) : NULL;
        made.depth = parent->depth + 1;
        made.in_static_mpi = parent->in_static_mpi || is_named_like_mpi(function->name);
    }
    return known->value = keep_path(graph, &made);
}

static struct entry entry_at_line(struct call_graph *graph, const struct path *parent, guint binary,
                                  const char *file, unsigned number, uint64_t offset)
{
    struct source_line line = {graph->lines->len, parent->function, file, number, 0};
    line.offset = file == NULL ? offset : 0;
    struct known *known = look_up(
        graph, (struct known){KIND_LINE, parent->function, file, .third = number + line.offset});
    if (known->value == NULL)
        known->value = keep(graph->lines, &line, sizeof line);

    const struct source_line *kept = known->value;
    known = look_up(graph, (struct known){KIND_LEAF, parent, kept, .third = binary});
    if (known->value == NULL) {
        const struct leaf leaf = {parent->index, parent->function->index, kept->index, binary};
        known->value = GUINT_TO_POINTER(g_array_append_val(graph->leaves, leaf)->len);
    }
    return (struct entry){parent->index, GPOINTER_TO_UINT(known->value) - 1, parent->in_static_mpi,
                          parent->depth > PATH_DEPTH_LIMIT};
}

const struct path *call_graph_root(struct call_graph *graph, const char *executable)
{
    return path_to_function(graph, NULL, function_named(graph, executable, NULL));
}

const struct path *call_graph_truncated(struct call_graph *graph, const struct path *root)
{
    graph->truncated = function_named(graph, "[truncated]", NULL);
    return path_to_function(graph, root, graph->truncated);
}

static struct binary *binary_of(struct call_graph *graph, const struct bundle_module *stored,
                                double sampled_at)
{
    struct binary *binary = g_hash_table_lookup(graph->binary_of_module, stored);
    if (binary != NULL)
        return binary;
    binary = g_new0(struct binary, 1);
    binary->module = symbols_bundle_module(graph->symbols, stored);
    struct stat status;
    binary->missing = module_state(binary->module) == MODULE_MISSING;
    binary->rebuilt = module_state(binary->module) == MODULE_REBUILT ||
                      (stored->build_id[0] == '\0' && stat(stored->path, &status) == 0 &&
                       (double)status.st_mtim.tv_sec + status.st_mtim.tv_nsec * 1e-9 > sampled_at);
    binary->index = graph->binaries->len;
    g_ptr_array_add(graph->binaries, binary);
    g_hash_table_insert(graph->binary_of_module, (gpointer)stored, binary);
    return binary;
}

static struct function *nameless_function(struct call_graph *graph, struct binary *binary,
                                          uint64_t offset)
{
    const char *path = module_path(binary->module);
    g_autofree char *file_name = g_path_get_basename(path);
    if (binary->rebuilt || binary->missing)
        return function_named(graph, file_name, binary);
    if (binary->starts == NULL)
        binary->starts = function_starts_read(path);
    g_autofree char *name =
        g_strdup_printf("%s+0x%" PRIx64, file_name, function_starts_find(binary->starts, offset));
    return function_named(graph, name, binary);
}

static struct entry enter(struct call_graph *graph, const struct path *path,
                          struct bundle_location where, double sampled_at)
{
    if (where.module == NULL || *where.module->path == '\0') {
        path = path_to_function(graph, path, function_named(graph, CODE_IN_NO_FILE, NULL));
        return entry_at_line(graph, path, NO_INDEX, NULL, 0, 0);
    }
    struct binary *binary = binary_of(graph, where.module, sampled_at);
    const struct place *place = module_place(binary->module, where.offset);
    if (binary->rebuilt || !place->named) {
        path = path_to_function(graph, path, nameless_function(graph, binary, where.offset));
        return entry_at_line(graph, path, binary->index, NULL, 0, where.offset);
    }
    for (size_t i = place->depth; i-- > 0;) {
        bool inlined = i + 1 < place->depth;
        path =
            path_to_function(graph, path, function_of(graph, &place->frames[i], binary, inlined));
    }
    return entry_at_line(graph, path, binary->index, place->frames[0].file, place->frames[0].line,
                         where.offset);
}

/* The slot that has this key, or the free one where it belongs. */
static inline struct entry_slot *find_slot(const struct call_graph *graph, struct entry_slot key)
{
    size_t hash =
        (((uintptr_t)key.module + key.caller) * HASH_FACTOR + key.offset) * HASH_FACTOR >> 32;
    for (;; hash++) {
        struct entry_slot *slot = &graph->entries[hash & (graph->entry_slots - 1)];
        if ((slot->caller == key.caller && slot->offset == key.offset &&
             slot->module == key.module) ||
            slot->caller == 0)
            return slot;
    }
}

static const struct entry *add_entry(struct call_graph *graph, struct entry_slot slot)
{
    if (++graph->entry_count > graph->entry_slots / 4) {
        struct entry_slot *old = graph->entries, *end = old + graph->entry_slots;
        graph->entry_slots *= 2;
        graph->entries = g_new0(struct entry_slot, graph->entry_slots);
        for (const struct entry_slot *moved = old; moved < end; moved++) {
            if (moved->caller != 0)
                *find_slot(graph, *moved) = *moved;
        }
        g_free(old);
    }
    struct entry_slot *place = find_slot(graph, slot);
    *place = slot;
    return &place->entry;
}

const struct entry *call_graph_enter(struct call_graph *graph, guint caller,
                                     struct bundle_location where, double sampled_at)
{
    struct entry_slot key = {where.module, where.offset, .caller = caller + 1};
    const struct entry_slot *slot = find_slot(graph, key);
    if (slot->caller != 0)
        return &slot->entry;
    key.entry = enter(graph, graph->paths->pdata[caller], where, sampled_at);
    return add_entry(graph, key);
}
