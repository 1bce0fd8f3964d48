#include <check.h>
#include <string.h>

#include "aggregator/json.h"
#include "aggregator/live/describe.h"
#include "sampler/collector/glance.h"

Suite *live_suite(void);

/* One letter a rank: Moving, Waiting, Computing, Finalizing, or - for one that does not answer. */
static json_t *describe(const char *ranks, int copies)
{
    g_autoptr(GPtrArray) glances = g_ptr_array_new_with_free_func(glance_free);
    int size = (int)strlen(ranks);
    for (int i = size * copies - 1; i >= 0; i--) {
        char state = ranks[i % size];
        g_autofree char *line = g_strdup_printf(
            "(b'n1', 1, 42, %d, %d, b'/bin/\\033[2J\\n\\377app', %s, false, false, 1.0, 0.5, %d.0, "
            "b'%s', -1, b'', b'', 0)",
            i % size, size, state == 'F' ? "true" : "false", state == 'M' ? 0 : 5 + i % size,
            state == 'W' ? "MPI_Barrier" : "");
        if (state != '-')
            g_ptr_array_add(glances, glance_parse(line));
    }
    return live_describe(glances);
}

static const json_t *first_of(const json_t *object, const char *key)
{
    return json_array_get(json_object_get(object, key), 0);
}

START_TEST(a_job_is_stuck_only_if_every_rank_is_seen_to_wait)
{
    static const char *const cases[][2] = {
        {"WWW", "stuck"},
        {"WWF", "stuck"},
        {"WWM", "moving"},
        {"CCC", "computing"},
        {"FFF", "finalizing"},
        {"WWC", "waiting_for_some"},
        {"WW-", "waiting_for_unseen"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) document = describe(cases[i][0], 2);
        ck_assert_str_eq(json_get_text(first_of(document, "runs"), "verdict"), cases[i][1]);
    }
}
END_TEST

START_TEST(groups_give_their_least_time_and_names_stay_text)
{
    g_autoptr(json_t) document = describe("CWWCW", 2);
    const json_t *group = first_of(first_of(document, "runs"), "groups");
    ck_assert_str_eq(json_get_text(group, "rank_list"), "1-2,4");
    ck_assert_double_eq(json_get_number(group, "seconds"), 6);
    g_autofree char *text = live_as_text(document);
    ck_assert(g_str_has_prefix(text, "?[2J?") && g_utf8_validate(text, -1, NULL));
    ck_assert_ptr_null(glance_parse("a line of the site's task prolog"));
}
END_TEST

Suite *live_suite(void)
{
    TCase *tests = tcase_create("live");
    tcase_add_test(tests, a_job_is_stuck_only_if_every_rank_is_seen_to_wait);
    tcase_add_test(tests, groups_give_their_least_time_and_names_stay_text);
    Suite *suite = suite_create("live");
    suite_add_tcase(suite, tests);
    return suite;
}
