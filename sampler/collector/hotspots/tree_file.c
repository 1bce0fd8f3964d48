#include "sampler/collector/hotspots/tree_file.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "sampler/collector/hotspots/sample_ring.h"

bool tree_file_is_sound(const struct tree_file *file, size_t size)
{
    if (size < sizeof *file || file->magic != TREE_FILE_MAGIC ||
        file->node_count < TREE_FIRST_NODE || file->node_count > TREE_NODE_LIMIT ||
        size < tree_file_size(file->node_count) || file->totals.event > SAMPLE_EVENT_CYCLES ||
        !isfinite(file->totals.weight_squares) || file->problem[sizeof file->problem - 1] != '\0')
        return false;
    const char *end = file->modules + sizeof file->modules;
    if (file->module_bytes < 1 || file->module_bytes > sizeof file->modules - 2 ||
        end[-1] != '\0' || end[-2] != '\0')
        return false;
    for (uint32_t i = TREE_FIRST_NODE; i < file->node_count; i++)
        if (file->nodes[i].parent >= i || file->nodes[i].module >= file->module_bytes)
            return false;
    return true;
}

struct bundle_module tree_file_module(const struct tree_file *file, uint32_t offset)
{
    const char *path = file->modules + offset;
    return (struct bundle_module){.path = path, .build_id = path + strlen(path) + 1};
}

uint32_t tree_file_next_module(const struct tree_file *file, uint32_t offset)
{
    const char *build_id = tree_file_module(file, offset).build_id;
    return build_id + strlen(build_id) + 1 - file->modules;
}

/* Systematic sampling: the weights below `quantum` are laid end to end, and a node gets a whole
 * quantum if a mark of a randomly shifted ruler falls on it. Returns how many nodes are needed. */
static uint32_t draw_lots(const struct tree_file *file, double quantum, uint64_t *weights,
                          bool *needed)
{
    double carried = g_random_double() * quantum;
    for (uint32_t i = 0; i < file->node_count; i++) {
        weights[i] = file->nodes[i].weight;
        if ((double)weights[i] < quantum) {
            carried += (double)weights[i];
            weights[i] = carried >= quantum ? (uint64_t)quantum : 0;
            carried -= (double)weights[i];
        }
        needed[i] = weights[i] > 0 || i < TREE_FIRST_NODE;
    }
    uint32_t count = TREE_FIRST_NODE;
    for (uint32_t i = file->node_count - 1; i >= TREE_FIRST_NODE; i--) {
        needed[file->nodes[i].parent] |= needed[i];
        count += needed[i];
    }
    return count;
}

static double lightest_weight(const struct tree_file *file)
{
    uint64_t lightest = UINT64_MAX;
    for (uint32_t i = 0; i < file->node_count; i++)
        if (file->nodes[i].weight > 0)
            lightest = MIN(lightest, file->nodes[i].weight);
    return (double)lightest;
}

struct tree_file *tree_file_thin(const struct tree_file *file, uint32_t node_limit)
{
    g_autofree uint64_t *weights = g_new(uint64_t, file->node_count);
    g_autofree bool *needed = g_new0(bool, file->node_count);
    g_autofree uint32_t *new_number = g_new0(uint32_t, file->node_count);
    double quantum = lightest_weight(file);
    uint32_t count;
    while ((count = draw_lots(file, quantum, weights, needed)) > node_limit)
        quantum *= 2;

    struct tree_file *thin = memcpy(g_malloc(tree_file_size(count)), file, sizeof *file);
    thin->node_count = 0;
    for (uint32_t i = 0; i < file->node_count; i++) {
        if (!needed[i])
            continue;
        new_number[i] = thin->node_count++;
        struct tree_node *node = &thin->nodes[new_number[i]];
        *node = file->nodes[i];
        node->parent = i < TREE_FIRST_NODE ? TREE_ROOT : new_number[node->parent];
        node->weight = weights[i];
    }
    return thin;
}

void tree_file_pack(const struct tree_file *file, struct bundle_writer *writer)
{
    const struct sample_summary summary = {file->totals, file->problem};
    bundle_write(writer, &sample_summary_type, &summary);

    struct sample_tree_batch batch = {0};
    struct bundle_module modules[TREE_BATCH];
    for (uint32_t i = TREE_FIRST_NODE; i < file->node_count; i++) {
        const struct tree_node *node = &file->nodes[i];
        struct bundle_module *module = NULL;
        if (node->module != 0) {
            module = &modules[batch.length];
            *module = tree_file_module(file, node->module);
        }
        batch.nodes[batch.length++] =
            (struct sample_tree_node){i - node->parent, {module, node->address}, node->weight};
        if (batch.length == TREE_BATCH || i + 1 == file->node_count) {
            bundle_write(writer, &sample_tree_type, &batch);
            batch.length = 0;
        }
    }
}
