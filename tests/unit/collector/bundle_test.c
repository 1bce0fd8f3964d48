#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "aggregator/report.h"
#include "aggregator/store/store.h"
#include "sampler/collector/pack.h"
#include "tests/unit/collector/fake_node.h"
#include "tests/unit/frame_support.h"

Suite *bundle_suite(void);

struct fields {
    uint64_t wide;
    int64_t signed_wide;
    int32_t narrow;
    double real;
    const char *text;
    struct bundle_location where;
};

static void code_fields(struct codec *codec, void *record)
{
    struct fields *fields = record;
    codec_u64(codec, &fields->wide);
    codec_i64(codec, &fields->signed_wide);
    codec_i32(codec, &fields->narrow);
    codec_double(codec, &fields->real);
    codec_string(codec, &fields->text);
    codec_location(codec, &fields->where);
}

static const struct bundle_type fields_type = {1000, 1, code_fields};

static char *scratch_path(void)
{
    return g_build_filename(fake_node.root, "file", NULL);
}

static int flush_to_file(struct bundle_writer *writer)
{
    g_autofree char *path = scratch_path();
    return flush_to_path(writer, path);
}

static struct shipped read_bytes(const void *bytes, size_t size)
{
    g_autofree char *path = scratch_path();
    unlink(path);
    ck_assert(g_file_set_contents(path, bytes, (gssize)size, NULL));
    return shipped_read(path);
}

static void write_frames(const char *path, const GByteArray *frames)
{
    unlink(path);
    int fd = bundle_file_open(path, NULL);
    ck_assert_int_eq(bundle_file_write(fd, frames->data, frames->len), 0);
    close(fd);
}

static struct shipped read_frames(const GByteArray *frames)
{
    g_autofree char *path = scratch_path();
    write_frames(path, frames);
    return shipped_read(path);
}

static void append_frame(GByteArray *file, const void *content, size_t size, bool checksum)
{
    size_t start = file->len, bound = ZSTD_compressBound(size);
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, checksum);
    g_byte_array_set_size(file, start + bound);
    g_byte_array_set_size(
        file, start + ZSTD_compress2(compressor, file->data + start, bound, content, size));
    ZSTD_freeCCtx(compressor);
}

/* One frame for each rank, from the real packer. */
static GByteArray *packed_ranks(int count)
{
    for (int number = 0; number < count; number++) {
        struct fake_rank rank = fake_rank_start(number);
        fake_rank_fill_tables(&rank);
        fake_lane_enter(rank.lane, "MPI_Recv", 1);
        fake_rank_end(&rank);
        ck_assert_int_eq(pack_node_folder(fake_node.folder, fake_node.results, NULL), 0);
    }
    char *bytes;
    size_t size;
    ck_assert(g_file_get_contents(fake_node.bundle, &bytes, &size, NULL));
    return g_byte_array_new_take((uint8_t *)bytes, size);
}

static struct fields draw_fields(int index)
{
    static const struct bundle_module modules[] = {{"/a", "01", 0}, {"/a", "02", 0}, {"/b", "", 0}};
    static const char *const texts[] = {"", "plain", "\xff\n\x1b["};
    uint64_t bits = index % 2 ? UINT64_MAX >> index / 2 % 64 : UINT64_C(1) << index / 2 % 64;
    return (struct fields){bits,
                           (int64_t)bits,
                           (int32_t)bits,
                           (double)(int64_t)bits / 7,
                           texts[index % 3],
                           {index % 4 == 3 ? NULL : &modules[index % 4], ~bits}};
}

START_TEST(fields_come_back_at_every_width_and_names_are_shared_across_frames)
{
    struct bundle_writer *writer = bundle_writer_create("n1");
    for (int i = 0; i < 512; i++) {
        struct fields fields = draw_fields(i);
        bundle_write(writer, &fields_type, &fields);
        if (i % 128 == 127)
            ck_assert_int_eq(flush_to_file(writer), 0);
    }
    bundle_writer_destroy(writer);

    g_autofree char *path = scratch_path();
    struct bundle_reader *reader = bundle_reader_create();
    ck_assert_int_eq(bundle_reader_open(reader, path, NULL), 0);
    struct fields got[512];
    for (int i = 0; i < 512; i++) {
        struct fields put = draw_fields(i);
        ck_assert_int_eq(bundle_next(reader, NULL), fields_type.id);
        ck_assert_int_eq(bundle_decode(reader, &fields_type, &got[i], NULL), 0);
        ck_assert(got[i].wide == put.wide && got[i].signed_wide == put.signed_wide &&
                  got[i].narrow == put.narrow && got[i].real == put.real &&
                  got[i].where.offset == put.where.offset);
        ck_assert_str_eq(got[i].text, put.text);
        ck_assert_ptr_eq(got[i].text, got[i % 3].text);
        ck_assert_ptr_eq(got[i].where.module, got[i % 4].where.module);
    }
    ck_assert_str_eq(got[1].where.module->build_id, "02");
    ck_assert_uint_eq(got[2].where.module->index, 2);
    ck_assert_ptr_null(got[3].where.module);
    ck_assert_str_eq(bundle_reader_node(reader), "n1");
    ck_assert_int_eq(bundle_next(reader, NULL), 0);
    bundle_reader_destroy(reader);
}
END_TEST

START_TEST(a_value_that_no_reader_takes_is_not_written)
{
    struct bundle_writer *writer = bundle_writer_create("n1");
    bundle_write(writer, &fields_type, &(struct fields){.real = NAN});
    ck_assert_int_eq(flush_to_file(writer), -1);
    bundle_writer_destroy(writer);
}
END_TEST

START_TEST(a_cut_costs_the_last_frame_and_is_reported)
{
    g_autoptr(GByteArray) file = packed_ranks(2);
    size_t first = BUNDLE_MARK_SIZE + ZSTD_findFrameCompressedSize(file->data + BUNDLE_MARK_SIZE,
                                                                   file->len - BUNDLE_MARK_SIZE);
    for (size_t size = 0; size < file->len; size++) {
        SHIPPED shipped = read_bytes(file->data, size);
        ck_assert_uint_eq(shipped.ranks->len, size >= first);
        ck_assert_uint_gt(shipped.failures, 0);
    }
}
END_TEST

START_TEST(a_later_step_does_not_hide_a_cut)
{
    g_autoptr(GByteArray) first_step = packed_ranks(1);
    g_byte_array_unref(packed_ranks(1));
    ck_assert_int_eq(truncate(fake_node.bundle, first_step->len), 0);
    g_byte_array_unref(packed_ranks(3));
    SHIPPED shipped = shipped_read(fake_node.bundle);
    ck_assert_uint_eq(shipped.ranks->len, 4);
    ck_assert_uint_eq(shipped.failures, 1);
}
END_TEST

START_TEST(an_altered_byte_costs_its_frame_and_no_other)
{
    g_autoptr(GByteArray) file = packed_ranks(3);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t at = 0; at < file->len; at++) {
        uint8_t bit = 1 << g_rand_int_range(random, 0, 8);
        file->data[at] ^= bit;
        SHIPPED shipped = read_bytes(file->data, file->len);
        file->data[at] ^= bit;
        ck_assert_uint_eq(shipped.ranks->len,
                          shipped.failures > 0 && at >= BUNDLE_MARK_SIZE ? 2 : 3);
        ck_assert(shipped.failures > 0 || at >= BUNDLE_MARK_SIZE);
        for (unsigned i = 0; i < shipped.ranks->len; i++) {
            const struct shipped_rank *rank = shipped.ranks->pdata[i];
            ck_assert_uint_eq(rank->barriers, rank->rank.rank + 1);
        }
    }
}
END_TEST

static void mutate(uint8_t *content, size_t size, GRand *random)
{
    for (int changes = g_rand_int_range(random, 1, 5); changes > 0; changes--)
        content[g_rand_int_range(random, 0, (int)size)] = (uint8_t)g_rand_int(random);
}

/* With a good checksum, so that the damage reaches the parser. */
START_TEST(mutated_records_are_refused_or_in_bounds)
{
    g_autoptr(GByteArray) file = packed_ranks(1);
    uint8_t original[8192], content[sizeof original];
    size_t size = ZSTD_decompress(original, sizeof original, file->data, file->len);
    ck_assert(!ZSTD_isError(size));
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    unsigned refused = 0;
    for (int round = 0; round < 4000; round++) {
        memcpy(content, original, size);
        mutate(content, size, random);
        g_byte_array_set_size(file, 0);
        append_frame(file, content, size, true);
        SHIPPED shipped = read_frames(file);
        refused += shipped.failures > 0;
        for (unsigned i = 0; i < shipped.ranks->len; i++) {
            const struct shipped_rank *rank = shipped.ranks->pdata[i];
            ck_assert(rank->rank.state <= RANK_FINALIZED &&
                      rank->stack.depth <= BUNDLE_STACK_LIMIT);
        }
    }
    ck_assert_uint_gt(refused, 1000);
}
END_TEST

static const char *const samples[] = {"bundle-1", "counters-1/nodes/n0.bundle",
                                      "hotspots-1/nodes/n1.bundle", "placement-2/nodes/n0.bundle"};

/* What the reader lets through goes on to every section of the report, and to its page. */
START_TEST(mutated_bundles_still_give_a_report)
{
    g_autofree char *path =
        g_build_filename(getenv("SOURCE_DIR"), "tests/samples", samples[_i], NULL);
    g_autofree char *nodes = g_path_get_dirname(fake_node.bundle);
    g_autofree char *packed = NULL;
    size_t packed_size;
    ck_assert(g_file_get_contents(path, &packed, &packed_size, NULL));
    static uint8_t original[1 << 16], content[sizeof original];
    const char *frame = packed + BUNDLE_MARK_SIZE;
    size_t size =
        ZSTD_decompress(original, sizeof original, frame,
                        ZSTD_findFrameCompressedSize(frame, packed_size - BUNDLE_MARK_SIZE));
    ck_assert(!ZSTD_isError(size));
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 60; round++) {
        memcpy(content, original, size);
        mutate(content, size, random);
        g_autoptr(GByteArray) file = g_byte_array_new();
        append_frame(file, content, size, true);
        g_mkdir_with_parents(nodes, 0700);
        write_frames(fake_node.bundle, file);
        struct error error;
        g_autofree char *report = store_report(fake_node.results, &error);
        ck_assert_msg(report != NULL ? report_check(report, &error) == 0
                                     : strstr(error.text, "node.bundle") != NULL,
                      "round %d: %s", round, error.text);
        path_remove(fake_node.results, NULL);
    }
}
END_TEST

static void assert_refused(const void *content, size_t size, bool checksum, const char *why)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    append_frame(file, content, size, checksum);
    SHIPPED shipped = read_frames(file);
    ck_assert_uint_eq(shipped.failures, 1);
    ck_assert_msg(strstr(shipped.failure.text, why) != NULL, "%s", shipped.failure.text);
}

START_TEST(bombs_and_strangers_are_refused_by_name)
{
    g_autofree char *zeros = g_malloc0(BUNDLE_FRAME_LIMIT + 1);
    assert_refused(zeros, BUNDLE_FRAME_LIMIT + 1, true, "limit of 64 MiB");
    assert_refused(zeros, BUNDLE_FRAME_LIMIT / 2, true, "1000 times its size");
    assert_refused("{\"schema\": 1}", 13, true, "not part of a bundle");
    assert_refused("MPIPROFB\1\1n", 11, false, "no checksum");
    assert_refused("MPIPROFB\2\1n", 11, true, "newer mpiprof (format 2");
    assert_refused("MPIPROFB\1\1n\10\2\0", 14, true, "version 2 of record 8");
}
END_TEST

START_TEST(a_file_of_bad_frames_is_given_up_early)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    for (int i = 0; i < 1000; i++)
        append_frame(file, "junk", 4, true);
    SHIPPED shipped = read_frames(file);
    ck_assert_uint_lt(shipped.failures, 20);
    ck_assert_ptr_nonnull(strstr(shipped.failure.text, "the rest of the file was not read"));
}
END_TEST

START_TEST(a_fifo_is_refused_without_waiting)
{
    g_autofree char *path = scratch_path();
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    struct bundle_reader *reader = bundle_reader_create();
    ck_assert_int_eq(bundle_reader_open(reader, path, NULL), -1);
    ck_assert_int_eq(bundle_next(reader, NULL), 0);
    bundle_reader_destroy(reader);
}
END_TEST

/* Two ranks of tests/programs/slurm/rounds.c, killed in their deadlock; rank 0 was sampled. */
START_TEST(the_frozen_sample_of_version_1_is_read)
{
    g_autofree char *path = g_build_filename(getenv("SOURCE_DIR"), "tests/samples/bundle-1", NULL);
    SHIPPED shipped = shipped_read(path);
    ck_assert_uint_eq(shipped.failures, 0);
    const struct shipped_rank *sampled = shipped_rank(&shipped, 0);
    const struct shipped_rank *watched = shipped_rank(&shipped, 1);
    ck_assert_str_eq(sampled->open.call->name, "MPI_Recv");
    ck_assert_int_eq(sampled->open.peer, 1);
    ck_assert_uint_eq(sampled->pair.bytes_sent, 400);
    ck_assert_uint_eq(sampled->sites[SITE_UNFINISHED].count, 1);
    ck_assert_uint_gt(sampled->stack.depth, 0);
    ck_assert_str_eq(sampled->comm.name, "MPI_COMM_SELF");
    ck_assert_uint_eq(watched->barriers, 1);
    ck_assert_uint_gt(watched->looks.looks_inside, 10);
    ck_assert(g_str_has_suffix(watched->open.where.module->path, "/rounds"));
}
END_TEST

Suite *bundle_suite(void)
{
    TCase *tests = tcase_create("bundle");
    tcase_add_checked_fixture(tests, fake_node_setup, fake_node_teardown);
    tcase_add_test(tests, fields_come_back_at_every_width_and_names_are_shared_across_frames);
    tcase_add_test(tests, a_value_that_no_reader_takes_is_not_written);
    tcase_add_test(tests, a_cut_costs_the_last_frame_and_is_reported);
    tcase_add_test(tests, a_later_step_does_not_hide_a_cut);
    tcase_add_test(tests, an_altered_byte_costs_its_frame_and_no_other);
    tcase_add_test(tests, mutated_records_are_refused_or_in_bounds);
    tcase_add_loop_test(tests, mutated_bundles_still_give_a_report, 0, G_N_ELEMENTS(samples));
    tcase_add_test(tests, bombs_and_strangers_are_refused_by_name);
    tcase_add_test(tests, a_file_of_bad_frames_is_given_up_early);
    tcase_add_test(tests, a_fifo_is_refused_without_waiting);
    tcase_add_test(tests, the_frozen_sample_of_version_1_is_read);
    Suite *suite = suite_create("bundle");
    suite_add_tcase(suite, tests);
    return suite;
}
