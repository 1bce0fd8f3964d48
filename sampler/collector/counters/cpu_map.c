#include "sampler/collector/counters/cpu_map.h"

#include "sampler/collector/proc.h"

#define SYSTEM "%s/sys/devices/system"

struct cpu_map {
    char *root;
    struct cpu_set with_core; /* the CPUs whose core has been looked up */
    struct {
        uint16_t core, numa_node;
    } cpus[CPU_LIMIT];
};

static void read_numa_nodes(struct cpu_map *map)
{
    struct proc_text list;
    proc_read(&list, SYSTEM "/node/has_cpu", map->root);
    struct cpu_set nodes = cpu_set_parse(list.text);
    /* All CPUs are on node 0 to begin with. */
    for (int node = 0; (node = cpu_set_next(&nodes, node)) >= 0;) {
        proc_read(&list, SYSTEM "/node/node%d/cpulist", map->root, node);
        struct cpu_set cpus = cpu_set_parse(list.text);
        for (int cpu = -1; (cpu = cpu_set_next(&cpus, cpu)) >= 0;)
            map->cpus[cpu].numa_node = node;
    }
}

struct cpu_map *cpu_map_create(const char *root)
{
    struct cpu_map *map = g_new0(struct cpu_map, 1);
    map->root = g_strdup(root);
    read_numa_nodes(map);
    return map;
}

void cpu_map_destroy(struct cpu_map *map)
{
    if (map == NULL)
        return;
    g_free(map->root);
    g_free(map);
}

static void read_core(struct cpu_map *map, int cpu)
{
    struct proc_text list;
    proc_read(&list, SYSTEM "/cpu/cpu%d/topology/thread_siblings_list", map->root, cpu);
    struct cpu_set siblings = cpu_set_parse(list.text);
    cpu_set_add(&siblings, cpu);
    int core = cpu_set_next(&siblings, -1);
    for (int sibling = core; sibling >= 0; sibling = cpu_set_next(&siblings, sibling))
        map->cpus[sibling].core = core;
    cpu_set_add_all(&map->with_core, &siblings);
}

struct cpu_set cpu_map_cores(struct cpu_map *map, const struct cpu_set *cpus)
{
    struct cpu_set cores = {0};
    for (int cpu = -1; (cpu = cpu_set_next(cpus, cpu)) >= 0;) {
        if (!cpu_set_has(&map->with_core, cpu))
            read_core(map, cpu);
        cpu_set_add(&cores, map->cpus[cpu].core);
    }
    return cores;
}

struct cpu_set cpu_map_numa_nodes(const struct cpu_map *map, const struct cpu_set *cpus)
{
    struct cpu_set nodes = {0};
    for (int cpu = -1; (cpu = cpu_set_next(cpus, cpu)) >= 0;)
        cpu_set_add(&nodes, map->cpus[cpu].numa_node);
    return nodes;
}
