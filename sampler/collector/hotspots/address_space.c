#include "sampler/collector/hotspots/address_space.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A rank maps a hundred libraries and runs in five, so a file is opened when a sample needs it. */
struct entry {
    struct code_range range;
    uint64_t file_start; /* where the file's first byte would lie */
    uint64_t inode;
    const char *path;
    bool resolved;
};

struct address_space {
    struct code_files *files;
    pid_t pid;
    GArray *entries; /* ascending, without overlap */
    guint last_found;
    GStringChunk *paths;
    GHashTable *held; /* every file that a range has had */
};

struct address_space *address_space_create(struct code_files *files, pid_t pid)
{
    struct address_space *space = g_new0(struct address_space, 1);
    space->files = files;
    space->pid = pid;
    space->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    space->paths = g_string_chunk_new(4096);
    space->held = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)code_file_release, NULL);
    return space;
}

void address_space_destroy(struct address_space *space)
{
    if (space == NULL)
        return;
    g_array_unref(space->entries);
    g_string_chunk_free(space->paths);
    g_hash_table_unref(space->held);
    g_free(space);
}

static struct entry *entry_at(const struct address_space *space, guint index)
{
    return &g_array_index(space->entries, struct entry, index);
}

static guint first_ending_after(const struct address_space *space, uint64_t address)
{
    guint low = 0, high = space->entries->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (entry_at(space, middle)->range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Frees [start, end) and returns the index at which an entry for it belongs. */
static guint make_room(struct address_space *space, uint64_t start, uint64_t end)
{
    guint index = first_ending_after(space, start);
    if (index < space->entries->len && entry_at(space, index)->range.start < start) {
        struct entry front = *entry_at(space, index);
        front.range.end = start;
        g_array_insert_val(space->entries, index, front);
        entry_at(space, ++index)->range.start = start;
    }
    g_array_remove_range(space->entries, index, first_ending_after(space, end) - index);
    if (index < space->entries->len && entry_at(space, index)->range.start < end)
        entry_at(space, index)->range.start = end;
    return index;
}

void address_space_map(struct address_space *space, const struct code_mapping *mapping)
{
    struct entry entry = {
        .range = {mapping->start, mapping->end},
        .file_start = mapping->start - mapping->file_offset,
        .inode = mapping->inode,
        .path = g_string_chunk_insert_const(space->paths, mapping->path),
    };
    guint index = make_room(space, mapping->start, mapping->end);
    g_array_insert_val(space->entries, index, entry);
}

static bool parse_mapping(char *line, struct code_mapping *mapping)
{
    const char *permissions = strchr(line, ' ');
    if (permissions == NULL || strlen(permissions) < 4 || permissions[3] != 'x')
        return false;
    int path_at = 0;
    mapping->path = g_strchomp(line);
    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers. */
    int fields =
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %" SCNu64 " %n", &mapping->start,
               &mapping->end, &mapping->file_offset, &mapping->inode, &path_at);
    mapping->path += path_at;
    return fields == 4;
}

void address_space_reload(struct address_space *space)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", space->pid);
    FILE *maps = fopen(path, "re");
    if (maps == NULL)
        return;
    char *line = NULL;
    size_t room = 0;
    struct code_mapping mapping;
    while (getline(&line, &room, maps) > 0)
        if (parse_mapping(line, &mapping))
            address_space_map(space, &mapping);
    free(line);
    fclose(maps);
}

static void resolve(struct address_space *space, struct entry *entry)
{
    struct code_range *range = &entry->range;
    entry->resolved = true;
    range->is_mpi = path_is_part_of_mpi(entry->path);
    if (range->is_mpi || (entry->inode == 0 && !g_str_equal(entry->path, "[vdso]")))
        return;
    const struct code_mapping mapping = {range->start, range->end, range->start - entry->file_start,
                                         entry->inode, entry->path};
    range->file = code_file_acquire(space->files, space->pid, &mapping);
    range->bias = code_file_bias(range->file, &mapping);
    /* If the set had it, this releases the earlier reference. */
    g_hash_table_add(space->held, range->file);
}

static bool holds(const struct address_space *space, guint index, uint64_t address)
{
    return index < space->entries->len && entry_at(space, index)->range.start <= address &&
           address < entry_at(space, index)->range.end;
}

const struct code_range *address_space_find(struct address_space *space, uint64_t address)
{
    if (!holds(space, space->last_found, address))
        space->last_found = first_ending_after(space, address);
    if (!holds(space, space->last_found, address))
        return NULL;
    struct entry *entry = entry_at(space, space->last_found);
    if (!entry->resolved)
        resolve(space, entry);
    return &entry->range;
}
