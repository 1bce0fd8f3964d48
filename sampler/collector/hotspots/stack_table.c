#include "sampler/collector/hotspots/stack_table.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NODE_LIMIT_MIN (4 * STACK_DEPTH_LIMIT)
#define GROWTH_NODES (2 * STACK_DEPTH_LIMIT)

struct stack_table {
    char *path;
    struct tree_file *file; /* mapped at its largest size */
    uint32_t reserved;      /* the nodes that the file has room for */
    uint32_t limit;
    uint16_t *slots; /* finds a node by parent, module and address; 0 is free */
    uint32_t slot_mask;
    GHashTable *module_offsets;

    /* The last stack from the outside in. The next one mostly shares all but its inner end. */
    uint32_t trail_root, trail_length;
    struct trail_step {
        struct bundle_location where;
        uint32_t node;
    } trail[STACK_DEPTH_LIMIT];
};
G_STATIC_ASSERT(TREE_NODE_LIMIT <= UINT16_MAX);

static uint16_t *slot_of(const struct stack_table *table, const struct tree_node *wanted)
{
    uint64_t key =
        wanted->address ^ (uint64_t)wanted->parent << 32 ^ (uint64_t)wanted->module << 48;
    for (uint32_t at = (key * 0x9e3779b97f4a7c15ULL) >> 47;; at++) {
        uint16_t *slot = &table->slots[at & table->slot_mask];
        const struct tree_node *node = &table->file->nodes[*slot];
        if (*slot == 0 || (node->address == wanted->address && node->parent == wanted->parent &&
                           node->module == wanted->module))
            return slot;
    }
}

static void build_index(struct stack_table *table)
{
    table->slot_mask = (1U << g_bit_storage(2 * table->reserved - 1)) - 1;
    g_free(table->slots);
    table->slots = g_new0(uint16_t, table->slot_mask + 1);
    for (uint32_t i = TREE_FIRST_NODE; i < table->file->node_count; i++)
        *slot_of(table, &table->file->nodes[i]) = i;
}

static void unmap(struct tree_file *file)
{
    if (file != NULL)
        munmap(file, tree_file_size(TREE_NODE_LIMIT));
}

/* On failure the table stays as it was. */
static int load(struct stack_table *table)
{
    int descriptor = open(table->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor < 0)
        return -1;
    struct stat status;
    struct tree_file *file = MAP_FAILED;
    if (fstat(descriptor, &status) == 0)
        file = mmap(NULL, tree_file_size(TREE_NODE_LIMIT), PROT_READ | PROT_WRITE, MAP_SHARED,
                    descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return -1;
    if (!tree_file_is_sound(file, status.st_size)) {
        unmap(file);
        return -1;
    }
    unmap(table->file);
    table->file = file;
    table->reserved = file->node_count;
    table->trail_length = 0;
    build_index(table);
    return 0;
}

/* An atomic rename, so that a packer finds either the old tree or the new. */
static int replace(struct stack_table *table, const struct tree_file *file)
{
    if (!g_file_set_contents(table->path, (const char *)file, tree_file_size(file->node_count),
                             NULL))
        return -1;
    return load(table);
}

static int start_file(struct stack_table *table)
{
    g_autofree struct tree_file *empty = g_malloc0(tree_file_size(TREE_FIRST_NODE));
    empty->magic = TREE_FILE_MAGIC;
    empty->node_count = TREE_FIRST_NODE;
    empty->module_bytes = 1;
    return replace(table, empty);
}

struct stack_table *stack_table_create(const char *path)
{
    struct stack_table *table = g_new0(struct stack_table, 1);
    table->path = g_strdup(path);
    table->limit = TREE_NODE_LIMIT;
    table->module_offsets = g_hash_table_new(NULL, NULL);
    if (load(table) == 0 || start_file(table) == 0)
        return table;
    stack_table_destroy(table);
    return NULL;
}

void stack_table_destroy(struct stack_table *table)
{
    if (table == NULL)
        return;
    unmap(table->file);
    g_hash_table_unref(table->module_offsets);
    g_free(table->slots);
    g_free(table->path);
    g_free(table);
}

struct tree_file *stack_table_file(struct stack_table *table)
{
    return table->file;
}

void stack_table_set_limit(struct stack_table *table, uint64_t bytes)
{
    uint64_t nodes = (bytes - MIN(bytes, sizeof(struct tree_file))) / sizeof(struct tree_node);
    table->limit = CLAMP(nodes, NODE_LIMIT_MIN, TREE_NODE_LIMIT);
}

/* Space is reserved before it is touched, so that a full scratch raises no SIGBUS. */
static bool grow(struct stack_table *table, uint32_t needed)
{
    if (needed > table->limit)
        return false;
    uint32_t nodes = MIN(table->limit, needed + GROWTH_NODES);
    int descriptor = open(table->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor < 0)
        return false;
    bool grown = posix_fallocate(descriptor, 0, tree_file_size(nodes)) == 0;
    close(descriptor);
    if (grown)
        table->reserved = nodes;
    if (2 * table->reserved > table->slot_mask + 1)
        build_index(table);
    return grown;
}

static bool make_room(struct stack_table *table, uint32_t more)
{
    uint32_t needed = table->file->node_count + more;
    if (needed <= table->reserved || grow(table, needed))
        return true;
    if (needed <= table->limit)
        return false;
    g_autofree struct tree_file *thin = tree_file_thin(table->file, table->limit / 2);
    return replace(table, thin) == 0 && grow(table, table->file->node_count + more);
}

/* Returns 0 if the file has no room for another name. */
static uint32_t store_module(struct tree_file *file, const struct bundle_module *module)
{
    uint32_t offset = 1;
    for (; offset < file->module_bytes; offset = tree_file_next_module(file, offset)) {
        struct bundle_module stored = tree_file_module(file, offset);
        if (g_str_equal(stored.path, module->path) &&
            g_str_equal(stored.build_id, module->build_id))
            return offset;
    }
    size_t size = strlen(module->path) + strlen(module->build_id) + 2;
    if (offset + size > sizeof file->modules - 2)
        return 0;
    stpcpy(stpcpy(file->modules + offset, module->path) + 1, module->build_id);
    __atomic_store_n(&file->module_bytes, offset + size, __ATOMIC_RELEASE);
    return offset;
}

static uint32_t module_offset(struct stack_table *table, const struct bundle_module *module)
{
    gpointer offset = NULL;
    if (module != NULL &&
        !g_hash_table_lookup_extended(table->module_offsets, module, NULL, &offset)) {
        offset = GUINT_TO_POINTER(store_module(table->file, module));
        g_hash_table_insert(table->module_offsets, (gpointer)module, offset);
    }
    return GPOINTER_TO_UINT(offset);
}

static uint32_t child_of(struct stack_table *table, uint32_t parent, struct bundle_location where)
{
    struct tree_file *file = table->file;
    struct tree_node node = {.parent = parent, .module = module_offset(table, where.module)};
    node.address = node.module != 0 ? where.offset : 0;
    uint16_t *slot = slot_of(table, &node);
    if (*slot == 0) {
        *slot = file->node_count;
        file->nodes[*slot] = node;
        __atomic_store_n(&file->node_count, *slot + 1, __ATOMIC_RELEASE);
    }
    return *slot;
}

static uint32_t node_of(struct stack_table *table, const struct sampled_stack *stack)
{
    uint32_t node = stack->end == STACK_WHOLE ? TREE_ROOT : TREE_TRUNCATED;
    uint32_t shared = node == table->trail_root ? table->trail_length : 0;
    table->trail_root = node;
    table->trail_length = stack->depth;
    for (unsigned i = 0; i < stack->depth; i++) {
        struct bundle_location where = stack->frames[stack->depth - 1 - i];
        struct trail_step *step = &table->trail[i];
        if (i >= shared || step->where.offset != where.offset ||
            step->where.module != where.module) {
            shared = 0;
            *step = (struct trail_step){where, child_of(table, node, where)};
        }
        node = step->node;
    }
    return node;
}

void stack_table_add(struct stack_table *table, const struct sampled_stack *stack, uint64_t weight)
{
    if (stack->end == STACK_IN_MPI) {
        table->file->totals.mpi_samples++;
        table->file->totals.mpi_weight += weight;
    } else if (make_room(table, stack->depth)) {
        struct sample_totals *totals = &table->file->totals;
        table->file->nodes[node_of(table, stack)].weight += weight;
        totals->samples++;
        totals->weight += weight;
        totals->weight_squares += (double)weight * (double)weight;
    } else {
        table->file->totals.lost_samples++;
    }
}
