#include "sampler/preload/references.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sampler/preload/binding.h"
#include "sampler/preload/dynamic.h"

#if defined(__x86_64__)
#define RELOCATION_OF_ADDRESS R_X86_64_GLOB_DAT
#define RELOCATION_OF_CALL R_X86_64_JUMP_SLOT
#else
#define RELOCATION_OF_ADDRESS R_AARCH64_GLOB_DAT
#define RELOCATION_OF_CALL R_AARCH64_JUMP_SLOT
#endif

static void set_slot(const struct dl_phdr_info *module, void **slot, void *value)
{
    word page_size = (word)sysconf(_SC_PAGESIZE), page = (word)slot & -page_size;
    const ElfW(Phdr) *relro = module_segment(module, PT_GNU_RELRO);
    word start = relro == NULL ? 0 : module->dlpi_addr + relro->p_vaddr;
    bool is_protected = relro != NULL && page >= (start & -page_size) &&
                        page < ((start + relro->p_memsz) & -page_size);
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    *slot = value;
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
}

struct named_module {
    const char *name;
    struct dynamic dynamic;
};

static int read_named(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct named_module *wanted = argument;
    if (strcmp(basename(module->dlpi_name), basename(wanted->name)) != 0)
        return 0;
    wanted->dynamic = dynamic_read(module);
    return 1;
}

/* The module itself if it has MPI_Init, or else the first library with it that it is linked to, or
 * else one that defines nothing. A PMPI tool passes for a stub: its calls come back to the sampler.
 */
static struct dynamic mpi_of(const struct dynamic *module)
{
    if (dynamic_find(module, "MPI_Init") != NULL)
        return *module;
    for (const ElfW(Dyn) *entry = module->entries; entry != NULL && entry->d_tag != DT_NULL;
         entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        struct named_module needed = {.name = module->names + entry->d_un.d_val};
        dl_iterate_phdr(read_named, &needed);
        if (dynamic_find(&needed.dynamic, "MPI_Init") != NULL)
            return needed.dynamic;
    }
    return (struct dynamic){0};
}

/* The modules of one dlopen() are the last in the loader's list. They share one scope, and stand
 * in the order in which it is searched. */
struct load {
    size_t first, passed;
    struct dynamic mpi;
};

static int stop_at_mpi(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct load *load = argument;
    if (load->passed++ < load->first)
        return 0;
    const struct dynamic dynamic = dynamic_read(module);
    load->mpi = mpi_of(&dynamic);
    return load->mpi.symbols != NULL;
}

static struct dynamic stub_of(const struct dynamic *module, size_t first_of_load)
{
    const struct dynamic own = mpi_of(module), none = {0};
    if (own.symbols == NULL || dynamic_find(&own, "PMPI_Init") != NULL)
        return none;
    struct load load = {.first = first_of_load};
    dl_iterate_phdr(stop_at_mpi, &load);
    void *real = dynamic_find(&load.mpi, "PMPI_Init");
    if (real != NULL)
        binding_prefer((word)real);
    return real != NULL ? none : own;
}

/* What has changed in the loader's list. */
struct census {
    unsigned long long loads;
    size_t modules, passed;
    const void *last;
    bool kept_last;   /* the module that ended the list before is still in its place */
    size_t first_new; /* or one before it, as after a failed dlopen() */
    size_t first_of_load;
};

static struct census seen;

struct patient {
    const struct dl_phdr_info *module;
    size_t first_of_load;
    struct dynamic dynamic, stub;
    bool stub_is_settled;
};

static void mend_slot(struct patient *patient, const ElfW(Rela) * relocation)
{
    const word type = ELF64_R_TYPE(relocation->r_info);
    void **slot = (void **)(patient->dynamic.bias + relocation->r_offset);
    if ((type != RELOCATION_OF_ADDRESS && type != RELOCATION_OF_CALL) ||
        !sampler_holds((word)*slot))
        return;
    const ElfW(Sym) *symbol = &patient->dynamic.symbols[ELF64_R_SYM(relocation->r_info)];
    const char *name = patient->dynamic.names + symbol->st_name;
    if (strstr(name, "MPI") == NULL)
        return;
    if (!patient->stub_is_settled)
        patient->stub = stub_of(&patient->dynamic, patient->first_of_load);
    patient->stub_is_settled = true;
    void *own = dynamic_find(&patient->stub, name);
    if (own != NULL && !binding_is_global(name))
        set_slot(patient->module, slot, own);
    else if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
             dynamic_find_next(name) == NULL)
        set_slot(patient->module, slot, NULL);
}

static int mend_module(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct census *census = argument;
    if (census->passed++ < census->first_new)
        return 0;
    /* The program and its own libraries share one scope, in which the route finds their stub. */
    const bool is_late = seen.loads != 0;
    /* An earlier load's stub was settled in its own scope. */
    const bool is_of_this_load = census->passed > census->first_of_load;
    struct patient patient = {module, census->first_of_load, dynamic_read(module),
                              .stub_is_settled = !is_late || !is_of_this_load};
    for (size_t i = 0; i < patient.dynamic.data.count; i++)
        mend_slot(&patient, &patient.dynamic.data.all[i]);
    for (size_t i = 0; is_late && i < patient.dynamic.calls.count; i++)
        mend_slot(&patient, &patient.dynamic.calls.all[i]);
    return 0;
}

static int count_module(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct census *census = argument;
    census->loads = module->dlpi_adds + 1; /* musl counts only those after the start */
    census->last = module->dlpi_phdr;
    if (++census->modules == seen.modules)
        census->kept_last = census->last == seen.last;
    return census->loads == seen.loads;
}

void references_mend(void)
{
    struct census census = {0};
    dl_iterate_phdr(count_module, &census);
    if (census.loads == seen.loads)
        return;
    int saved_errno = errno;
    size_t added = census.loads - seen.loads;
    census.first_new = seen.loads != 0 && added < census.modules ? census.modules - added : 0;
    census.first_of_load =
        census.kept_last && census.modules > seen.modules ? seen.modules : census.first_new;
    dl_iterate_phdr(mend_module, &census);
    seen = census;
    errno = saved_errno;
}
