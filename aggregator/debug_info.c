#include "aggregator/debug_info.h"

#include <dwarf.h>

#include "aggregator/address_ranges.h"

#define MAX_NESTING 200

struct unit {
    Dwarf_Die die;
    GArray *functions; /* address ranges of DIEs' `addr`; NULL until needed */
};

struct debug_info {
    Dwarf *dwarf;
    GStringChunk *strings;
    GPtrArray *units;
    GArray *unit_ranges;
    GHashTable *scopes; /* a function DIE's `addr` -> the "outer::inner::" that it stands in */
};

static void add_ranges(GArray *ranges, Dwarf_Die *die, const void *value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        address_ranges_add(ranges, start, end, 0, value);
}

static void destroy_unit(void *data)
{
    struct unit *unit = data;
    g_clear_pointer(&unit->functions, g_array_unref);
    g_free(unit);
}

struct debug_info *debug_info_create(Dwarf *dwarf, GStringChunk *strings)
{
    struct debug_info *info = g_new(struct debug_info, 1);
    *info = (struct debug_info){dwarf, strings, g_ptr_array_new_with_free_func(destroy_unit),
                                address_ranges_create(), g_hash_table_new(NULL, NULL)};
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;) {
        struct unit *unit = g_new0(struct unit, 1);
        unit->die = die;
        g_ptr_array_add(info->units, unit);
        add_ranges(info->unit_ranges, &die, unit);
    }
    address_ranges_sort(info->unit_ranges);
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (info == NULL)
        return;
    g_ptr_array_unref(info->units);
    g_array_unref(info->unit_ranges);
    g_hash_table_unref(info->scopes);
    g_free(info);
}

static const char *intern_joined(struct debug_info *info, const char *a, const char *b,
                                 const char *c)
{
    g_autofree char *joined = g_strconcat(a, b, c, NULL);
    return g_string_chunk_insert_const(info->strings, joined);
}

/* Goes into functions too: Fortran's contained procedures and OpenMP regions are nested in a
 * function whose addresses do not cover them. */
static void index_functions(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                            const char *scope, int depth)
{
    Dwarf_Die die;
    if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram) {
            add_ranges(unit->functions, &die, die.addr);
            if (*scope != '\0' && !dwarf_hasattr(&die, DW_AT_linkage_name))
                g_hash_table_insert(info->scopes, die.addr, (void *)scope);
        }
        if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
            index_functions(info, unit, &die, scope, depth + 1);
        } else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
                   tag == DW_TAG_structure_type) {
            const char *name = dwarf_diename(&die);
            index_functions(info, unit, &die,
                            name != NULL ? intern_joined(info, scope, name, "::") : scope,
                            depth + 1);
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

static const GArray *functions_of(struct debug_info *info, struct unit *unit)
{
    if (unit->functions == NULL) {
        unit->functions = address_ranges_create();
        uint8_t type;
        Dwarf_Die split;
        bool is_split =
            dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
            type == DW_UT_skeleton && split.addr != NULL;
        index_functions(info, unit, is_split ? &split : &unit->die, "", 0);
        address_ranges_sort(unit->functions);
    }
    return unit->functions;
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, attribute, &found), &number) == 0 ? number : 0;
}

static const char *scope_of(struct debug_info *info, Dwarf_Die die)
{
    for (int step = 0; step < MAX_NESTING; step++) {
        Dwarf_Attribute link;
        if (dwarf_attr(&die, DW_AT_abstract_origin, &link) == NULL &&
            dwarf_attr(&die, DW_AT_specification, &link) == NULL)
            break;
        if (dwarf_formref_die(&link, &die) == NULL)
            return "";
    }
    const char *scope = g_hash_table_lookup(info->scopes, die.addr);
    return scope != NULL ? scope : "";
}

static const char *function_name(struct debug_info *info, Dwarf_Die *die)
{
    const char *linkage = text_of(die, DW_AT_linkage_name);
    if (linkage == NULL)
        linkage = text_of(die, DW_AT_MIPS_linkage_name);
    g_autofree char *readable = linkage != NULL ? symbol_demangle(linkage) : NULL;
    if (readable != NULL && !g_str_has_prefix(linkage, readable))
        return g_string_chunk_insert_const(info->strings, readable);
    const char *name = text_of(die, DW_AT_name);
    return name != NULL ? intern_joined(info, scope_of(info, *die), name, NULL) : NULL;
}

static const char *full_path(struct debug_info *info, Dwarf_Die *unit, const char *file)
{
    if (file == NULL)
        return NULL;
    const char *folder = text_of(unit, DW_AT_comp_dir);
    if (g_path_is_absolute(file) || folder == NULL || !g_path_is_absolute(folder))
        return g_string_chunk_insert_const(info->strings, file);
    g_autofree char *path = g_build_filename(folder, file, NULL);
    return g_string_chunk_insert_const(info->strings, path);
}

/* The file that an attribute gives by number. dwarf_decl_file() aborts on split DWARF before
 * elfutils 0.190, and overlooks DWARF 5's file 0. */
static const char *file_of(struct debug_info *info, struct unit *unit, Dwarf_Die *die,
                           unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    Dwarf_Half version;
    uint8_t type;
    Dwarf_Die owner;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) != 0 ||
        dwarf_cu_info(found.cu, &version, &type, &owner, NULL, NULL, NULL, NULL) != 0 ||
        (number == 0 && version < 5))
        return NULL;
    /* A split unit's files are listed by its skeleton. */
    if (type == DW_UT_split_compile)
        owner = unit->die;
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(&owner, &files, NULL) != 0)
        return NULL;
    return full_path(info, &owner, dwarf_filesrc(files, number, NULL, NULL));
}

static struct frame frame_of(struct debug_info *info, struct unit *unit, Dwarf_Die *function)
{
    int line = 0;
    dwarf_decl_line(function, &line);
    return (struct frame){.function = function_name(info, function),
                          .function_file = file_of(info, unit, function, DW_AT_decl_file),
                          .function_line = (unsigned)line};
}

/* Moves `die` down to the next block or inlined call that covers the address. */
static bool descend(Dwarf_Die *die, uint64_t address)
{
    Dwarf_Die child;
    if (dwarf_child(die, &child) != 0)
        return false;
    do {
        if (dwarf_tag(&child) != DW_TAG_subprogram && dwarf_haspc(&child, address) > 0) {
            *die = child;
            return true;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

void debug_info_frames(struct debug_info *info, uint64_t address, GArray *frames)
{
    struct unit *unit = (struct unit *)address_ranges_find(info->unit_ranges, address);
    if (unit == NULL)
        return;
    struct frame frame = {0};
    Dwarf_Die die;
    void *function = (void *)address_ranges_find(functions_of(info, unit), address);
    if (function != NULL && dwarf_die_addr_die(info->dwarf, function, &die) != NULL) {
        frame = frame_of(info, unit, &die);
        for (int depth = 0; depth < MAX_NESTING && descend(&die, address); depth++) {
            if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
                continue;
            frame.file = file_of(info, unit, &die, DW_AT_call_file);
            frame.line = (unsigned)number_of(&die, DW_AT_call_line);
            g_array_prepend_val(frames, frame);
            frame = frame_of(info, unit, &die);
        }
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    int number;
    if (line != NULL && dwarf_lineno(line, &number) == 0) {
        frame.file = full_path(info, &unit->die, dwarf_linesrc(line, NULL, NULL));
        frame.line = (unsigned)number;
    }
    g_array_prepend_val(frames, frame);
}
