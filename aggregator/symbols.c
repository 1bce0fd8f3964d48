#include "aggregator/symbols.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/address_ranges.h"
#include "aggregator/debug_info.h"

struct symbols {
    GStringChunk *strings;
    GHashTable *modules;       /* "BUILD_ID PATH" -> module */
    GPtrArray *bundle_modules; /* by bundle_module.index */
    GHashTable *sources;       /* places, by their frames */
    double job_start;
};

struct module {
    struct symbols *symbols;
    const char *path, *build_id;
    GHashTable *places; /* by offset */

    bool opened;
    enum module_state state;
    Dwfl *session;     /* NULL unless the file is the one that ran */
    GArray *functions; /* address ranges of symbol names */
    struct debug_info *debug_info;
    uint64_t to_debug_address;
};

static guint hash_source(const void *key)
{
    const struct place *place = key;
    if (place->frames[0].line == 0)
        return g_direct_hash(place->module->build_id) + (guint)place->offset;
    guint hash = 0;
    for (size_t i = 0; i < place->depth; i++)
        hash = hash * 31 + g_direct_hash(place->frames[i].function) + place->frames[i].line;
    return hash;
}

static gboolean equal_sources(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    if (a->frames[0].line == 0 && b->frames[0].line == 0)
        return a->module->build_id == b->module->build_id && a->offset == b->offset;
    bool equal = a->depth == b->depth;
    for (size_t i = 0; equal && i < a->depth; i++) {
        const struct frame *x = &a->frames[i], *y = &b->frames[i];
        equal = x->function == y->function && x->file == y->file && x->line == y->line;
    }
    return equal;
}

static void destroy_module(void *data)
{
    struct module *module = data;
    debug_info_destroy(module->debug_info);
    g_clear_pointer(&module->functions, g_array_unref);
    dwfl_end(module->session);
    g_hash_table_unref(module->places);
    g_free(module);
}

struct symbols *symbols_create(void)
{
    /* libdw would ask these servers, telling them what ran here and waiting for their answers. */
    g_unsetenv("DEBUGINFOD_URLS");
    struct symbols *symbols = g_new(struct symbols, 1);
    *symbols = (struct symbols){
        .strings = g_string_chunk_new(1 << 16),
        .modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_module),
        .bundle_modules = g_ptr_array_new(),
        .sources = g_hash_table_new(hash_source, equal_sources),
        .job_start = INFINITY,
    };
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (symbols == NULL)
        return;
    g_hash_table_unref(symbols->sources);
    g_ptr_array_unref(symbols->bundle_modules);
    g_hash_table_unref(symbols->modules);
    g_string_chunk_free(symbols->strings);
    g_free(symbols);
}

void symbols_set_job_start(struct symbols *symbols, double time)
{
    symbols->job_start = time;
}

struct module *symbols_module(struct symbols *symbols, const char *path, const char *build_id)
{
    g_autofree char *key = g_strconcat(build_id, " ", path, NULL);
    struct module *module = g_hash_table_lookup(symbols->modules, key);
    if (module != NULL)
        return module;
    module = g_new0(struct module, 1);
    module->symbols = symbols;
    if (path != NULL && *path != '\0')
        module->path = g_string_chunk_insert_const(symbols->strings, path);
    module->build_id = g_string_chunk_insert_const(symbols->strings, build_id);
    module->places = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    g_hash_table_insert(symbols->modules, g_steal_pointer(&key), module);
    return module;
}

struct module *symbols_bundle_module(struct symbols *symbols, const struct bundle_module *module)
{
    if (module == NULL)
        return symbols_module(symbols, NULL, "");
    if (module->index >= symbols->bundle_modules->len)
        g_ptr_array_set_size(symbols->bundle_modules, (int)module->index + 1);
    void **known = &symbols->bundle_modules->pdata[module->index];
    if (*known == NULL)
        *known = symbols_module(symbols, module->path, module->build_id);
    return *known;
}

const struct place *symbols_call_place(struct symbols *symbols, struct bundle_location location)
{
    return module_call_place(symbols_bundle_module(symbols, location.module), location.offset);
}

static bool is_what_ran(const struct module *module, Dwfl_Module *file, const struct stat *status)
{
    /* The change time, since `mv` and `cp -p` put an old modification time on another file. */
    double changed = (double)status->st_ctim.tv_sec + (double)status->st_ctim.tv_nsec * 1e-9;
    if (*module->build_id == '\0')
        return changed <= module->symbols->job_start;
    const unsigned char *bits;
    GElf_Addr address;
    int size = dwfl_module_build_id(file, &bits, &address);
    g_autofree char *found = size > 0 ? build_id_as_text(bits, (size_t)size) : NULL;
    return g_strcmp0(found, module->build_id) == 0;
}

/* Sets module->session, or else module->state to the reason. */
static Dwfl_Module *open_file(struct module *module, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct stat status;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *file = NULL;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        file = dwfl_report_elf(session, path, path, fd, 0, true);
    dwfl_report_end(session, NULL, NULL);
    if (file == NULL) {
        close(fd);
    } else if (is_what_ran(module, file, &status)) {
        module->session = session;
        return file;
    } else {
        module->state = MODULE_REBUILT;
    }
    dwfl_end(session);
    return NULL;
}

static void read_symbol_table(struct module *module, Dwfl_Module *file, uint64_t bias)
{
    module->functions = address_ranges_create();
    for (int i = dwfl_module_getsymtab(file) - 1; i > 0; i--) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(file, i, &symbol, &address, NULL, NULL, NULL);
        if (name == NULL || *name == '\0' || symbol.st_shndx == SHN_UNDEF)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        /* Of aliases, "read" reads better than "__libc_read". */
        if (type == STT_FUNC || type == STT_GNU_IFUNC)
            address_ranges_add(module->functions, address - bias, address - bias + symbol.st_size,
                               -(int)strlen(name), name);
    }
    address_ranges_sort(module->functions);
}

static void open_module(struct module *module)
{
    if (module->opened)
        return;
    module->opened = true;
    module->state = MODULE_MISSING;
    Dwfl_Module *file = module->path != NULL ? open_file(module, module->path) : NULL;
    if (file == NULL && strlen(module->build_id) > 2) {
        g_autofree char *debug_path = g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug",
                                                      module->build_id, module->build_id + 2);
        file = open_file(module, debug_path);
    }
    if (file == NULL)
        return;
    Dwarf_Addr bias = 0, debug_bias = 0;
    dwfl_module_getelf(file, &bias);
    read_symbol_table(module, file, bias);
    Dwarf *dwarf = dwfl_module_getdwarf(file, &debug_bias);
    module->state = dwarf != NULL ? MODULE_HAS_LINES : MODULE_NO_DEBUG_INFO;
    if (dwarf != NULL)
        module->debug_info = debug_info_create(dwarf, module->symbols->strings);
    module->to_debug_address = bias - debug_bias;
}

const char *module_path(const struct module *module)
{
    return module->path;
}

enum module_state module_state(struct module *module)
{
    open_module(module);
    return module->state;
}

static const char *name_by_symbol_table(struct module *module, uint64_t offset)
{
    const char *symbol =
        module->functions != NULL ? address_ranges_find(module->functions, offset) : NULL;
    g_autofree char *name = symbol != NULL ? symbol_demangle(symbol) : NULL;
    return name != NULL ? g_string_chunk_insert_const(module->symbols->strings, name) : NULL;
}

static const char *name_by_offset(struct module *module, uint64_t offset)
{
    if (module->path == NULL)
        return g_string_chunk_insert_const(module->symbols->strings, CODE_IN_NO_FILE);
    g_autofree char *file = g_path_get_basename(module->path);
    g_autofree char *name = g_strdup_printf("%s+0x%" PRIx64, file, offset);
    return g_string_chunk_insert_const(module->symbols->strings, name);
}

static struct place *make_place(struct module *module, uint64_t offset)
{
    open_module(module);
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(struct frame));
    if (module->debug_info != NULL)
        debug_info_frames(module->debug_info, offset + module->to_debug_address, frames);
    g_array_set_size(frames, MAX(frames->len, 1));

    struct place *place = g_malloc(sizeof *place + frames->len * sizeof(struct frame));
    *place = (struct place){.module = module, .offset = offset, .depth = frames->len};
    memcpy(place->frames, frames->data, frames->len * sizeof(struct frame));
    struct frame *outermost = &place->frames[place->depth - 1];
    if (outermost->function == NULL)
        outermost->function = name_by_symbol_table(module, offset);
    place->named = place->frames[0].function != NULL;
    for (size_t i = 0; i < place->depth; i++) {
        if (place->frames[i].function == NULL)
            place->frames[i].function = name_by_offset(module, offset);
    }
    return place;
}

const struct place *module_place(struct module *module, uint64_t offset)
{
    struct place *place = g_hash_table_lookup(module->places, &offset);
    if (place != NULL)
        return place;
    place = make_place(module, offset);
    g_hash_table_insert(module->places, &place->offset, place);
    place->source = g_hash_table_lookup(module->symbols->sources, place);
    if (place->source == NULL) {
        place->source = place;
        if (place->frames[0].line != 0 || module->build_id[0] != '\0')
            g_hash_table_add(module->symbols->sources, place);
    }
    return place;
}

const struct place *module_call_place(struct module *module, uint64_t offset)
{
    /* Code that is made at run time lies elsewhere in each rank, so its addresses tell nothing. */
    return module_place(module, offset > 0 && module->path != NULL ? offset - 1 : 0);
}
