#include "sampler/collector/counters/pmu_users.h"

#include <string.h>

#include "sampler/collector/proc.h"

#define ANCESTOR_LIMIT 16

static const struct pmu_tool tools[] = {
    {"likwid-lua", "LIKWID", true}, {"likwid-perfctr", "LIKWID", true}, {"vtune", "VTune", true},
    {"amplxe-", "VTune", true},     {"AMDuProf", "AMD uProf", true},    {"perf\n", "perf", false},
};

bool pmu_used_by(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *link = g_build_filename(path, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (g_strcmp0(target, "anon_inode:[perf_event]") == 0)
            return true;
    }
    return false;
}

const struct pmu_tool *pmu_tool_above(pid_t pid)
{
    struct proc_text status;
    for (int i = 0; i < ANCESTOR_LIMIT && pid > 1 && proc_read(&status, "/proc/%d/status", pid);
         i++) {
        const char *command = status.text + strlen("Name:\t");
        for (size_t t = 0; t < G_N_ELEMENTS(tools); t++) {
            if (g_str_has_prefix(command, tools[t].command))
                return &tools[t];
        }
        pid = (pid_t)proc_field(&status, "PPid");
    }
    return NULL;
}
