#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "sampler/mpi/requests.h"
#include "tests/unit/sampler/suites.h"

static void add(word handle, int32_t mark)
{
    request_note_reuse(handle);
    struct request *request = request_add(handle);
    request->wildcard_comm = NULL;
    request->tag = mark;
}

static int32_t mark_of(const struct request *request)
{
    return request != NULL ? request->tag : 0;
}

START_TEST(it_agrees_with_an_array_through_random_changes)
{
    enum {
        HANDLES = 20000
    };
    static int32_t marks[HANDLES];
    process.concurrent = request_table.may_be_stale = _i;
    unsigned seed = 7, wrong = 0;
    for (int32_t step = 1; step < 200000; step++) {
        size_t i = rand_r(&seed) % HANDLES;
        word handle = 0x550000000000 + 768 * i;
        struct request *request = request_find(handle, requests_now());
        wrong += mark_of(request) != marks[i];
        if (request != NULL)
            request_remove(request);
        else
            add(handle, step);
        marks[i] = request != NULL ? 0 : step;
    }
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(a_late_thread_finds_its_own_entry_after_the_handle_was_reused)
{
    process.concurrent = request_table.may_be_stale = true;
    add(5, 1);
    uint64_t first_began = requests_now();
    request_note_reuse(5); /* a send gets the handle */
    ck_assert_ptr_null(request_find(5, requests_now()));
    add(5, 2);
    ck_assert_int_eq(mark_of(request_find(5, requests_now())), 2);
    ck_assert_int_eq(mark_of(request_find(5, first_began)), 1);
}
END_TEST

/* Stands for MPI's pool: a handle is free again before its last user has finished with it. */
static int pool[2];

static void *use_shared_handles(void *argument)
{
    word wrong = 0;
    for (int32_t i = 0; i < 20000; i++) {
        word handle = 1 + i % 2;
        int32_t mark = (int32_t)(word)argument * 100000 + i;
        while (__atomic_exchange_n(&pool[handle - 1], 1, __ATOMIC_ACQUIRE) != 0)
            sched_yield();
        bool is_receive = i % 3 != 0;
        if (is_receive)
            add(handle, mark);
        else
            request_note_reuse(handle);
        uint64_t began = requests_now();
        STORE(pool[handle - 1], 0);
        struct request *request = request_find(handle, began);
        wrong += mark_of(request) != (is_receive ? mark : 0);
        if (request != NULL)
            request_remove(request);
    }
    return (void *)wrong;
}

START_TEST(threads_that_share_handles_never_take_each_others_entries)
{
    process.concurrent = request_table.may_be_stale = true;
    pthread_t threads[4];
    for (word i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, use_shared_handles, (void *)(i + 1));
    for (int i = 0; i < 4; i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        ck_assert_ptr_null(wrong);
    }
}
END_TEST

void add_requests_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_agrees_with_an_array_through_random_changes, 0, 2);
    tcase_add_test(tests, a_late_thread_finds_its_own_entry_after_the_handle_was_reused);
    tcase_add_test(tests, threads_that_share_handles_never_take_each_others_entries);
}
