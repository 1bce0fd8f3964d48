#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/results.h"
#include "sampler/collector/node_folder.h"
#include "sampler/collector/pack.h"
#include "sampler/collector/watch_state.h"
#include "tests/unit/collector/fake_node.h"

Suite *pack_suite(void);

static struct error failure;

static int pack(void)
{
    return pack_node_folder(fake_node.folder, fake_node.results, &failure);
}

static void add_ended_ranks(int first, int count)
{
    for (int number = first; number < first + count; number++) {
        struct fake_rank rank = fake_rank_start(number);
        fake_rank_fill_tables(&rank);
        fake_rank_finalize(&rank);
        fake_rank_end(&rank);
    }
}

static pid_t start_packer(void)
{
    pid_t pid = fork();
    ck_assert_int_ge(pid, 0);
    if (pid == 0)
        _exit(pack() < 0);
    return pid;
}

static void assert_tables(const struct shipped_rank *rank)
{
    const struct bundle_site *site = &rank->sites[SITE_PLAIN];
    ck_assert_str_eq(site->call->name, "MPI_Send");
    ck_assert_str_eq(site->where.module->path, "/bin/app");
    ck_assert_str_eq(site->where.module->build_id, "ab01");
    ck_assert(site->where.offset == 0x1123 && site->region == 2 && site->stack == 1);
    ck_assert(site->count == 5 && site->ns == 600 && site->max_ns == 200);
    ck_assert(site->bytes_sent == UINT64_C(3) << 30 && site->bytes_received == 8);
    ck_assert(site->failed_polls == 1 && site->ns_variance == 2.5);
    ck_assert(rank->sites[SITE_OTHER].count == 11 && rank->sites[SITE_OTHER].ns == 12);
    ck_assert_str_eq(rank->region.name, "solve");
    ck_assert(rank->region.parent == 1 && rank->region.visits == 3 && rank->region.ns == 700);
    ck_assert(rank->stack.depth == 2 && rank->stack.frames[0].module == site->where.module);
    ck_assert(rank->stack.frames[1].module == NULL && rank->stack.frames[1].offset == 0x9000);
    ck_assert(rank->pair.peer == 7 && rank->pair.messages_sent == 1 && rank->pair.bytes_sent == 2 &&
              rank->pair.messages_received == 3 && rank->pair.bytes_received == 4);
    ck_assert_uint_eq(rank->sizes.bins[SIZE_BINS - 1], 5);
    ck_assert_str_eq(rank->comm.name, "rows");
    ck_assert(rank->comm.id == 99 && rank->comm.calls == 20 && rank->comm.bytes_received == 80);
}

START_TEST(without_a_collector_all_tables_come_and_the_looks_are_marked_missing)
{
    struct fake_rank rank = fake_rank_start(2);
    fake_rank_fill_tables(&rank);
    rank.header->laneless_counts[call_id_of("MPI_Barrier")] = 100;
    fake_lane_enter(rank.lane, "MPI_Recv", 5);
    rank.lane->site = 0x5200;
    fake_rank_end(&rank);
    ck_assert_int_eq(pack(), 0);

    SHIPPED shipped = shipped_read(fake_node.bundle);
    const struct shipped_rank *got = shipped_rank(&shipped, 2);
    assert_tables(got);
    ck_assert_uint_eq(got->barriers, 103);
    ck_assert(got->rank.watch == WATCH_MISSING && got->looks.looks == 0);
    ck_assert(got->rank.end == END_AT_LEAST && !got->rank.idle_known && !got->open.for_known);
    ck_assert_str_eq(got->open.call->name, "MPI_Recv");
    ck_assert(got->open.peer == 5 && got->open.where.offset == 0x1200);
}
END_TEST

START_TEST(cycles_become_nanoseconds)
{
    struct fake_rank rank = fake_rank_start(0);
    struct rank_header *header = rank.header;
    header->clock = CLOCK_KIND_CYCLES;
    header->started = clock_anchor_take(CLOCK_KIND_CYCLES);
    header->init_entered = header->init_returned = header->started.ticks;
    g_usleep(50000);
    struct clock_anchor end = clock_anchor_take(CLOCK_KIND_CYCLES);
    header->finalize_entered = header->finalize_returned = header->exited = end.ticks;
    header->state = RANK_FINALIZED;
    if (_i == 1) /* as if the node had been rebooted since */
        header->started.realtime_ns -= 1000 * SECOND;
    fake_rank_end(&rank);
    ck_assert_int_eq(pack(), 0);
    SHIPPED shipped = shipped_read(fake_node.bundle);
    const struct bundle_rank *got = &shipped_rank(&shipped, 0)->rank;
    ck_assert_double_eq_tol((double)(got->finalize_entered_at - got->started_at) /
                                (double)(end.monotonic_ns - got->started_at),
                            1, 0.02);
}
END_TEST

/* Ten seconds in MPI_Recv; then another rank dies, and this one gets out of the call. It follows
 * within a second (0), or works on for a minute (1). */
START_TEST(a_rank_that_only_the_end_of_the_job_moved_keeps_its_open_call)
{
    struct fake_rank rank = fake_rank_start(0);
    uint64_t start = rank.header->init_returned;
    struct rank_view *view = rank_view_open(rank.path, NULL);
    struct watch_state *seen =
        watch_state_map(&(struct probe_node){.folder = fake_node.folder}, view, true);
    fake_lane_enter(rank.lane, "MPI_Recv", 1);
    progress_survey(&seen->progress, view, start);
    progress_survey(&seen->progress, view, start + 10 * SECOND);
    seen->at_first_death = seen->progress;
    fake_lane_enter(rank.lane, "MPI_Barrier", PEER_NONE);
    rank.lane->entered = start + 10 * SECOND;
    seen->alive_at = seen->ended_at = start + (_i == 0 ? 11 : 70) * SECOND;
    watch_state_unmap(seen);
    rank_view_close(view);
    fake_rank_end(&rank);
    ck_assert_int_eq(pack(), 0);

    SHIPPED shipped = shipped_read(fake_node.bundle);
    const struct shipped_rank *got = shipped_rank(&shipped, 0);
    ck_assert_str_eq(got->open.call->name, _i == 0 ? "MPI_Recv" : "MPI_Barrier");
    ck_assert_uint_eq(got->open.for_ns, (_i == 0 ? 10 : 60) * SECOND);
    ck_assert_int_eq(got->open.before_first_death, _i == 0);
    ck_assert_uint_eq(got->sites[SITE_UNFINISHED].ns, (_i == 0 ? 1 : 60) * SECOND);
}
END_TEST

START_TEST(a_thread_past_those_with_a_history_has_its_open_call)
{
    struct fake_rank rank = fake_rank_start(0);
    for (int lane = 1; lane < PROGRESS_LANES + 5; lane++) {
        struct lane_row *row = fake_rank_add_row(&rank, ROW_LANE, sizeof *row);
        row->thread_id = lane;
        if (lane == PROGRESS_LANES + 2)
            fake_lane_enter(row, "MPI_Recv", 7);
    }
    fake_rank_end(&rank);
    ck_assert_int_eq(pack(), 0);

    SHIPPED shipped = shipped_read(fake_node.bundle);
    const struct bundle_open_call *open = &shipped_rank(&shipped, 0)->open;
    ck_assert_uint_eq(open->lane, PROGRESS_LANES + 2);
    ck_assert_str_eq(open->call->name, "MPI_Recv");
    ck_assert_int_eq(open->peer, 7);
}
END_TEST

START_TEST(a_running_rank_stays_and_packing_again_changes_nothing)
{
    struct fake_rank running = fake_rank_start(1);
    add_ended_ranks(0, 1);
    ck_assert_int_eq(pack(), 1);
    ck_assert_int_eq(pack(), 1);
    ck_assert(g_file_test(running.path, G_FILE_TEST_EXISTS));
    fake_rank_end(&running);
    ck_assert_int_eq(pack(), 0);
    ck_assert_int_eq(pack(), 0);
    assert_all_shipped(2);
}
END_TEST

START_TEST(a_rank_has_ended_also_while_another_process_tests_that)
{
    struct fake_rank rank = fake_rank_start(0);
    int tester = open(rank.path, O_RDONLY);
    fake_rank_end(&rank);
    ck_assert_int_eq(flock(tester, LOCK_EX), 0);
    ck_assert_int_eq(pack(), 0);
    close(tester);
    assert_all_shipped(1);
}
END_TEST

START_TEST(a_thousand_steps_make_one_file)
{
    for (int step = 0; step < 1000; step++) {
        add_ended_ranks(step, 1);
        ck_assert_int_eq(pack(), 0);
    }
    assert_all_shipped(1000);
    g_autofree char *nodes = g_path_get_dirname(fake_node.bundle);
    g_autoptr(GPtrArray) files = node_folder_list(nodes, "");
    ck_assert_uint_eq(files->len, 1);
}
END_TEST

/* The instants are spread over the time that a whole packing takes here and now. */
START_TEST(packers_that_race_and_are_killed_ship_each_rank_once)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int ranks = 0;
    int64_t span_us = 0;
    for (int round = 0; round < 200; round++, ranks += 2) {
        add_ended_ranks(ranks, 2);
        int64_t before = g_get_monotonic_time();
        pid_t packers[] = {start_packer(), start_packer()};
        for (size_t i = 0; i < G_N_ELEMENTS(packers); i++) {
            if (round % 20 != 0) {
                g_usleep((gulong)g_rand_double_range(random, 0, (double)MIN(span_us, 20000) / 2));
                kill(packers[i], SIGKILL);
            }
            int status;
            waitpid(packers[i], &status, 0);
            ck_assert(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
        }
        if (round % 20 == 0)
            span_us = g_get_monotonic_time() - before;
    }
    ck_assert_int_eq(pack(), 0);
    assert_all_shipped(ranks);
}
END_TEST

/* The size limit ends the packer with SIGXFSZ (0), or makes it fail (1), inside a frame. */
START_TEST(a_full_store_loses_nothing_and_leaves_no_torn_frame)
{
    add_ended_ranks(0, 1);
    ck_assert_int_eq(pack(), 0);
    struct stat whole;
    ck_assert_int_eq(stat(fake_node.bundle, &whole), 0);
    add_ended_ranks(1, 3);
    pid_t pid = fork();
    if (pid == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){whole.st_size + 50, whole.st_size + 50});
        signal(SIGXFSZ, _i == 0 ? SIG_DFL : SIG_IGN);
        _exit(pack() < 0);
    }
    int status;
    waitpid(pid, &status, 0);
    ck_assert_int_ne(status, 0);
    SHIPPED meanwhile = shipped_read(fake_node.bundle);
    ck_assert(meanwhile.ranks->len == 1 && meanwhile.failures == (_i == 0));
    ck_assert(_i != 0 || strstr(meanwhile.failure.text, "its writer is still at work") != NULL);
    ck_assert_int_eq(pack(), 0);
    assert_all_shipped(4);
}
END_TEST

/* The marker is that of a packer that was killed before another folder's ranks were shipped. */
START_TEST(a_roll_back_spares_what_was_shipped_since)
{
    add_ended_ranks(0, 2);
    ck_assert_int_eq(pack(), 0);
    struct stat status;
    ck_assert_int_eq(stat(fake_node.bundle, &status), 0);
    add_ended_ranks(2, 1);
    g_autofree char *marker =
        g_strdup_printf("shipping.%ju.%d", (uintmax_t)status.st_ino, BUNDLE_MARK_SIZE);
    ck_assert_int_eq(path_touch(fake_node.folder, marker, NULL), 0);
    ck_assert_int_eq(pack(), 0);
    assert_all_shipped(3);
}
END_TEST

START_TEST(a_missing_or_odd_store_is_named_and_the_data_waits)
{
    add_ended_ranks(0, 2);
    ck_assert_int_eq(rmdir(fake_node.results), 0);
    ck_assert_int_eq(pack(), -1);
    ck_assert_ptr_nonnull(strstr(failure.text, fake_node.results));

    g_autofree char *nodes = g_path_get_dirname(fake_node.bundle);
    ck_assert(g_mkdir_with_parents(nodes, 0700) == 0 && mkfifo(fake_node.bundle, 0600) == 0);
    ck_assert_int_eq(pack(), -1);
    ck_assert(unlink(fake_node.bundle) == 0 && symlink("elsewhere", fake_node.bundle) == 0);
    ck_assert_int_eq(pack(), -1);
    ck_assert_int_eq(unlink(fake_node.bundle), 0);
    ck_assert_int_eq(pack(), 0);
    assert_all_shipped(2);
}
END_TEST

START_TEST(a_folder_that_is_no_node_folder_is_left_alone)
{
    g_autofree char *path = g_build_filename(fake_node.folder, "thesis.tex", NULL);
    ck_assert(g_mkdir_with_parents(fake_node.folder, 0700) == 0 &&
              g_file_set_contents(path, "", 0, NULL));
    pack();
    ck_assert(g_file_test(path, G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST(files_that_are_no_ranks_are_named_as_lost)
{
    add_ended_ranks(0, 1);
    struct fake_rank foreign = fake_rank_start(1), cut = fake_rank_start(2);
    foreign.header->calls_checksum++;
    ck_assert_int_eq(truncate(cut.path, cut.header->used - ROW_ALIGNMENT), 0);
    fake_rank_end(&foreign);
    fake_rank_end(&cut);
    g_autofree char *fifo = node_folder_path(fake_node.folder, RANK_FILE_PREFIX, "fifo");
    g_autofree char *link = node_folder_path(fake_node.folder, RANK_FILE_PREFIX, "link");
    ck_assert(mkfifo(fifo, 0600) == 0 && symlink("nowhere", link) == 0);
    ck_assert_int_eq(pack(), 0);
    SHIPPED shipped = shipped_read(fake_node.bundle);
    ck_assert(shipped.ranks->len == 1 && shipped.notes == 4 && shipped.failures == 0);
    ck_assert(!g_file_test(fake_node.folder, G_FILE_TEST_EXISTS));
}
END_TEST

/* Without (0) and with (1) a trace to ship. */
START_TEST(a_scribbled_rank_file_or_state_is_packed_or_named_and_harms_no_other)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autofree char *nodes = g_path_get_dirname(fake_node.bundle);
    if (_i == 1)
        fake_node_probe_everything();
    for (int round = 0; round < 1000; round++) {
        struct fake_rank rank = fake_rank_start(0);
        for (struct trace_ring_row *ring = fake_rank_add_ring(&rank); fake_ring_record(ring);)
            continue;
        fake_rank_fill_tables(&rank);
        fake_lane_enter(rank.lane, "MPI_Recv", 1);
        struct rank_view *view = rank_view_open(rank.path, NULL);
        struct watch_state *seen =
            watch_state_map(&(struct probe_node){.folder = fake_node.folder}, view, true);
        seen->alive_at = clock_monotonic_ns();
        looks_take(&seen->looks, view, &(struct look){seen->alive_at, MS, 1});
        progress_survey(&seen->progress, view, seen->alive_at);
        scribble(seen, sizeof *seen, random);
        scribble(rank.header, rank.header->used, random);
        watch_state_unmap(seen);
        rank_view_close(view);
        fake_rank_end(&rank);
        add_ended_ranks(1000, 1);

        ck_assert_msg(pack() == 0, "round %d: %s", round, failure.text);
        SHIPPED shipped = shipped_read(fake_node.bundle);
        ck_assert_msg(shipped.failures == 0, "round %d: %s", round, shipped.failure.text);
        ck_assert_uint_eq(shipped.ranks->len + shipped.notes, 2);
        ck_assert_uint_eq(shipped_rank(&shipped, 1000)->barriers, 1001);
        path_remove(nodes, NULL);
    }
}
END_TEST

Suite *pack_suite(void)
{
    TCase *tests = tcase_create("pack");
    tcase_add_checked_fixture(tests, fake_node_setup, fake_node_teardown);
    tcase_add_test(tests, without_a_collector_all_tables_come_and_the_looks_are_marked_missing);
    tcase_add_loop_test(tests, cycles_become_nanoseconds, 0, 2);
    tcase_add_loop_test(tests, a_rank_that_only_the_end_of_the_job_moved_keeps_its_open_call, 0, 2);
    tcase_add_test(tests, a_thread_past_those_with_a_history_has_its_open_call);
    tcase_add_test(tests, a_running_rank_stays_and_packing_again_changes_nothing);
    tcase_add_test(tests, a_rank_has_ended_also_while_another_process_tests_that);
    tcase_add_test(tests, a_thousand_steps_make_one_file);
    tcase_add_test(tests, packers_that_race_and_are_killed_ship_each_rank_once);
    tcase_add_loop_test(tests, a_full_store_loses_nothing_and_leaves_no_torn_frame, 0, 2);
    tcase_add_test(tests, a_roll_back_spares_what_was_shipped_since);
    tcase_add_test(tests, a_missing_or_odd_store_is_named_and_the_data_waits);
    tcase_add_test(tests, a_folder_that_is_no_node_folder_is_left_alone);
    tcase_add_test(tests, files_that_are_no_ranks_are_named_as_lost);
    tcase_add_loop_test(tests, a_scribbled_rank_file_or_state_is_packed_or_named_and_harms_no_other,
                        0, 2);
    Suite *suite = suite_create("pack");
    suite_add_tcase(suite, tests);
    return suite;
}
