#include "sampler/collector/late_modules.h"

#include <inttypes.h>
#include <stdio.h>

#include "sampler/collector/hotspots/address_space.h"
#include "sampler/collector/proc.h"

#define STATE_NAME "modules"

/* A line of the file. /proc escapes a line break in a path. */
enum field {
    FIELD_START,
    FIELD_END,
    FIELD_BIAS,
    FIELD_BUILD_ID,
    FIELD_PATH,
    FIELD_COUNT,
};

static void keep(const struct probe_node *node, const struct rank_view *rank,
                 const struct rank_module *module)
{
    g_autofree char *path = probe_state_path(node, rank, STATE_NAME);
    FILE *file = fopen(path, "ae");
    if (file == NULL)
        return;
    fprintf(file, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %s %s\n", module->start, module->end,
            module->bias, module->file.build_id, module->file.path);
    fclose(file);
}

static void find_at(const struct probe_node *node, struct rank_view *rank, uint64_t site)
{
    struct code_files *files = code_files_create();
    struct address_space *space = address_space_create(files, rank->header->pid);
    if (proc_identify(rank->header) == PROC_IS_RANK)
        address_space_reload(space);
    const struct code_range *range = address_space_find(space, site);
    /* Code in no file is marked too, so that it is not looked for again. */
    struct rank_module module = {.start = site, .end = site + 1};
    if (range != NULL)
        module = (struct rank_module){range->start, range->end, range->bias, {0}};
    if (range != NULL && range->file != NULL) {
        module.file = *code_file_module(range->file);
        keep(node, rank, &module);
    }
    rank_view_add_module(rank, &module);
    address_space_destroy(space);
    code_files_destroy(files);
}

bool late_modules_find(const struct probe_node *node, struct rank_view *rank)
{
    unsigned count;
    const struct lane_row *const *lanes = rank_view_lanes(rank, &count);
    for (unsigned i = 0; i < count; i++) {
        uint64_t site = __atomic_load_n(&lanes[i]->site, __ATOMIC_RELAXED);
        if (site != 0 && site != UINT64_MAX && !rank_view_knows(rank, site)) {
            find_at(node, rank, site);
            return true;
        }
    }
    return false;
}

void late_modules_restore(const struct probe_node *node, struct rank_view *rank)
{
    g_autofree char *path = probe_state_path(node, rank, STATE_NAME), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    /* What follows the last line break was cut short. */
    for (char **line = lines; line[0] != NULL && line[1] != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", FIELD_COUNT);
        if (g_strv_length(fields) != FIELD_COUNT)
            continue;
        const struct rank_module module = {
            .start = g_ascii_strtoull(fields[FIELD_START], NULL, 16),
            .end = g_ascii_strtoull(fields[FIELD_END], NULL, 16),
            .bias = g_ascii_strtoull(fields[FIELD_BIAS], NULL, 16),
            .file = {fields[FIELD_PATH], fields[FIELD_BUILD_ID]},
        };
        rank_view_add_module(rank, &module);
    }
}
