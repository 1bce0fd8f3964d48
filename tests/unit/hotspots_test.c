/* The hotspots section, on bundles with made-up samples. Each "function" is a library that does not
 * exist, which the report names by its file. */
#include <check.h>
#include <glib/gstdio.h>
#include <math.h>
#include <unistd.h>

#include "aggregator/hotspots/difference.h"
#include "aggregator/hotspots/folded.h"
#include "aggregator/json.h"
#include "aggregator/record_walk.h"
#include "aggregator/runs.h"
#include "aggregator/section.h"
#include "aggregator/timings.h"
#include "sampler/collector/hotspots/records.h"
#include "sampler/collector/hotspots/sample_ring.h"
#include "tests/unit/frame_support.h"

Suite *hotspots_suite(void);
extern const struct section hotspots_section;

#define SAMPLE_NS 10000000

static char *results, *bundle;
static struct bundle_writer *writer;
static struct job *job;
static void *state;
static json_t *run_json;

static void set_up(void)
{
    results = g_dir_make_tmp("mpiprof-test.XXXXXX", NULL);
    bundle = g_build_filename(results, BUNDLE_FOLDER, "n1" BUNDLE_SUFFIX, NULL);
    g_autofree char *nodes = g_path_get_dirname(bundle);
    g_mkdir(nodes, 0700);
    writer = bundle_writer_create("n1");
}

static void forget_job(void)
{
    hotspots_section.destroy(g_steal_pointer(&state));
    g_clear_pointer(&job, job_destroy);
    json_decref(g_steal_pointer(&run_json));
}

static void tear_down(void)
{
    g_autofree char *nodes = g_path_get_dirname(bundle);
    forget_job();
    bundle_writer_destroy(writer);
    g_unlink(bundle);
    g_rmdir(nodes);
    g_rmdir(results);
    g_free(bundle);
    g_free(results);
}

static void write_rank(int rank, int size, const char *executable, uint32_t flags)
{
    const struct bundle_rank record = {.world_key = 1,
                                       .rank = rank,
                                       .size = size,
                                       .pid = 100 + rank,
                                       .state = RANK_FINALIZED,
                                       .flags = flags,
                                       .executable = executable,
                                       .started_at = 1,
                                       .init_returned_at = 2,
                                       .finalize_entered_at = 1000000000,
                                       .ended_at = 1000000001};
    bundle_write(writer, &bundle_rank_type, &record);
}

struct made_stack {
    const char *letters; /* one for each function, the outermost first */
    unsigned samples;
};

/* `stacks` end with an empty one. The processor runs at `gigahertz`, or has no PMU if that is 0. */
static void write_samples(const struct made_stack *stacks, unsigned gigahertz)
{
    uint64_t weight = (uint64_t)SAMPLE_NS * MAX(gigahertz, 1);
    struct sample_summary summary = {.totals = {gigahertz > 0, .threads = 1}};
    struct sample_tree_batch batch = {0};
    struct bundle_module modules[TREE_BATCH];
    char paths[TREE_BATCH][16];
    for (const struct made_stack *stack = stacks; stack->letters != NULL; stack++) {
        for (const char *letter = stack->letters; *letter != '\0'; letter++) {
            uint32_t i = batch.length++;
            g_snprintf(paths[i], sizeof paths[i], "/absent/%c", *letter);
            modules[i] = (struct bundle_module){.path = paths[i], .build_id = "ab"};
            batch.nodes[i] =
                (struct sample_tree_node){letter == stack->letters ? i + TREE_FIRST_NODE : 1,
                                          {&modules[i], 16},
                                          letter[1] == '\0' ? stack->samples * weight : 0};
        }
        summary.totals.samples += stack->samples;
    }
    summary.totals.weight = summary.totals.counted = summary.totals.samples * weight;
    summary.totals.weight_squares = (double)summary.totals.weight * (double)weight;
    summary.totals.cpu_ns = summary.totals.samples * SAMPLE_NS;
    bundle_write(writer, &sample_summary_type, &summary);
    bundle_write(writer, &sample_tree_type, &batch);
}

struct visit {
    struct node *node;
    struct rank *rank;
};

static void visit_frame(void *data, struct node *node)
{
    ((struct visit *)data)->node = node;
}

static int visit_record(void *data, int id, struct error *error)
{
    struct visit *visit = data;
    struct bundle_rank record;
    if (id != BUNDLE_RANK)
        return hotspots_section.read(state, visit->node, visit->rank, job->reader, id, error);
    ck_assert_int_eq(bundle_decode(job->reader, &bundle_rank_type, &record, error), 0);
    visit->rank = node_find_rank(visit->node, record.pid, record.started_at);
    return 0;
}

static void describe_results(const char *folder)
{
    struct error error;
    forget_job();
    job = job_read_runs(folder, &error);
    ck_assert_msg(job != NULL, "%s", error.text);
    state = hotspots_section.create(job);
    walk_records(job, &(struct record_visitor){visit_frame, visit_record}, &(struct visit){0});
    run_json = json_pack("{s:[]}", "not_measured");
    struct run *run = job->runs->pdata[0];
    struct timings drawn = {.draw = 0};
    for (guint i = 0; i < run->ranks->len; i++) {
        struct rank *rank = run->ranks->pdata[i];
        rank->timings = (rank->flags & RANK_ON_TOP) == 0 ? &drawn : NULL;
    }
    hotspots_section.describe(state, run, run_json, NULL);
    for (guint i = 0; i < run->ranks->len; i++)
        ((struct rank *)run->ranks->pdata[i])->timings = NULL;
}

static void describe_written(void)
{
    unlink(bundle);
    ck_assert_int_eq(flush_to_path(writer, bundle), 0);
    describe_results(results);
}

static json_t *row(const char *function)
{
    json_t *rows = json_object_get(run_json, "hotspots");
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (g_str_equal(json_get_text(json_array_get(rows, i), "function"), function))
            return json_array_get(rows, i);
    return NULL;
}

#define ASSERT_FIGURE(object, key, expected)                                                       \
    ck_assert_double_eq_tol(json_get_number(object, key), expected, 1e-5)

START_TEST(recursion_counts_once)
{
    write_rank(0, 1, "/bin/app", RANK_SAMPLED);
    write_samples((struct made_stack[]){{"mrrrx", 60}, {"mrr", 30}, {"m", 10}, {0}}, 0);
    describe_written();
    ASSERT_FIGURE(row("r"), "self_share", 0.3);
    ASSERT_FIGURE(row("r"), "total_share", 0.9);
    ASSERT_FIGURE(row("m"), "total_share", 1);
    json_t *callees = json_object_get(row("r"), "callees");
    ASSERT_FIGURE(json_array_get(callees, 0), "share", 0.9);
    ASSERT_FIGURE(json_array_get(callees, 1), "share", 0.6);
}
END_TEST

START_TEST(cycles_become_seconds_by_each_ranks_own_clock)
{
    for (int rank = 0; rank < 2; rank++) {
        write_rank(rank, 2, "/bin/app", RANK_SAMPLED);
        write_samples((struct made_stack[]){{rank == 0 ? "a" : "b", 100}, {0}}, 2 + rank);
    }
    describe_written();
    ASSERT_FIGURE(row("a"), "self_seconds", 1);
    ASSERT_FIGURE(row("b"), "self_seconds", 1);
    ck_assert_str_eq(json_get_text(json_object_get(run_json, "cpu_profile"), "event"), "cycles");
}
END_TEST

/* Of nine solver ranks, rank 0 is sampled on top and two at random. Rank 9 is a coupler. */
START_TEST(sampled_ranks_stand_for_their_own_executable)
{
    static const char *const work[10] = {[0] = "i", [3] = "s", [6] = "s", [9] = "c"};
    for (int rank = 0; rank < 10; rank++) {
        uint32_t flags =
            (work[rank] != NULL ? RANK_SAMPLED : 0) | (rank % 9 == 0 ? RANK_ON_TOP : 0);
        write_rank(rank, 10, rank == 9 ? "/bin/coupler" : "/bin/solver", flags);
        if (work[rank] != NULL)
            write_samples((struct made_stack[]){{work[rank], 100}, {0}}, 0);
    }
    describe_written();
    ASSERT_FIGURE(row("s"), "self_share", 0.8);
    ASSERT_FIGURE(row("i"), "self_share", 0.1);
    ASSERT_FIGURE(row("c"), "self_share", 0.1);
    ASSERT_FIGURE(json_object_get(row("c"), "spread"), "min", 1);
    ASSERT_FIGURE(json_object_get(run_json, "cpu_profile"), "seconds", 10);
}
END_TEST

static unsigned hits_among(GRand *random, unsigned samples, double share)
{
    unsigned hits = 0;
    for (unsigned i = 0; i < samples; i++)
        hits += g_rand_double(random) < share;
    return hits;
}

/* All ranks are sampled in the first case, and 32 of 128 in the second. */
START_TEST(intervals_cover_the_truth)
{
    enum {
        TRIALS = 200,
        SAMPLES = 100
    };
    const int ranks = _i == 0 ? 4 : 128, step = _i == 0 ? 1 : 4;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    int covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double truth = 0;
        for (int rank = 0; rank < ranks; rank++) {
            double share = 0.1 + 0.5 * pow(g_rand_double(random), 2);
            unsigned hits = hits_among(random, SAMPLES, share);
            truth += share / ranks;
            write_rank(rank, ranks, "/bin/app", rank % step == 0 ? RANK_SAMPLED : 0);
            if (rank % step == 0)
                write_samples((struct made_stack[]){{"a", hits}, {"b", SAMPLES - hits}, {0}}, 0);
        }
        describe_written();
        struct estimate share = json_get_estimate(row("a"), "self_share");
        covered += share.low <= truth && truth <= share.high;
    }
    ck_assert_msg(covered >= 0.9 * TRIALS && covered < TRIALS, "%d covered", covered);
}
END_TEST

START_TEST(slow_ranks_differ_in_a_function_only_beyond_noise)
{
    unsigned extra = _i == 0 ? 150 : 10;
    for (int rank = 0; rank < 4; rank++) {
        write_rank(rank, 4, "/bin/app", RANK_SAMPLED);
        write_samples(
            (struct made_stack[]){{"ma", 500}, {"mb", 100 + (rank == 2 ? extra : 0)}, {0}}, 0);
    }
    describe_written();
    struct hotspot_difference difference;
    bool found = hotspots_find_difference(job->runs->pdata[0], (int32_t[]){2}, 1, &difference);
    ck_assert_int_eq(found, _i == 0);
    if (found) {
        ck_assert_str_eq(difference.function, "b");
        ck_assert_double_eq_tol(difference.slow_seconds, 2.5, 1e-5);
        ck_assert_double_eq_tol(difference.other_seconds, 1, 1e-5);
    }
}
END_TEST

START_TEST(a_tree_that_is_none_costs_only_its_rank)
{
    for (int rank = 0; rank < 2; rank++) {
        write_rank(rank, 2, "/bin/app", RANK_SAMPLED);
        write_samples((struct made_stack[]){{rank == 0 ? "a" : "b", 100}, {0}}, 0);
    }
    bundle_write(writer, &sample_tree_type,
                 &(struct sample_tree_batch){1, {{.parent_distance = 99}}});
    describe_written();
    ck_assert_uint_eq(job->problems->len, 1);
    ck_assert_ptr_null(row("b"));
    json_t *gap = json_array_get(json_object_get(run_json, "not_measured"), 0);
    ck_assert_str_eq(json_get_text(gap, "what"), "Hotspots of 1 of the sampled ranks");
}
END_TEST

static char *folded(json_t *run)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    g_autoptr(json_t) report = json_pack("{s:[O]}", "runs", run);
    ck_assert_int_eq(hotspots_write_folded(report, out, NULL), 0);
    fclose(out);
    return text;
}

START_TEST(names_stay_names_in_folded_stacks)
{
    write_rank(0, 1, "/bin/app", RANK_SAMPLED);
    write_samples((struct made_stack[]){{"m;", 3}, {"m\n", 2}, {"m", 1}, {0}}, 0);
    describe_written();
    g_autofree char *text = folded(run_json);
    ck_assert_str_eq(text, "app;m 10000\napp;m;: 30000\napp;m;? 20000\n");
}
END_TEST

START_TEST(a_wide_tree_is_cut_and_still_adds_up)
{
    enum {
        LETTERS = 70
    };
    for (int rank = 0; rank < LETTERS; rank++) {
        char letters[LETTERS][3];
        struct made_stack stacks[LETTERS + 1] = {{0}};
        for (int i = 0; i < LETTERS; i++) {
            g_snprintf(letters[i], sizeof letters[i], "%c%c", '0' + rank, '0' + i);
            stacks[i] = (struct made_stack){letters[i], 1};
        }
        write_rank(rank, LETTERS, "/bin/app", RANK_SAMPLED);
        write_samples(stacks, 0);
    }
    describe_written();
    json_t *tree = json_object_get(json_object_get(run_json, "cpu_profile"), "tree");
    ck_assert_uint_eq(json_array_size(json_object_get(tree, "nodes")), 4000);
    g_autofree char *text = folded(run_json);
    double microseconds = 0;
    for (const char *at = strchr(text, '\n'); at != NULL; at = strchr(at + 1, '\n'))
        microseconds += g_ascii_strtod((char *)memrchr(text, ' ', at - text) + 1, NULL);
    ck_assert_double_eq_tol(microseconds, LETTERS * LETTERS * 1e4, 100);
}
END_TEST

START_TEST(the_frozen_sample_still_opens)
{
    const char *source = g_getenv("SOURCE_DIR");
    g_autofree char *folder =
        g_build_filename(source != NULL ? source : ".", "tests/samples/hotspots-1", NULL);
    describe_results(folder);
    ck_assert_uint_eq(job->problems->len, 0);
    ASSERT_FIGURE(row("r"), "self_seconds", 0.3);
    ASSERT_FIGURE(row("r"), "total_share", 0.9);
}
END_TEST

Suite *hotspots_suite(void)
{
    Suite *suite = suite_create("hotspots");
    TCase *tests = tcase_create("hotspots");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, recursion_counts_once);
    tcase_add_test(tests, cycles_become_seconds_by_each_ranks_own_clock);
    tcase_add_test(tests, sampled_ranks_stand_for_their_own_executable);
    tcase_add_loop_test(tests, intervals_cover_the_truth, 0, 2);
    tcase_add_loop_test(tests, slow_ranks_differ_in_a_function_only_beyond_noise, 0, 2);
    tcase_add_test(tests, a_tree_that_is_none_costs_only_its_rank);
    tcase_add_test(tests, names_stay_names_in_folded_stacks);
    tcase_add_test(tests, a_wide_tree_is_cut_and_still_adds_up);
    tcase_add_test(tests, the_frozen_sample_still_opens);
    suite_add_tcase(suite, tests);
    return suite;
}
