#include "sampler/preload/modules.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "sampler/preload/arena.h"

#define MOST_MODULE_ROWS 2048

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static row_ref rows[MOST_MODULE_ROWS];
static size_t row_count;

static struct address_range range_join(struct address_range a, struct address_range b)
{
    if (a.size == 0)
        return b;
    word start = a.start < b.start ? a.start : b.start;
    word end = a.start + a.size > b.start + b.size ? a.start + a.size : b.start + b.size;
    return (struct address_range){start, end - start};
}

struct address_range module_range(const struct dl_phdr_info *module)
{
    struct address_range range = {0};
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        struct address_range part = {module->dlpi_addr + segment->p_vaddr, segment->p_memsz};
        if (segment->p_type == PT_LOAD)
            range = range_join(range, part);
    }
    return range;
}

const ElfW(Phdr) * module_segment(const struct dl_phdr_info *module, ElfW(Word) type)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    }
    return NULL;
}

struct search {
    word address;
    struct dl_phdr_info *found;
};

static int stop_at_address(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct search *search = argument;
    if (!range_holds(module_range(module), search->address))
        return 0;
    *search->found = *module;
    return 1;
}

bool module_find(word address, struct dl_phdr_info *module)
{
    struct search search = {address, module};
    return dl_iterate_phdr(stop_at_address, &search) != 0;
}

bool module_is_binding(const char *path)
{
    static const char prefixes[][16] = {
        "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx",  "libmpi_ilp64", "libmpifort",
        "libmpicxx",    "libmpichfort",  "libmpichcxx", "libmpichf90",  "libfmpich",
    };
    const char *name = basename(path);
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

static int join_binding(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct address_range *range = argument;
    if (module_is_binding(module->dlpi_name))
        *range = range_join(*range, module_range(module));
    return 0;
}

struct address_range modules_binding_range(void)
{
    struct address_range range = {0};
    dl_iterate_phdr(join_binding, &range);
    return range;
}

static void copy_build_id(const struct dl_phdr_info *module, const ElfW(Phdr) * segment,
                          struct module_row *row)
{
    size_t pad = segment->p_align == 8 ? 7 : 3;
    const char *notes = (const char *)(module->dlpi_addr + segment->p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t content = (at + sizeof *note + note->n_namesz + pad) & ~pad;
        at = (content + note->n_descsz + pad) & ~pad;
        if (at <= segment->p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            memcmp(note + 1, "GNU", 4) == 0 && note->n_descsz <= sizeof row->build_id) {
            row->build_id_size = note->n_descsz;
            memcpy(row->build_id, notes + content, note->n_descsz);
        }
    }
}

static row_ref record_locked(const struct dl_phdr_info *module, const char *path)
{
    struct address_range range = module_range(module);
    for (size_t i = row_count; i-- > 0;) {
        const struct module_row *row = row_at(rows[i]);
        if (row->start == range.start && strcmp(row->path, path) == 0)
            return rows[i];
    }
    size_t path_size = strlen(path) + 1;
    struct module_row *row =
        row_count < MOST_MODULE_ROWS ? row_create(sizeof *row + path_size) : NULL;
    if (row == NULL)
        return 0;
    row->start = range.start;
    row->end = range.start + range.size;
    row->bias = module->dlpi_addr;
    memcpy(row->path, path, path_size);
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_NOTE)
            copy_build_id(module, &module->dlpi_phdr[i], row);
    }
    return rows[row_count++] = row_publish(row, ROW_MODULE);
}

static row_ref record(const struct dl_phdr_info *module)
{
    const char *path = module->dlpi_name[0] == '\0' ? arena->executable : module->dlpi_name;
    char *absolute = path[0] == '/' ? NULL : realpath(path, NULL);
    pthread_mutex_lock(&lock);
    row_ref ref = record_locked(module, absolute != NULL ? absolute : path);
    pthread_mutex_unlock(&lock);
    free(absolute);
    return ref;
}

row_ref module_row_for(word address)
{
    struct dl_phdr_info module;
    return module_find(address, &module) ? record(&module) : 0;
}

static int record_each(struct dl_phdr_info *module, size_t size UNUSED, void *argument UNUSED)
{
    record(module);
    return 0;
}

void modules_record_all(void)
{
    dl_iterate_phdr(record_each, NULL);
}
