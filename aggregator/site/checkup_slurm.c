/* Is the plugin listed, as optional, and built for the Slurm that is running? */
#include <fcntl.h>
#include <gelf.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/site/checkup.h"
#include "common/install.h"

#define PLUGIN_NAME "spank_mpiprof.so"
#define MAX_INCLUDE_DEPTH 8

/* Our lines in plugstack.conf and the files that it includes. */
struct listing {
    unsigned count;
    char *place;    /* FILE:LINE of the first */
    char **words;   /* its words */
    time_t changed; /* of its file */
};

/* The first group of `pattern` in `text`, which may be NULL. */
static char *extract(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return text != NULL && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1)
                                                                 : NULL;
}

static char *beside(const char *file, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(file);
    return name[0] == '/' ? g_strdup(name) : g_build_filename(folder, name, NULL);
}

static time_t change_time(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_mtime : 0;
}

static void search_file(const char *path, int depth, struct listing *listing);

static void search_included(const char *path, const char *name, int depth, struct listing *listing)
{
    g_autofree char *pattern = beside(path, name);
    glob_t files;
    if (depth < MAX_INCLUDE_DEPTH && glob(pattern, 0, NULL, &files) == 0) {
        for (size_t i = 0; i < files.gl_pathc; i++)
            search_file(files.gl_pathv[i], depth + 1, listing);
        globfree(&files);
    }
}

static void search_file(const char *path, int depth, struct listing *listing)
{
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    char *rest = text, *line;
    for (unsigned number = 1; (line = strsep(&rest, "\n")) != NULL; number++) {
        g_auto(GStrv) words =
            g_regex_split_simple("\\s+", g_strstrip(strsep(&line, "#")), G_REGEX_RAW, 0);
        if (g_strv_length(words) < 2)
            continue;
        if (g_str_equal(words[0], "include")) {
            search_included(path, words[1], depth, listing);
        } else if (g_str_has_suffix(words[1], PLUGIN_NAME) && listing->count++ == 0) {
            listing->place = g_strdup_printf("%s:%u", path, number);
            listing->words = g_steal_pointer(&words);
            listing->changed = change_time(path);
        }
    }
}

static bool find_symbol(Elf *elf, const char *name, GElf_Sym *symbol)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == NULL || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(data, i, symbol) != NULL; i++) {
            if (g_strcmp0(elf_strptr(elf, header.sh_link, symbol->st_name), name) == 0)
                return true;
        }
    }
    return false;
}

/* "22.05", or NULL. It is read from the file, since a plugin for another release may not load. */
static char *plugin_release(const char *path)
{
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Sym symbol;
    GElf_Shdr header;
    uint32_t version = 0;
    bool found =
        find_symbol(elf, "plugin_version", &symbol) &&
        gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &header) != NULL &&
        pread(fd, &version, sizeof version,
              (off_t)(header.sh_offset + symbol.st_value - header.sh_addr)) == sizeof version;
    elf_end(elf);
    close(fd);
    return found ? g_strdup_printf("%u.%02u", version >> 16 & 0xff, version >> 8 & 0xff) : NULL;
}

static char *locate_plugin(const char *name, const char *config)
{
    g_autofree char *plugin_dir = extract(config, "^PluginDir\\s*=\\s*(\\S+)");
    char *rest = name[0] != '/' ? plugin_dir : NULL;
    for (const char *folder; (folder = strsep(&rest, ":")) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return g_strdup(name);
}

/* The first file that is missing beside the plugin, or NULL. */
static char *find_missing_part(const char *plugin)
{
    static const enum install_part parts[] = {INSTALL_SLURM_HELPER, INSTALL_PLUGIN_CORE};
    g_autofree char *real_path = realpath(plugin, NULL);
    for (size_t i = 0; real_path != NULL && i < G_N_ELEMENTS(parts); i++) {
        char installed[PATH_MAX];
        install_find(parts[i], installed);
        g_autofree char *path = beside(real_path, basename(installed));
        if (access(path, parts[i] == INSTALL_SLURM_HELPER ? X_OK : R_OK) != 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

static void check_release(struct checkup *checkup, const char *plugin, const char *release)
{
    g_autofree char *built_for = plugin_release(plugin), *missing = find_missing_part(plugin);
    checkup->topic = "plugin";
    if (built_for == NULL) {
        checkup_fault(checkup, "%s is missing, or is no Slurm plugin", plugin);
        checkup_mend(checkup, "install it on every node, or correct its path in plugstack.conf");
    } else if (!g_str_equal(built_for, release)) {
        checkup_fault(checkup, "%s was built for Slurm %s, so Slurm %s will not load it", plugin,
                      built_for, release);
        checkup_mend(checkup, "rebuild it with the headers of Slurm %s: make install-plugin",
                     release);
    } else if (missing != NULL) {
        checkup_fault(checkup, "%s is missing, so no job would be profiled", missing);
        checkup_mend(checkup, "list the plugin where it was installed, not a copy of it");
    } else if (checkup_open_to_all(checkup, plugin)) {
        checkup_ok(checkup, "%s was built for this Slurm, %s", plugin, release);
    }
}

/* Steps load the plugin anew, but slurmd runs its epilog only if it could load it when it started.
 */
static void check_daemons(struct checkup *checkup, time_t installed)
{
    g_autofree char *nodes = checkup_ask("env SLURM_TIME_FORMAT=%s scontrol --oneliner show nodes");
    g_autofree char *first = NULL;
    unsigned older = 0;
    for (char *rest = nodes, *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *field = strstr(line, " SlurmdStartTime=");
        time_t started = field != NULL ? strtol(strchr(field, '=') + 1, NULL, 10) : 0;
        if (started > 0 && started < installed && older++ == 0)
            first = extract(line, "NodeName=(\\S*)");
    }
    if (older == 0)
        return;
    checkup_warn(checkup,
                 "slurmd is older than the plugin or its line on %u node%s, first on %s: "
                 "unless it loaded the plugin, jobs there are not finished",
                 older, older == 1 ? "" : "s", first != NULL ? first : "?");
    checkup_mend(checkup, "restart slurmd there; running jobs go on");
}

static void check_listing(struct checkup *checkup, const struct listing *listing,
                          const char *plugstack)
{
    char installed[PATH_MAX];
    install_find(INSTALL_PLUGIN, installed);
    checkup->topic = "plugstack";
    if (listing->count == 0) {
        checkup_fault(checkup, "%s does not list the plugin", plugstack);
        checkup_mend(checkup, "add this line: optional %s policy=" POLICY_DEFAULT_PATH, installed);
    } else if (listing->count > 1) {
        checkup_fault(checkup, "the plugin is listed %u times, first at %s", listing->count,
                      listing->place);
        checkup_mend(checkup, "keep one of those lines");
    } else if (!g_str_equal(listing->words[0], "optional")) {
        checkup_fault(checkup, "%s says '%s': after a Slurm upgrade no job would start",
                      listing->place, listing->words[0]);
        checkup_mend(checkup, "write 'optional' there");
    } else {
        checkup_ok(checkup, "%s lists the plugin as optional", listing->place);
    }
}

/* `config` is what the controller says, or NULL. */
static char *find_plugstack(const char *config)
{
    const char *slurm_conf = getenv("SLURM_CONF");
    g_autofree char *name = extract(config, "^PlugStackConfig\\s*=\\s*([^(\\s]\\S*)");
    g_autofree char *controllers = extract(config, "^SLURM_CONF\\s*=\\s*(\\S+)");
    if (slurm_conf == NULL)
        slurm_conf = controllers != NULL ? controllers : "/etc/slurm/slurm.conf";
    return beside(slurm_conf, name != NULL ? name : "plugstack.conf");
}

char *checkup_slurm(struct checkup *checkup, bool *slurm_answers)
{
    g_autofree char *version = checkup_ask("scontrol --version");
    g_autofree char *release = extract(version, "(\\d+\\.\\d+)");
    g_autofree char *config = release != NULL ? checkup_ask("scontrol show config") : NULL;
    *slurm_answers = config != NULL;
    checkup->topic = "slurm";
    if (release == NULL) {
        checkup_warn(checkup, "no Slurm is set up here, so only 'mpiprof run' can profile");
        checkup_mend(checkup, "if there is one, put scontrol in PATH and set SLURM_CONF");
        return NULL;
    }
    if (config == NULL) {
        checkup_warn(checkup, "the controller does not answer, so default paths are assumed");
        checkup_mend(checkup, "see 'scontrol ping'");
    }
    g_autofree char *plugstack = find_plugstack(config);
    struct listing listing = {0};
    search_file(plugstack, 0, &listing);
    g_auto(GStrv) words = listing.words;
    check_listing(checkup, &listing, plugstack);
    g_free(listing.place);
    if (words == NULL)
        return NULL;
    g_autofree char *plugin = locate_plugin(words[1], config);
    check_release(checkup, plugin, release);
    if (config != NULL)
        check_daemons(checkup, MAX(listing.changed, change_time(plugin)));
    for (char **argument = words + 2; *argument != NULL; argument++) {
        if (g_str_has_prefix(*argument, "policy="))
            return g_strdup(strchr(*argument, '=') + 1);
    }
    return NULL;
}
