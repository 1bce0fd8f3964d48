/* Every stored format, cut and altered: the reader says so, or gives the very same result. */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "aggregator/aggregate.h"
#include "aggregator/render/render.h"
#include "aggregator/report.h"
#include "aggregator/site/index.h"
#include "aggregator/store/raw_data.h"
#include "aggregator/trace/database.h"
#include "aggregator/trace/listing.h"
#include "aggregator/trace/page_checks.h"
#include "aggregator/trace/query.h"
#include "common/log.h"
#include "tests/generator/synthetic_job.h"
#include "tests/unit/job_fixture.h"

Suite *damage_suite(void);

#define JOB FIXTURE_USER_FOLDER "/1"
#define NODES JOB "/" RESULTS_NODES

static char *sample_path(const char *name)
{
    return g_build_filename(getenv("SOURCE_DIR"), "tests/samples", name, NULL);
}

static GBytes *contents_of(const char *path)
{
    char *bytes;
    size_t size;
    ck_assert_msg(g_file_get_contents(path, &bytes, &size, NULL), "%s", path);
    return g_bytes_new_take(bytes, size);
}

static void put_file(const char *path, const void *bytes, size_t size)
{
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    g_assert(bundle_file_write(fd, bytes, size) == 0 && close(fd) == 0);
}

struct format {
    const char *path;   /* of the file to damage */
    const char *sample; /* that is copied there, or NULL */
    void (*make)(void); /* if there is none */
    /* Prints all that a user could learn from the file. False if it says that it is not all there.
     */
    bool (*read)(FILE *out);
    int trials; /* of each kind, at random places */
    bool heals;
};

static bool read_record(FILE *out)
{
    struct job_record record;
    return job_record_read(JOB, &record, NULL) == 0 && fwrite(&record, sizeof record, 1, out) == 1;
}

/* The first job's line is renewed, as after a late bundle. */
static void make_index(void)
{
    static const uint64_t ids[] = {1, 2, 3, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        const struct job_record record = fixture_record(ids[i]);
        const char *results = fixture_job(&record, fixture_run("lmp", 10.0 + i, 1, "hang"), NULL);
        if (i == 3)
            fixture_write(results, RESULTS_INDEX_DUE, "");
        ck_assert_int_eq(index_add(results, NULL), 0);
    }
}

static bool read_index(FILE *out)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    return index_read(FIXTURE_USER_FOLDER, 0, lines, NULL) == 0 && fputs(lines->str, out) >= 0;
}

/* A frame for each run and node. */
static void make_nodes(uint32_t nodes, uint32_t runs, uint32_t traced_rounds)
{
    struct synthetic_job job = synthetic_job_defaults;
    job.ranks = 2 * nodes;
    job.ranks_per_node = 2;
    job.runs = runs;
    job.traced_rounds = traced_rounds;
    job.plan = traced_rounds > 0 ? "full:trace=1" : job.plan;
    ck_assert_int_eq(synthetic_job_write(&job, JOB, NULL, NULL), 0);
}

static void make_steps(void)
{
    make_nodes(1, 3, 0);
}

static void make_traced_steps(void)
{
    make_nodes(1, 2, 3);
}

static void make_joined_steps(void)
{
    make_nodes(RAW_DATA_MAX_FILES + 1, 2, 0);
    ck_assert_int_eq(raw_data_merge(JOB, NULL), 0);
}

static bool read_report(FILE *out)
{
    const struct selection all = {.rank = -1, .all = true};
    return render_text(JOB "/" RESULTS_REPORT, &all, out, NULL) == 0 &&
           render_csv(JOB "/" RESULTS_REPORT, &all, "per_rank", out, NULL) == 0 &&
           render_json(JOB "/" RESULTS_REPORT, &SELECT_EVERYTHING, out, NULL) == 0;
}

static bool read_bundles(FILE *out)
{
    struct error error;
    g_assert(aggregate(JOB, NULL, NULL, &error) == 0);
    g_autoptr(json_t) report = report_load(JOB "/" RESULTS_REPORT, SIZE_MAX, NULL);
    return json_array_size(json_object_get(json_object_get(report, "job"), "problems")) == 0 &&
           json_dumpf(report, out, 0) == 0;
}

static bool read_trace(FILE *out)
{
    struct error error;
    struct trace *trace = trace_open(JOB, 0, &error);
    bool is_whole =
        trace != NULL && !trace_is_partial(trace) &&
        fprintf(out, "%zu runs\n", (size_t)trace_summary(trace)->runs) > 0 &&
        trace_write_listing(trace, &TRACE_SELECT_ALL, &(struct listing_options){.stacks = true},
                            out, &error) == 0;
    trace_close(trace);
    return is_whole;
}

static void make_database(void)
{
    struct error error;
    g_autofree char *folder = sample_path("trace-1");
    struct trace *trace = trace_open(folder, 0, &error);
    ck_assert_int_eq(trace_write_database(trace, &TRACE_SELECT_ALL, "db", false, &error), 0);
    trace_close(trace);
}

/* In order of id, and through each of the indexes. */
static bool read_database(FILE *out)
{
    struct error error;
    struct query all = {TRACE_SELECT_ALL, .page = 1, .page_size = 1000, .detail = true};
    struct query part = {TRACE_SELECT_ALL, .page = 2, .page_size = 10};
    part.selection.ranks = (const int32_t[]){1, 1};
    part.selection.rank_ranges = 1;
    part.selection.from = 1000000;
    return query_write_page("db", &all, out, &error) == 0 &&
           query_write_page("db", &part, out, &error) == 0;
}

static const struct format formats[] = {
    {JOB "/" JOB_RECORD_NAME, "job-1/job", NULL, read_record, .trials = 1000},
    {FIXTURE_USER_FOLDER "/" INDEX_NAME, NULL, make_index, read_index, 100, .heals = true},
    {NODES "/n.bundle", "bundle-1", NULL, read_bundles, .trials = 20},
    {NODES "/n.bundle", "hotspots-1/nodes/n1.bundle", NULL, read_bundles, .trials = 20},
    {NODES "/n.bundle", "counters-1/nodes/n0.bundle", NULL, read_bundles, .trials = 20},
    {NODES "/node0.bundle", NULL, make_steps, read_bundles, .trials = 20},
    {NODES "/all.bundle", NULL, make_joined_steps, read_bundles, .trials = 5},
    {NODES "/n.trace", "trace-1/nodes/n1.trace", NULL, read_trace, .trials = 2},
    {NODES "/node0.trace", NULL, make_traced_steps, read_trace, .trials = 100},
    {JOB "/" RESULTS_REPORT, "report-1.json.zst", NULL, read_report, .trials = 100},
    {JOB "/" RESULTS_REPORT, "report-1-traced.json.zst", NULL, read_report, .trials = 100},
    {"db", NULL, make_database, read_database, .trials = 100},
};

/* NULL if the reader said that something is wrong. */
static GBytes *result_of(const struct format *format)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool is_whole = format->read(out);
    fclose(out);
    g_autoptr(GBytes) result = g_bytes_new_with_free_func(text, size, free, text);
    return is_whole ? g_steal_pointer(&result) : NULL;
}

struct trial {
    const struct format *format;
    GBytes *truth;
    unsigned noticed;
};

static void try(struct trial *trial, const guint8 *bytes, size_t size, const char *what, size_t at)
{
    put_file(trial->format->path, bytes, size);
    g_autoptr(GBytes) result = result_of(trial->format);
    trial->noticed += result == NULL;
    if (result != NULL && !g_bytes_equal(result, trial->truth))
        ck_abort_msg("%s, %s at byte %zu, gives another result", trial->format->path, what, at);
}

/* Where a page, a zstd frame of any kind, or a line of a text starts. */
static bool is_boundary(const guint8 *bytes, size_t size, size_t at, bool is_text)
{
    if (at % DATABASE_PAGE_SIZE == 0 || (is_text && bytes[at - 1] == '\n'))
        return true;
    return at + 4 <= size && (memcmp(bytes + at, "\x28\xb5\x2f\xfd", 4) == 0 ||
                              memcmp(bytes + at + 1, "\x2a\x4d\x18", 3) == 0);
}

/* Most of a database is free space. */
static size_t draw_used_place(const guint8 *bytes, size_t size, GRand *random)
{
    size_t at;
    do
        at = (size_t)g_rand_int_range(random, 0, (gint32)size);
    while (bytes[at] == 0 && g_rand_int_range(random, 0, 100) > 0);
    return at;
}

START_TEST(damage_is_noticed_or_changes_nothing)
{
    const struct format *format = &formats[_i];
    log_set_level(LOG_LEVEL_ERROR);
    ck_assert_int_eq(g_mkdir_with_parents(NODES, 0700), 0);
    if (format->make != NULL)
        format->make();
    g_autofree char *sample = sample_path(format->sample);
    size_t size;
    g_autofree guint8 *bytes =
        g_bytes_unref_to_data(contents_of(format->sample != NULL ? sample : format->path), &size);
    put_file(format->path, bytes, size);
    g_autoptr(GBytes) truth = result_of(format);
    ck_assert(truth != NULL && g_bytes_get_size(truth) > 100);

    struct trial trial = {format, truth, 0};
    const bool is_text = g_utf8_validate((const char *)bytes, (gssize)size, NULL);
    for (size_t at = 0; at < size; at++) {
        if (is_boundary(bytes, size, at, is_text) || at == size - 1)
            try(&trial, bytes, at, "cut", at);
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    for (int i = 0; i < format->trials; i++) {
        size_t at = draw_used_place(bytes, size, random);
        try(&trial, bytes, at, "cut", at);
        /* A small change most often leaves a value that looks right. */
        const guint8 change = i % 2 == 0 ? 1 : (guint8)g_rand_int_range(random, 1, 256);
        bytes[at] ^= change;
        try(&trial, bytes, size, "altered", at);
        bytes[at] ^= change;
    }
    ck_assert(format->heals ? trial.noticed == 0 : trial.noticed > (unsigned)format->trials);
}
END_TEST

START_TEST(a_damaged_header_does_not_pass_for_an_edit)
{
    make_database();
    size_t size;
    g_autofree guint8 *bytes = g_bytes_unref_to_data(contents_of("db"), &size);
    for (size_t at = 0; at < 100; at++) {
        bytes[at] ^= 4;
        put_file("db", bytes, size);
        bytes[at] ^= 4;
        ck_assert_ptr_null(result_of(&(struct format){.read = read_database}));
    }
}
END_TEST

START_TEST(joining_does_not_hide_a_cut)
{
    make_nodes(RAW_DATA_MAX_FILES + 1, 1, 0);
    ck_assert_int_eq(truncate(NODES "/node1.bundle", _i == 0 ? 0 : BUNDLE_MARK_SIZE), 0);
    ck_assert_int_eq(raw_data_merge(JOB, NULL), 0);
    ck_assert(path_exists(NODES, "all.bundle"));
    ck_assert_ptr_null(result_of(&(struct format){.read = read_bundles}));
}
END_TEST

Suite *damage_suite(void)
{
    TCase *tests = tcase_create("damage");
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, store_fixture_create, store_fixture_destroy);
    tcase_add_loop_test(tests, damage_is_noticed_or_changes_nothing, 0, G_N_ELEMENTS(formats));
    tcase_add_test(tests, a_damaged_header_does_not_pass_for_an_edit);
    tcase_add_loop_test(tests, joining_does_not_hide_a_cut, 0, 2);
    Suite *suite = suite_create("damage");
    suite_add_tcase(suite, tests);
    return suite;
}
