#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/environment.h"
#include "sampler/preload/arena.h"
#include "tests/unit/sampler/suites.h"

static char folder[] = "/dev/shm/mpiprof-test.XXXXXX";

static int open_rank_file(void (*then)(int folder_fd, const char *name))
{
    DIR *listing = opendir(folder);
    int fd = -1;
    for (struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, RANK_FILE_PREFIX, strlen(RANK_FILE_PREFIX)) != 0)
            continue;
        fd = openat(dirfd(listing), entry->d_name, O_RDONLY);
        if (then != NULL)
            then(dirfd(listing), entry->d_name);
    }
    if (listing != NULL)
        closedir(listing);
    return fd;
}

static void remove_file(int folder_fd, const char *name)
{
    unlinkat(folder_fd, name, 0);
}

static void remove_folder(void)
{
    open_rank_file(remove_file);
    rmdir(folder);
}

void make_test_arena(size_t max_bytes)
{
    struct error error = {""};
    ck_assert_ptr_nonnull(mkdtemp(folder));
    atexit(remove_folder);
    ck_assert_msg(arena_create(folder, max_bytes, &error) == 0 && arena_publish(&error) == 0, "%s",
                  error.text);
}

START_TEST(rows_fill_the_file_to_its_limit_and_can_be_walked)
{
    make_test_arena(256 << 10);
    unsigned seed = 1, made = 0, walked = 0;
    for (char *row; (row = row_create(8 + rand_r(&seed) % 900)) != NULL; made++)
        row_publish(row, ROW_SITE);
    ck_assert(arena->flags & RANK_SCRATCH_FULL);
    ck_assert_uint_lt(arena_room(), 1000);
    for (row_ref at = arena->first_row; at < arena->used; walked++)
        at += ((const struct row_head *)row_at(at))->size;
    ck_assert_uint_eq(walked, made);
    struct stat status;
    ck_assert_int_eq(fstat(open_rank_file(NULL), &status), 0);
    ck_assert_int_ge(status.st_size, arena->used);
}
END_TEST

START_TEST(a_file_that_cannot_grow_refuses_rows)
{
    make_test_arena(1 << 20);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 << 10, 64 << 10}), 0);
    ck_assert_ptr_null(row_create(100 << 10));
    ck_assert_ptr_nonnull(row_create(40 << 10));
    open_rank_file(remove_file);
    ck_assert_ptr_null(row_create(30 << 10));
    ck_assert_ptr_nonnull(row_create(64));
}
END_TEST

START_TEST(the_mapping_alone_holds_the_lock)
{
    make_test_arena(1 << 20);
    int fd = open_rank_file(NULL);
    ck_assert_int_ne(flock(fd, LOCK_EX | LOCK_NB), 0);
    arena_abandon();
    ck_assert_int_eq(flock(fd, LOCK_EX | LOCK_NB), 0);
}
END_TEST

void add_arena_tests(TCase *tests)
{
    tcase_add_test(tests, rows_fill_the_file_to_its_limit_and_can_be_walked);
    tcase_add_test(tests, a_file_that_cannot_grow_refuses_rows);
    tcase_add_test(tests, the_mapping_alone_holds_the_lock);
}
