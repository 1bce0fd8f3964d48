#include "sampler/collector/hotspots/code_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHE_BITS 15
#define DELETED " (deleted)"

struct cached_rule {
    uint64_t address;
    uint32_t file; /* its serial number */
    struct unwind_rule rule;
};

struct code_files {
    GHashTable *by_key;
    uint32_t last_serial;
    struct cached_rule cache[1 << CACHE_BITS];
};

struct code_file {
    struct code_files *files;
    char *key;
    unsigned users;
    uint32_t serial;
    struct bundle_module module;
    void *image; /* of the vDSO */
    Elf *elf;    /* NULL if it cannot be read */
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* only opened for .debug_frame */
    bool dwarf_tried;
};

bool path_is_part_of_mpi(const char *path)
{
    static const char *const prefixes[] = {
        "libmpiprof", "libmpi.",     "libmpi_",     "libmpich",          "libmpifort", "libmpicxx",
        "libpmpi",    "libopen-pal", "libopen-rte", "libmca_common",     "mca_",       "libpmix",
        "libpmi.",    "libpmi2.",    "libucp.",     "libucs.",           "libuct",     "libucc.",
        "libhcoll",   "libfabric.",  "libpsm2.",    "libpsm_infinipath",
    };
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; slash != NULL && i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(slash + 1, prefixes[i]))
            return true;
    return false;
}

struct code_files *code_files_create(void)
{
    elf_version(EV_CURRENT);
    struct code_files *files = g_new0(struct code_files, 1);
    files->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    return files;
}

void code_files_destroy(struct code_files *files)
{
    if (files == NULL)
        return;
    g_hash_table_unref(files->by_key);
    g_free(files);
}

/* Returns a descriptor if `path` is still the file with that inode. */
static int open_mapped(const char *path, uint64_t inode)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return -1;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == inode)
        return descriptor;
    close(descriptor);
    return -1;
}

static Elf *read_mapped_file(pid_t pid, const struct code_mapping *mapping)
{
    int descriptor = open_mapped(mapping->path, mapping->inode);
    if (descriptor < 0) {
        /* A program that was rebuilt while it runs can still be reached through its process. */
        g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
        descriptor = open_mapped(program, mapping->inode);
    }
    if (descriptor < 0)
        return NULL;
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    elf_cntl(elf, ELF_C_FDREAD);
    close(descriptor);
    return elf;
}

/* The kernel gives every process the same vDSO, so ours stands for the rank's. */
static Elf *read_vdso(struct code_file *file)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (header == NULL)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    file->image = memcpy(g_malloc(size), header, size);
    return elf_memory(file->image, size);
}

static char *build_id_text(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = elf != NULL ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    return build_id_as_text(bytes, MAX(size, 0));
}

/* Only a build id can tell a reader that the file at the path is another by now. */
static char *path_to_report(const struct code_file *file, const char *path)
{
    bool deleted = g_str_has_suffix(path, DELETED);
    if (deleted && file->module.build_id[0] != '\0')
        return g_strndup(path, strlen(path) - strlen(DELETED));
    return g_strconcat(path, !deleted && file->elf == NULL ? DELETED : "", NULL);
}

struct code_file *code_file_acquire(struct code_files *files, pid_t pid,
                                    const struct code_mapping *mapping)
{
    g_autofree char *key =
        g_strdup_printf("%" G_GUINT64_FORMAT "%s", mapping->inode, mapping->path);
    struct code_file *file = g_hash_table_lookup(files->by_key, key);
    if (file == NULL) {
        file = g_new0(struct code_file, 1);
        file->files = files;
        file->key = g_steal_pointer(&key);
        file->serial = ++files->last_serial;
        file->elf = mapping->path[0] == '[' ? read_vdso(file) : read_mapped_file(pid, mapping);
        file->eh_frame = file->elf != NULL ? dwarf_getcfi_elf(file->elf) : NULL;
        file->module.build_id = build_id_text(file->elf);
        file->module.path = path_to_report(file, mapping->path);
        g_hash_table_insert(files->by_key, file->key, file);
    }
    file->users++;
    return file;
}

void code_file_release(struct code_file *file)
{
    if (file == NULL || --file->users > 0)
        return;
    g_hash_table_remove(file->files->by_key, file->key);
    dwarf_end(file->dwarf);
    dwarf_cfi_end(file->eh_frame);
    elf_end(file->elf);
    g_free(file->image);
    g_free((char *)file->module.path);
    g_free((char *)file->module.build_id);
    g_free(file->key);
    g_free(file);
}

const struct bundle_module *code_file_module(const struct code_file *file)
{
    return &file->module;
}

uint64_t code_file_bias(const struct code_file *file, const struct code_mapping *mapping)
{
    uint64_t file_start = mapping->start - mapping->file_offset;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment) != NULL; i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
            segment.p_offset < mapping->end - file_start &&
            mapping->file_offset < segment.p_offset + segment.p_filesz)
            return file_start + segment.p_offset - segment.p_vaddr;
    return file_start;
}

/* Code that was built with -g but without asynchronous unwind tables has its rules there. */
static Dwarf_CFI *debug_frame(struct code_file *file)
{
    size_t names;
    if (!file->dwarf_tried && elf_getshdrstrndx(file->elf, &names) == 0) {
        GElf_Shdr header;
        for (Elf_Scn *section = elf_nextscn(file->elf, NULL);
             file->dwarf == NULL && gelf_getshdr(section, &header) != NULL;
             section = elf_nextscn(file->elf, section))
            if (g_strcmp0(elf_strptr(file->elf, names, header.sh_name), ".debug_frame") == 0)
                file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    }
    file->dwarf_tried = true;
    return dwarf_getcfi(file->dwarf);
}

const struct unwind_rule *code_file_rule(struct code_file *file, uint64_t address)
{
    uint64_t hash = (address + ((uint64_t)file->serial << 32)) * 0x9e3779b97f4a7c15ULL;
    struct cached_rule *slot = &file->files->cache[hash >> (64 - CACHE_BITS)];
    if (slot->address != address || slot->file != file->serial) {
        slot->address = address;
        slot->file = file->serial;
        slot->rule = unwind_rule_find(file->eh_frame, address);
        if (slot->rule.kind == RULE_MISSING)
            slot->rule = unwind_rule_find(debug_frame(file), address);
    }
    return &slot->rule;
}
