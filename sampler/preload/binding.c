#include "sampler/preload/binding.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sampler/preload/modules.h"

#if defined(__x86_64__)
#define RELOCATION_OF_ADDRESS R_X86_64_GLOB_DAT
#else
#define RELOCATION_OF_ADDRESS R_AARCH64_GLOB_DAT
#endif

static bool is_ours(const void *address)
{
    struct dl_phdr_info self;
    return module_find((word)is_ours, &self) && range_holds(module_range(&self), (word)address);
}

static void *find_next(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    /* The program must not find our failure in its own next dlerror(). */
    if (found == NULL)
        dlerror();
    return found;
}

static void *find_from(const char *path, const char *name)
{
    void *handle = path[0] == '\0' ? NULL : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *found = handle == NULL ? NULL : dlsym(handle, name);
    if (found != NULL && !is_ours(found))
        return found; /* The handle stays open, so that the definition stays loaded. */
    if (handle != NULL)
        dlclose(handle);
    dlerror();
    return NULL;
}

struct nth_module {
    size_t skip;
    char *path;
};

static int copy_nth_path(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct nth_module *nth = argument;
    if (nth->skip-- > 0)
        return 0;
    nth->path = strdup(module->dlpi_name);
    return 1;
}

/* One module at a time, because dlopen() must not be called while the list is locked. */
static void *find_anywhere(const char *name)
{
    void *found = NULL;
    for (size_t i = 0; found == NULL; i++) {
        struct nth_module nth = {i, NULL};
        dl_iterate_phdr(copy_nth_path, &nth);
        if (nth.path == NULL)
            break;
        found = find_from(nth.path, name);
        free(nth.path);
    }
    return found;
}

mpi_function binding_next(const char *name, word caller)
{
    void *found = find_next(name);
    struct dl_phdr_info module;
    if (found == NULL && module_find(caller, &module))
        found = find_from(module.dlpi_name, name);
    return (mpi_function)(found != NULL ? found : find_anywhere(name));
}

void *binding_in_libc(const char *name)
{
    return find_from(LIBC_SO, name);
}

bool binding_finds_mpi(void)
{
    return find_next("MPI_Init") != NULL;
}

struct relocations {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Rela) * all;
    size_t count, relative_count;
};

static struct relocations read_relocations(const struct dl_phdr_info *module)
{
    struct relocations table = {0};
    const ElfW(Phdr) *segment = module_segment(module, PT_DYNAMIC);
    if (segment == NULL)
        return table;
    const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + segment->p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The loader makes these addresses absolute, unless the section is read-only. */
        word value = entry->d_un.d_val;
        const void *address =
            (void *)(value < module->dlpi_addr ? value + module->dlpi_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            table.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            table.names = address;
        else if (entry->d_tag == DT_RELA)
            table.all = address;
        else if (entry->d_tag == DT_RELASZ)
            table.count = value / sizeof *table.all;
        else if (entry->d_tag == DT_RELACOUNT)
            table.relative_count = value;
    }
    return table;
}

static void clear_slot(const struct dl_phdr_info *module, void **slot)
{
    word page_size = (word)sysconf(_SC_PAGESIZE), page = (word)slot & -page_size;
    const ElfW(Phdr) *relro = module_segment(module, PT_GNU_RELRO);
    word start = relro == NULL ? 0 : module->dlpi_addr + relro->p_vaddr;
    bool is_protected = relro != NULL && page >= (start & -page_size) &&
                        page < ((start + relro->p_memsz) & -page_size);
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    *slot = NULL;
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
}

static int clear_in_module(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    const struct address_range *self = argument;
    struct relocations table = read_relocations(module);
    if (table.all == NULL || table.symbols == NULL || table.names == NULL)
        return 0;
    for (size_t i = table.relative_count; i < table.count; i++) {
        const ElfW(Rela) *relocation = &table.all[i];
        void **slot = (void **)(module->dlpi_addr + relocation->r_offset);
        if (ELF64_R_TYPE(relocation->r_info) != RELOCATION_OF_ADDRESS ||
            !range_holds(*self, (word)*slot))
            continue;
        const ElfW(Sym) *symbol = &table.symbols[ELF64_R_SYM(relocation->r_info)];
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            find_next(table.names + symbol->st_name) == NULL)
            clear_slot(module, slot);
    }
    return 0;
}

void binding_clear_false_promises(void)
{
    struct dl_phdr_info module;
    if (!module_find((word)is_ours, &module))
        return;
    struct address_range self = module_range(&module);
    dl_iterate_phdr(clear_in_module, &self);
}
