#include "sampler/collector/counters/allocation.h"

#include <stdlib.h>
#include <string.h>

#include "sampler/collector/proc.h"

static void lower_memory(struct allocation *allocation, uint64_t bytes,
                         enum memory_limit_source source)
{
    if (bytes > 0 && (allocation->memory_bytes == 0 || bytes < allocation->memory_bytes)) {
        allocation->memory_bytes = bytes;
        allocation->memory_source = source;
    }
}

/* The limit may be set on the task, the step or the job. */
static void read_cgroup_and_parents(struct allocation *allocation, const char *mount, char *cgroup,
                                    const char *file)
{
    for (char *end = cgroup + strlen(cgroup); end != NULL; end = strrchr(cgroup, '/')) {
        *end = '\0';
        struct proc_text limit;
        if (proc_read(&limit, "%s%s/%s", mount, cgroup, file))
            lower_memory(allocation, strtoull(limit.text, NULL, 10), LIMIT_CGROUP);
    }
}

/* The innermost cgroup that has the controller speaks for those below it. */
static void read_cpuset(struct allocation *allocation, const char *mount, const char *cgroup,
                        const char *file)
{
    g_autofree char *folder = g_strdup(cgroup);
    for (char *end = folder + strlen(folder); end != NULL; end = strrchr(folder, '/')) {
        *end = '\0';
        struct proc_text list;
        if (proc_read(&list, "%s%s/%s", mount, folder, file)) {
            allocation->cpuset = cpu_set_parse(list.text);
            return;
        }
    }
}

static void read_cgroups(struct allocation *allocation, const char *root, pid_t pid)
{
    struct proc_text text;
    proc_read(&text, "%s/proc/%d/cgroup", root, pid);
    g_auto(GStrv) lines = g_strsplit(text.text, "\n", 0);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3)
            continue;
        g_autofree char *mount = g_build_filename("/", root, "sys/fs/cgroup", fields[1], NULL);
        if (*fields[1] == '\0') {
            read_cpuset(allocation, mount, fields[2], "cpuset.cpus.effective");
            read_cgroup_and_parents(allocation, mount, fields[2], "memory.max");
        } else if (g_str_equal(fields[1], "memory")) {
            read_cgroup_and_parents(allocation, mount, fields[2], "memory.limit_in_bytes");
        } else if (g_str_equal(fields[1], "cpuset")) {
            read_cpuset(allocation, mount, fields[2], "cpuset.effective_cpus");
        }
    }
}

static uint64_t number_in_environment(const char *block, size_t size, const char *prefix)
{
    for (const char *entry = block; entry < block + size; entry += strlen(entry) + 1) {
        if (g_str_has_prefix(entry, prefix))
            return strtoull(entry + strlen(prefix), NULL, 10);
    }
    return 0;
}

static void read_slurm(struct allocation *allocation, const char *root, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("%s/proc/%d/environ", root, pid);
    g_autofree char *block = NULL;
    gsize size;
    if (!g_file_get_contents(path, &block, &size, NULL))
        return;
    allocation->cpus = number_in_environment(block, size, "SLURM_CPUS_ON_NODE=");
    allocation->gpus = number_in_environment(block, size, "SLURM_GPUS_ON_NODE=");
    uint64_t mebibytes = number_in_environment(block, size, "SLURM_MEM_PER_NODE=");
    if (mebibytes == 0)
        mebibytes = allocation->cpus * number_in_environment(block, size, "SLURM_MEM_PER_CPU=");
    lower_memory(allocation, mebibytes << 20, LIMIT_SLURM);
}

struct allocation allocation_find(const char *root, pid_t pid)
{
    struct allocation allocation = {0};
    struct proc_text memory;
    proc_read(&memory, "%s/proc/meminfo", root);
    lower_memory(&allocation, proc_field(&memory, "MemTotal") << 10, LIMIT_NODE);
    read_cgroups(&allocation, root, pid);
    read_slurm(&allocation, root, pid);
    return allocation;
}
