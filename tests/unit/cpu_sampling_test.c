/* The collector's side of hotspots: real samples of child processes, and the parts one by one. */
#include <alloca.h>
#include <check.h>
#include <errno.h>
#include <glib/gstdio.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aggregator/symbols.h"
#include "common/clock.h"
#include "sampler/collector/hotspots/perf_access.h"
#include "sampler/collector/hotspots/sampled_process.h"
#include "sampler/collector/hotspots/throttle.h"

Suite *cpu_sampling_suite(void);

#define KEEP_FRAME __attribute__((noinline))

static char *folder, *path;
static volatile unsigned long sink;

static void make_folder(void)
{
    folder = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    path = g_build_filename(folder, "tree", NULL);
}

static void remove_folder(void)
{
    g_unlink(path);
    g_rmdir(folder);
    g_free(path);
    g_free(folder);
}

static KEEP_FRAME void spin(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        sink += i;
}

static KEEP_FRAME void through_realigned_frame(void)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *varying = alloca(64 + sink % 64);
    aligned[0] = varying[0] = 1;
    spin(5);
    sink += aligned[0] + varying[0];
}

static KEEP_FRAME void through_plt_and_vdso(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink += now.tv_nsec;
}

static void on_signal(int number)
{
    spin(100000);
    sink += number;
}

static KEEP_FRAME void through_signal_handler(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    sink++;
}

static KEEP_FRAME void through_large_frame(void)
{
    volatile char large[40000];
    for (size_t i = 0; i < sizeof large; i += 1024)
        large[i] = 1;
    spin(100000);
    sink += large[0];
}

static void *short_thread(void *unused)
{
    spin(1000000);
    return unused;
}

static void start_and_join_threads(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, short_thread, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static KEEP_FRAME void repeat_forever(void (*work)(void), int ready)
{
    if (close(ready) == 0)
        for (;;)
            work();
}

struct child {
    pid_t pid;
    struct sampling sampling;
    struct stack_table *table;
    struct sampled_process *process;
};

static void child_start(struct child *child, void (*work)(void))
{
    int ready[2];
    char nothing;
    ck_assert_int_eq(pipe(ready), 0);
    *child = (struct child){fork(), .sampling = {code_files_create(), .lockable_bytes = 8 << 20}};
    if (child->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        repeat_forever(work, ready[1]);
    }
    close(ready[1]);
    ck_assert_int_eq(read(ready[0], &nothing, 1), 0);
    close(ready[0]);
    child->table = stack_table_create(path);
    child->process = sampled_process_create(&child->sampling, child->pid, child->table);
}

static const struct sample_totals *child_drain(struct child *child, double hz)
{
    struct drain drain = {clock_monotonic_ns(), hz, .until_ns = UINT64_MAX};
    sampled_process_drain(child->process, &drain);
    g_usleep(2000);
    ck_assert_str_eq(stack_table_file(child->table)->problem, "");
    return &stack_table_file(child->table)->totals;
}

static void child_sample(struct child *child, double hz, uint64_t until_samples)
{
    while (child_drain(child, hz)->samples < until_samples)
        continue;
}

static void child_end(struct child *child)
{
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    sampled_process_destroy(child->process);
    ck_assert_uint_eq(child->sampling.open_rings, 0);
    stack_table_destroy(child->table);
    code_files_destroy(child->sampling.files);
}

/* The weight of the whole stacks that pass through a function. */
static uint64_t weight_below(const struct tree_file *file, const char *function)
{
    struct symbols *symbols = symbols_create();
    g_autofree bool *below = g_new0(bool, file->node_count);
    g_autofree bool *whole = g_new0(bool, file->node_count);
    uint64_t weight = 0;
    whole[TREE_ROOT] = true;
    for (uint32_t i = TREE_FIRST_NODE; i < file->node_count; i++) {
        const struct tree_node *node = &file->nodes[i];
        struct bundle_module stored = tree_file_module(file, node->module);
        const struct place *place =
            module_place(symbols_module(symbols, stored.path, stored.build_id), node->address);
        whole[i] = whole[node->parent];
        below[i] = below[node->parent] ||
                   g_str_has_prefix(place->frames[place->depth - 1].function, function);
        weight += whole[i] && below[i] ? node->weight : 0;
    }
    symbols_destroy(symbols);
    return weight;
}

static void (*const awkward_frames[])(void) = {through_realigned_frame, through_plt_and_vdso,
                                               through_signal_handler};

START_TEST(every_stack_is_unwound_to_its_start)
{
    struct child child;
    child_start(&child, awkward_frames[_i]);
    child_sample(&child, 4000, 400);
    const struct tree_file *file = stack_table_file(child.table);
    ck_assert_uint_eq(weight_below(file, "repeat_forever"), file->totals.weight);
    child_end(&child);
}
END_TEST

START_TEST(the_copy_grows_until_it_holds_the_stack)
{
    struct child child;
    child_start(&child, through_large_frame);
    while (weight_below(stack_table_file(child.table), "repeat_forever") * 2 <=
           stack_table_file(child.table)->totals.weight)
        child_sample(&child, 1000, stack_table_file(child.table)->totals.samples + 100);
    ck_assert_uint_gt(weight_below(stack_table_file(child.table), "through_large_frame"), 0);
    child_end(&child);
}
END_TEST

START_TEST(weights_follow_the_rate)
{
    struct child child;
    child_start(&child, through_realigned_frame);
    child_sample(&child, 2000, 100);
    struct sample_totals before = *child_drain(&child, 250);
    child_sample(&child, 250, before.samples + 40);
    const struct sample_totals *after = &stack_table_file(child.table)->totals;
    double mean_weight =
        (double)(after->weight - before.weight) / (double)(after->samples - before.samples);
    ck_assert_double_eq_tol(mean_weight, 4e6, 0.13e6);
    /* The kernel has really slowed down: the samples do not stand for more time than there was. */
    ck_assert_double_le((double)after->weight, 1.05 * (double)after->cpu_ns);
    child_end(&child);
}
END_TEST

START_TEST(threads_that_end_give_their_rings_back)
{
    struct child child;
    child_start(&child, start_and_join_threads);
    while (child_drain(&child, 4000)->threads < 60 ||
           stack_table_file(child.table)->totals.samples < 20)
        ck_assert_uint_le(child.sampling.open_rings, 8);
    ck_assert_uint_gt(weight_below(stack_table_file(child.table), "short_thread"), 0);
    child_end(&child);
}
END_TEST

START_TEST(later_mappings_replace_earlier_ones)
{
    enum {
        SIZE = 200
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct code_files *files = code_files_create();
    struct address_space *space = address_space_create(files, getpid());
    int model[SIZE] = {0};
    for (int round = 0; round < 100; round++) {
        int start = g_rand_int_range(random, 0, SIZE - 30),
            end = start + g_rand_int_range(random, 1, 30);
        int kind = g_rand_int_range(random, 1, 3);
        address_space_map(
            space, &(struct code_mapping){start, end, .path = kind == 1 ? "" : "/libmpi.so"});
        for (int address = start; address < end; address++)
            model[address] = kind;
        for (int address = 0; address < SIZE; address++) {
            const struct code_range *range = address_space_find(space, address);
            if ((range == NULL ? 0 : 1 + range->is_mpi) != model[address])
                ck_abort_msg("round %d, address %d", round, address);
        }
    }
    address_space_destroy(space);
    code_files_destroy(files);
}
END_TEST

START_TEST(mpi_is_told_by_its_libraries)
{
    ck_assert(path_is_part_of_mpi("/usr/lib/libmpi.so.40"));
    ck_assert(path_is_part_of_mpi("/usr/lib/openmpi/mca_btl_vader.so"));
    ck_assert(path_is_part_of_mpi("/opt/lib/mpiprof/libmpiprof.so"));
    ck_assert(!path_is_part_of_mpi("/usr/lib/libmpir.so.23"));
    ck_assert(!path_is_part_of_mpi("/opt/libmpi.d/solver"));
}
END_TEST

static const struct bundle_module some_module = {.path = "/bin/solver", .build_id = "abcd"};

static void add_stack(struct stack_table *table, uint64_t outer, uint64_t inner, uint64_t weight)
{
    struct sampled_stack stack = {
        STACK_WHOLE, 3, {{&some_module, inner}, {&some_module, inner / 64}, {&some_module, outer}}};
    stack_table_add(table, &stack, weight);
}

static double share_under(const struct tree_file *file, uint64_t outer)
{
    double weight = 0;
    for (uint32_t i = TREE_FIRST_NODE; i < file->node_count; i++)
        if (file->nodes[file->nodes[file->nodes[i].parent].parent].address == outer)
            weight += (double)file->nodes[i].weight;
    return weight / (double)file->totals.weight;
}

/* The second phase is sampled more slowly, and starts when the table has long been full. */
START_TEST(a_full_table_stays_bounded_and_keeps_the_shares)
{
    enum {
        LIMIT = 128 << 10
    };
    g_random_set_seed(_i);
    struct stack_table *table = stack_table_create(path);
    stack_table_set_limit(table, LIMIT);
    for (int i = 0; i < 60000; i++)
        add_stack(table, 1, g_random_int_range(0, 1000000), 1000);
    for (int i = 0; i < 10000; i++)
        add_stack(table, i % 4 == 0 ? 2 : 3, i % 4 == 0 ? 7 : g_random_int_range(0, 1000000), 4000);
    const struct tree_file *file = stack_table_file(table);
    GStatBuf status;
    ck_assert(g_stat(path, &status) == 0 && status.st_size <= LIMIT);
    ck_assert(tree_file_is_sound(file, status.st_size));
    ck_assert_uint_eq(file->totals.samples, 70000);
    ck_assert_double_eq_tol(share_under(file, 1), 0.6, 0.02);
    ck_assert_double_eq_tol(share_under(file, 2), 0.1, 0.005);
    ck_assert_double_eq_tol(share_under(file, 3), 0.3, 0.02);
    stack_table_destroy(table);
}
END_TEST

START_TEST(a_second_collector_goes_on_with_the_file)
{
    for (int i = 0; i < 2; i++) {
        struct stack_table *table = stack_table_create(path);
        add_stack(table, 1, 100, 5);
        ck_assert_uint_eq(stack_table_file(table)->node_count, TREE_FIRST_NODE + 3);
        ck_assert_uint_eq(stack_table_file(table)->nodes[TREE_FIRST_NODE + 2].weight, 5 * (i + 1));
        stack_table_destroy(table);
    }
}
END_TEST

START_TEST(a_damaged_file_is_refused_or_safe_to_pack)
{
    struct stack_table *table = stack_table_create(path);
    for (int i = 0; i < 50; i++)
        add_stack(table, i % 3, i * 17, 1);
    size_t size = tree_file_size(stack_table_file(table)->node_count);
    ck_assert(!tree_file_is_sound(stack_table_file(table), size - 1));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned refused = 0;
    for (int round = 0; round < 300; round++) {
        g_autofree uint8_t *copy = memcpy(g_malloc(size), stack_table_file(table), size);
        size_t at = g_rand_int_range(random, 0, 500);
        copy[round % 2 == 0 ? at : size - 1 - at] = g_rand_int(random);
        struct bundle_writer *writer = bundle_writer_create("node");
        if (tree_file_is_sound((const void *)copy, size))
            tree_file_pack((const void *)copy, writer);
        else
            refused++;
        bundle_writer_destroy(writer);
    }
    ck_assert_uint_gt(refused, 20);
    stack_table_destroy(table);
}
END_TEST

/* Plays `seconds` of a node, and returns the share of a core that the samples cost in that time. */
static double play(struct throttle *throttle, uint64_t *now_ns, int seconds, unsigned ranks,
                   double sample_ns)
{
    double spent_ns = 0;
    for (int i = 0; i < 10 * seconds; i++) {
        double cost_ns = throttle_rate(throttle, 100, false) * 0.1 * ranks * sample_ns;
        spent_ns += cost_ns;
        *now_ns += 100000000;
        throttle_update(throttle, &(struct throttle_round){*now_ns, (uint64_t)cost_ns, false, 0.002,
                                                           100, ranks});
    }
    return spent_ns / (seconds * 1e9);
}

START_TEST(the_rate_keeps_the_budget_and_recovers)
{
    uint64_t now_ns = 0;
    struct throttle throttle = throttle_initial(now_ns);
    play(&throttle, &now_ns, 10, 128, 8000);
    double share = play(&throttle, &now_ns, 60, 128, 8000);
    ck_assert(share <= 0.002 && share > 0.0008);
    ck_assert_double_eq(throttle_rate(&throttle, 1000, true), 1000);
    play(&throttle, &now_ns, 30, 2, 2000);
    ck_assert_double_eq(throttle_rate(&throttle, 100, false), 100);
}
END_TEST

START_TEST(a_crowded_ring_lowers_even_a_given_rate_for_a_while)
{
    uint64_t now_ns = 0;
    struct throttle throttle = throttle_initial(now_ns);
    throttle_update(&throttle, &(struct throttle_round){.crowded = true, .allowed_share = 0.002});
    ck_assert_double_eq(throttle_rate(&throttle, 1000, true), 500);
    play(&throttle, &now_ns, 10, 1, 1000);
    ck_assert_double_eq(throttle_rate(&throttle, 1000, true), 1000);
}
END_TEST

START_TEST(a_refusal_names_the_setting)
{
    struct error error;
    perf_access_explain(EACCES, 3 + _i, &error);
    ck_assert_ptr_nonnull(strstr(error.text, _i == 0 ? "paranoid is 3" : "paranoid is 4"));
    ck_assert_ptr_nonnull(strstr(error.text, "sysctl kernel.perf_event_paranoid=2"));
}
END_TEST

Suite *cpu_sampling_suite(void)
{
    Suite *suite = suite_create("cpu_sampling");
    TCase *tests = tcase_create("cpu_sampling");
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    if (sample_event_works(SAMPLE_EVENT_TASK_CLOCK)) {
        tcase_add_loop_test(tests, every_stack_is_unwound_to_its_start, 0,
                            G_N_ELEMENTS(awkward_frames));
        tcase_add_test(tests, the_copy_grows_until_it_holds_the_stack);
        tcase_add_test(tests, weights_follow_the_rate);
        tcase_add_test(tests, threads_that_end_give_their_rings_back);
    } else {
        g_printerr("cpu_sampling: tests with real samples are skipped: perf_event is forbidden\n");
    }
    tcase_add_loop_test(tests, later_mappings_replace_earlier_ones, 0, 3);
    tcase_add_test(tests, mpi_is_told_by_its_libraries);
    tcase_add_loop_test(tests, a_full_table_stays_bounded_and_keeps_the_shares, 0, 3);
    tcase_add_test(tests, a_second_collector_goes_on_with_the_file);
    tcase_add_test(tests, a_damaged_file_is_refused_or_safe_to_pack);
    tcase_add_test(tests, the_rate_keeps_the_budget_and_recovers);
    tcase_add_test(tests, a_crowded_ring_lowers_even_a_given_rate_for_a_while);
    tcase_add_loop_test(tests, a_refusal_names_the_setting, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
