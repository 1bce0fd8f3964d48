#include "sampler/mpi/abi.h"
#include "sampler/mpi/decoders.h"
#include "sampler/mpi/error_handlers.h"
#include "sampler/preload/arena.h"
#include "sampler/preload/process.h"
#include "tests/unit/sampler/suites.h"

static word stand_in_for(word function)
{
    return error_handler_stand_in(CALL_Comm_create_errhandler, NULL, function);
}

static void be_plain_under_mpich_5(void)
{
    make_test_arena(1 << 20);
    abi = (struct abi){.kind = ABI_MPICH, .hides_handled_errors = true};
    process.sampled = process.is_plain = true;
}

/* Another thread may have tested the target, and be about to call it. */
START_TEST(the_first_handler_leaves_no_route_without_a_target)
{
    be_plain_under_mpich_5();
    struct route *route = &routes[CALL_Send][VIA_MPI];
    mpi_function plain = route->target = decoder_for(CALL_Send);
    stand_in_for(0x1000);
    ck_assert(route->target == decoder_for(CALL_Send) && route->target != plain);
}
END_TEST

START_TEST(each_function_takes_one_stand_in_until_none_is_left)
{
    be_plain_under_mpich_5();
    for (word function = 1; function <= 32; function++) {
        word stand_in = stand_in_for(function);
        ck_assert_uint_ne(stand_in, function);
        ck_assert_uint_eq(stand_in_for(function), stand_in);
        ck_assert_uint_eq(stand_in_for(stand_in), stand_in);
    }
    ck_assert(!(arena->flags & RANK_BYTES_MISSING));
    ck_assert_uint_eq(stand_in_for(33), 33);
    ck_assert(arena->flags & RANK_BYTES_MISSING);
}
END_TEST

void add_error_handlers_tests(TCase *tests)
{
    tcase_add_test(tests, the_first_handler_leaves_no_route_without_a_target);
    tcase_add_test(tests, each_function_takes_one_stand_in_until_none_is_left);
}
