#include "spank-plugin/layout.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r"

bool layout_is_launcher(const char *program)
{
    static const char *const launchers[] = {
        "orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy", "mpirun", "mpiexec",
    };
    const char *name = basename(program);
    size_t length = strcspn(name, "."); /* mpiexec.hydra */
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        if (strlen(launchers[i]) == length && strncmp(launchers[i], name, length) == 0)
            return true;
    }
    return false;
}

/* Reads the next "N" or "N-M" of a comma list. */
static bool next_range(const char **text, unsigned long *first, unsigned long *last)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *last = *first = strtoul(*text, &end, 10);
    if (*end == '-')
        *last = strtoul(end + 1, &end, 10);
    *text = end + (*end == ',');
    return true;
}

struct program {
    const char *name; /* NULL if no line has the rank */
    size_t length;
    uint32_t since; /* all ranks from this one up to the one asked for have the same line */
};

/* The first line that names a rank is the one that counts. */
static struct program program_of(const char *configuration, uint32_t rank)
{
    struct program program = {0};
    for (const char *line = configuration; line != NULL && program.name == NULL;) {
        const char *next = line + strspn(line, BLANKS);
        bool holds = *next == '*';
        next += holds;
        for (unsigned long first, last; next_range(&next, &first, &last);) {
            unsigned long border = last < rank ? last + 1 : first;
            holds |= first <= rank && rank <= last;
            if (border <= rank && border > program.since)
                program.since = (uint32_t)border;
        }
        if (holds && strspn(next, BLANKS) > 0) {
            program.name = next + strspn(next, BLANKS);
            program.length = strcspn(program.name, BLANKS "\n");
        }
        line = strchr(line, '\n');
        line = line != NULL ? line + 1 : NULL;
    }
    return program;
}

bool layout_is_first_of_program(const char *configuration, uint32_t rank)
{
    const struct program own = program_of(configuration, rank);
    if (own.name == NULL || own.since < rank)
        return false;
    while (rank > 0) {
        struct program other = program_of(configuration, rank - 1);
        if (other.name == NULL ||
            (other.length == own.length && strncmp(other.name, own.name, own.length) == 0))
            return false;
        rank = other.since;
    }
    return true;
}

/* A core is counted at the first of its hardware threads. */
static unsigned long count_cores(void)
{
    unsigned long cores = 0;
    for (long cpu = sysconf(_SC_NPROCESSORS_CONF) - 1; cpu >= 0; cpu--) {
        char path[128], siblings[32];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%ld/topology/thread_siblings_list",
                 cpu);
        FILE *file = fopen(path, "re");
        if (file == NULL)
            continue;
        cores +=
            fgets(siblings, sizeof siblings, file) != NULL && strtol(siblings, NULL, 10) == cpu;
        fclose(file);
    }
    return cores;
}

bool layout_fills_node(const char *cores)
{
    unsigned long allocated = 0, present = count_cores();
    for (unsigned long first, last; next_range(&cores, &first, &last);)
        allocated += last - first + 1;
    return present > 0 && allocated >= present;
}
