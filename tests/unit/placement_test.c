#include <check.h>

#include "aggregator/json.h"
#include "sampler/collector/counters/allocation.h"
#include "sampler/collector/counters/seating.h"
#include "tests/unit/counted_job.h"

Suite *placement_suite(void);

#define SEAT_LIMIT 4

/* On 2 NUMA nodes of 4 cores, where CPUs 2c and 2c + 1 are core c. What is expected is of rank 0.
 */
static const struct {
    const char *cpus[SEAT_LIMIT + 1];
    unsigned busy_threads, slurm_cpus;
    const char *faults; /* of Sharing, Unbound, spanning NUMA, Crowded and Roaming */
    int idle_cores;
    uint32_t steps[SEAT_LIMIT];
} seatings[] = {
    {{"0-1", "2-3", "8-9", "10-11"}, 1, 8, "", 0, {0}},
    {{"0-1", "2-3", "8-9", "10-11"}, 1, 16, "", 4, {0}},
    {{"0-7", "8-15"}, 4, 16, "", 0, {0}},
    {{"0-7", "8-15"}, 8, 16, "", 0, {0}},
    {{"0-15"}, 8, 16, "UN", 0, {0}},
    {{"0-15", "0-15"}, 1, 4, "UNR", 0, {0}},
    {{"6-9", "0-3"}, 2, 8, "N", 0, {0}},
    {{"0", "1", "2", "3"}, 1, 16, "SC", 6, {0}},
    {{"0", "1", "2", "3"}, 1, 4, "S", 0, {0}},
    {{"0-1", "2-3"}, 4, 16, "C", 6, {0}},
    {{"0-3", "0-1", "2-3"}, 1, 16, "SC", 6, {0}},
    /* Steps side by side, and on the same cores. */
    {{"0-7", "8-15", "8-15", "8-15"}, 1, 8, "", 3, {0, 1, 1, 1}},
    {{"0-7", "0-7", "0-7", "0-7"}, 1, 8, "", 0, {0, 1, 1, 1}},
    {{"0-1", "0-1"}, 1, 2, "S", 0, {0, 1}},
};

static void put(const char *root, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *contents = g_strdup(text);
    g_mkdir_with_parents(folder, 0700);
    g_file_set_contents(path, g_strdelimit(contents, "|", '\0'), (gssize)strlen(text), NULL);
}

static void put_machine(const char *root)
{
    put(root, "sys/devices/system/node/has_cpu", "0,2\n");
    put(root, "sys/devices/system/node/node0/cpulist", "0-7\n");
    put(root, "sys/devices/system/node/node2/cpulist", "8-15\n");
    for (int cpu = 0; cpu < 16; cpu++) {
        g_autofree char *siblings = g_strdup_printf("%d-%d\n", cpu & ~1, cpu | 1);
        g_autofree char *name =
            g_strdup_printf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
        put(root, name, siblings);
    }
}

static struct placement_figures judge(size_t which, unsigned *ranks)
{
    g_autofree char *root = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    put_machine(root);
    struct cpu_map *map = cpu_map_create(root);
    struct seat seats[SEAT_LIMIT];
    const struct seat *list[SEAT_LIMIT];
    struct cpu_set allowed = cpu_set_parse("0-15"), nodes = {0};
    unsigned count = 0;
    for (; seatings[which].cpus[count] != NULL; count++) {
        struct cpu_set cpus = cpu_set_parse(seatings[which].cpus[count]);
        seats[count] = (struct seat){cpus, cpu_map_cores(map, &cpus), seatings[which].busy_threads,
                                     seatings[which].steps[count]};
        if (count == 0)
            nodes = cpu_map_numa_nodes(map, &cpus);
        list[count] = &seats[count];
    }
    ck_assert_uint_gt(count, 0);
    struct placement_figures figures = {.cores = cpu_set_count(&seats[0].cores),
                                        .numa_nodes = cpu_set_count(&nodes),
                                        .threads = seats[0].busy_threads,
                                        .busy_threads = seats[0].busy_threads};
    seating_count_cores(map, &allowed, seatings[which].slurm_cpus, &figures);
    seating_judge(&seats[0], list, count, &figures);
    *ranks = count;
    cpu_map_destroy(map);
    remove_results(root);
    return figures;
}

START_TEST(this_machine_is_as_hwloc_sees_it)
{
    hwloc_topology_t topology = topology_load(NULL, NULL);
    struct cpu_map *map = cpu_map_create("");
    struct cpu_set all = {0};
    for (hwloc_obj_t pu = NULL;
         (pu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, pu)) != NULL;)
        cpu_set_add(&all, (int)pu->os_index);
    struct cpu_set cores = cpu_map_cores(map, &all);
    ck_assert_int_eq(cpu_set_count(&cores), hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE));

    struct processor ours = processor_read(CPUINFO_PATH),
                     theirs = topology_processor(topology, NULL);
    ck_assert_str_eq(ours.brand, theirs.brand);
    if (theirs.vendor[0] != '\0') {
        ck_assert_str_eq(ours.vendor, theirs.vendor);
        ck_assert(ours.family == theirs.family && ours.model == theirs.model &&
                  ours.stepping == theirs.stepping);
    }
    cpu_map_destroy(map);
    hwloc_topology_destroy(topology);
}
END_TEST

START_TEST(random_cpu_lists_are_written_and_read_as_hwloc_does)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    hwloc_bitmap_t truth = hwloc_bitmap_alloc();
    for (int first = 0; (first += g_rand_int_range(random, 0, 500)) < CPU_LIMIT;)
        hwloc_bitmap_set_range(truth, first, MIN(first + (1 << first % 8), CPU_LIMIT) - 1);
    char expected[1024], list[1024];
    hwloc_bitmap_list_snprintf(expected, sizeof expected, truth);
    struct cpu_set set = cpu_set_parse(expected);
    ck_assert_int_eq(cpu_set_count(&set), hwloc_bitmap_weight(truth));
    cpu_set_format(&set, list, sizeof list);
    ck_assert_str_eq(list, expected);
    cpu_set_format(&set, list, 30);
    ck_assert(g_str_has_prefix(expected, list) && expected[strlen(list)] == ',');
    hwloc_bitmap_free(truth);
}
END_TEST

START_TEST(bindings_are_judged)
{
    static const char *const keys[] = {"sharing_core", "unbound", "spanning_numa", "crowded",
                                       "roaming"};
    struct counted_node nodes[] = {{&zen3, .counts = ""}, {0}};
    nodes[0].placement = judge(_i, &nodes[0].ranks);
    g_autoptr(json_t) run = counted_job_run(nodes);
    const json_t *placement = json_object_get(run, "placement");
    g_autoptr(GString) faults = g_string_new(NULL);
    for (size_t k = 0; k < G_N_ELEMENTS(keys); k++) {
        if (json_get_number(json_object_get(placement, keys[k]), "count") > 0)
            g_string_append_c(faults, "SUNCR"[k]);
    }
    ck_assert_str_eq(faults->str, seatings[_i].faults);
    ck_assert_double_eq(json_get_number(placement, "idle_cores"), seatings[_i].idle_cores);
}
END_TEST

START_TEST(a_node_holds_no_less_than_its_largest_rank)
{
    static const uint64_t seen_on_node[] = {100, 900}, expected[] = {500, 900};
    struct counted_node nodes[] = {
        {&zen3,
         2,
         "",
         {.threads = 1, .peak_memory_bytes = 500, .node_memory_bytes = seen_on_node[_i]}},
        {0}};
    g_autoptr(json_t) run = counted_job_run(nodes);
    const json_t *node = json_object_get(json_object_get(run, "placement"), "fullest_node");
    ck_assert_double_eq(json_get_number(node, "used_bytes"), expected[_i]);
}
END_TEST

static void assert_limit(const char *root, uint64_t mebibytes, enum memory_limit_source source)
{
    struct allocation allocation = allocation_find(root, 7);
    ck_assert_uint_eq(allocation.memory_bytes, mebibytes << 20);
    ck_assert_int_eq(allocation.memory_source, source);
}

START_TEST(the_least_memory_limit_holds)
{
    g_autofree char *root = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    put(root, "proc/meminfo", "MemTotal:       8388608 kB\n");
    put(root, "proc/7/cgroup", "4:memory:/slurm/job_1/step_0\n0::/job_1/step_0/task_0\n");
    put(root, "sys/fs/cgroup/job_1/step_0/task_0/memory.max", "max\n");
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_limit(root, 8192, LIMIT_NODE);
    put(root, "proc/7/environ",
        "X=SLURM_MEM_PER_NODE=1|SLURM_CPUS_ON_NODE=4|SLURM_MEM_PER_CPU=1000|");
    assert_limit(root, 4000, LIMIT_SLURM);
    ck_assert_uint_eq(allocation_find(root, 7).cpus, 4);
    put(root, "sys/fs/cgroup/job_1/memory.max", "2147483648\n");
    assert_limit(root, 2048, LIMIT_CGROUP);
    put(root, "sys/fs/cgroup/memory/slurm/job_1/memory.limit_in_bytes", "1073741824\n");
    assert_limit(root, 1024, LIMIT_CGROUP);
    remove_results(root);
}
END_TEST

static unsigned cpuset_size(const char *root)
{
    const struct allocation allocation = allocation_find(root, 7);
    return cpu_set_count(&allocation.cpuset);
}

START_TEST(a_step_has_its_own_cpuset_and_gpus)
{
    g_autofree char *root = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    put(root, "proc/7/cgroup", "0::/job_1/step_1/user/task_0\n");
    put(root, "proc/7/environ", "SLURM_GPUS_ON_NODE=4|");
    ck_assert_uint_eq(allocation_find(root, 7).gpus, 4);
    ck_assert_uint_eq(cpuset_size(root), 0);
    put(root, "sys/fs/cgroup/job_1/cpuset.cpus.effective", "0-127\n");
    put(root, "sys/fs/cgroup/job_1/step_1/cpuset.cpus.effective", "4-127\n");
    ck_assert_uint_eq(cpuset_size(root), 124);
    put(root, "proc/7/cgroup", "3:cpuset:/slurm/step_2\n0::/\n");
    put(root, "sys/fs/cgroup/cpuset/slurm/step_2/cpuset.effective_cpus", "0-3\n");
    ck_assert_uint_eq(cpuset_size(root), 4);
    remove_results(root);
}
END_TEST

START_TEST(the_frozen_sample_of_version_2_is_read)
{
    g_autofree char *sample =
        g_build_filename(g_getenv("SOURCE_DIR"), "tests/samples/placement-2", NULL);
    g_autoptr(json_t) run = first_run_of(sample);
    const json_t *placement = json_object_get(run, "placement");
    const json_t *worst = json_object_get(json_object_get(placement, "crowded"), "worst");
    ck_assert_double_eq_tol(json_get_number(worst, "lost_share"), 0.25, 1e-6);
    ck_assert(json_is_true(json_object_get(worst, "uses_siblings")));
    ck_assert_double_eq(json_get_number(placement, "allocated_gpus"), 2);
    ck_assert_double_eq(json_get_number(json_object_get(placement, "fullest_node"), "used_bytes"),
                        700);
}
END_TEST

Suite *placement_suite(void)
{
    Suite *suite = suite_create("placement");
    TCase *tests = tcase_create("placement");
    tcase_add_loop_test(tests, bindings_are_judged, 0, G_N_ELEMENTS(seatings));
    tcase_add_loop_test(tests, a_node_holds_no_less_than_its_largest_rank, 0, 2);
    tcase_add_test(tests, this_machine_is_as_hwloc_sees_it);
    tcase_add_loop_test(tests, random_cpu_lists_are_written_and_read_as_hwloc_does, 0, 20);
    tcase_add_test(tests, the_least_memory_limit_holds);
    tcase_add_test(tests, a_step_has_its_own_cpuset_and_gpus);
    tcase_add_test(tests, the_frozen_sample_of_version_2_is_read);
    suite_add_tcase(suite, tests);
    return suite;
}
