#include "sampler/preload/dynamic.h"

#include <string.h>

struct dynamic dynamic_read(const struct dl_phdr_info *module)
{
    struct dynamic dynamic = {.bias = module->dlpi_addr};
    const ElfW(Phdr) *segment = module_segment(module, PT_DYNAMIC);
    if (segment == NULL)
        return dynamic;
    dynamic.entries = (const void *)(dynamic.bias + segment->p_vaddr);
    size_t nameless = 0;
    for (const ElfW(Dyn) *entry = dynamic.entries; entry->d_tag != DT_NULL; entry++) {
        /* glibc makes these addresses absolute, unless the section is read-only. */
        word value = entry->d_un.d_val;
        const void *address = (void *)(value < dynamic.bias ? value + dynamic.bias : value);
        if (entry->d_tag == DT_SYMTAB)
            dynamic.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            dynamic.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            dynamic.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            dynamic.old_hash = address;
        else if (entry->d_tag == DT_RELA)
            dynamic.data.all = address;
        else if (entry->d_tag == DT_RELASZ)
            dynamic.data.count = value / sizeof(ElfW(Rela));
        else if (entry->d_tag == DT_RELACOUNT)
            nameless = value;
        else if (entry->d_tag == DT_JMPREL)
            dynamic.calls.all = address;
        else if (entry->d_tag == DT_PLTRELSZ)
            dynamic.calls.count = value / sizeof(ElfW(Rela));
    }
    if (nameless > 0 && nameless <= dynamic.data.count)
        dynamic.data =
            (struct relocations){dynamic.data.all + nameless, dynamic.data.count - nameless};
    return dynamic;
}

static void *definition_at(const struct dynamic *dynamic, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &dynamic->symbols[index];
    bool fits =
        symbol->st_shndx != SHN_UNDEF && strcmp(dynamic->names + symbol->st_name, name) == 0;
    return fits ? (void *)(dynamic->bias + symbol->st_value) : NULL;
}

static void *find_by_gnu_hash(const struct dynamic *dynamic, const char *name)
{
    const uint32_t *head = dynamic->gnu_hash;
    const uint32_t bucket_count = head[0], first_symbol = head[1], filter_words = head[2];
    const uint32_t *buckets = (const uint32_t *)((const word *)(head + 4) + filter_words);
    const uint32_t *chains = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter != '\0'; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    /* A chain holds each symbol's hash, with the lowest bit set in its last. */
    for (uint32_t index = bucket_count > 0 ? buckets[hash % bucket_count] : 0; index != 0;
         index++) {
        uint32_t entry = chains[index - first_symbol];
        void *found = (entry | 1) == (hash | 1) ? definition_at(dynamic, index, name) : NULL;
        if (found != NULL || (entry & 1))
            return found;
    }
    return NULL;
}

void *dynamic_find(const struct dynamic *dynamic, const char *name)
{
    if (dynamic->symbols == NULL || dynamic->names == NULL)
        return NULL;
    if (dynamic->gnu_hash != NULL)
        return find_by_gnu_hash(dynamic, name);
    /* Few modules have only the old table, so it just serves to count their symbols. */
    void *found = NULL;
    for (uint32_t i = 0; found == NULL && dynamic->old_hash != NULL && i < dynamic->old_hash[1];
         i++)
        found = definition_at(dynamic, i, name);
    return found;
}

struct search {
    const char *name;
    bool wants_libc, is_past_sampler;
    void *found;
};

static int search_module(struct dl_phdr_info *module, size_t size UNUSED, void *argument)
{
    struct search *search = argument;
    if (!search->is_past_sampler) {
        search->is_past_sampler = sampler_holds(module_range(module).start);
        return 0;
    }
    const struct dynamic dynamic = dynamic_read(module);
    if (!search->wants_libc || dynamic_find(&dynamic, "__libc_start_main") != NULL)
        search->found = dynamic_find(&dynamic, search->name);
    return search->found != NULL;
}

static void *search_modules(const char *name, bool wants_libc)
{
    struct search search = {.name = name, .wants_libc = wants_libc};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}

void *dynamic_find_next(const char *name)
{
    return search_modules(name, false);
}

void *dynamic_find_in_libc(const char *name)
{
    return search_modules(name, true);
}
