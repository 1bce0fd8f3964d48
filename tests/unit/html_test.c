/* The HTML part of the mail. The pages are tested in a browser: see tests/e2e/pages.bats. */
#include <check.h>
#include <string.h>

#include "aggregator/html/html.h"
#include "aggregator/json.h"

static const char report_text[] =
    "{'job':{'id':'42','name':'<script>a&b','state':'COMPLETED','missing_nodes':['n<7>']},'runs':["
    "{'number':1,'core_hours':1,'findings':["
    " {'title':'Cheap','text':'t','advice':'a','core_hours':0.5,'share':0.5},"
    " {'title':'Repeated','text':'t','advice':'a','core_hours':0.1,'share':0.1}]},"
    "{'number':2,'ranks':64,'nodes':1,'cores':64,'seconds':3600,'core_hours':64,'complete':true,"
    " 'core_hours_lost':30,"
    " 'rank_seconds':1000,'verdict':{'grade':'poor','text':'Half was lost.'},"
    " 'efficiency':{'parallel':0.5,'parallel_ci95':[0.25,0.75]},'trace':{},"
    " 'calls':[{'name':'MPI_Init','family':'startup','seconds':900},"
    "  {'name':'MPI_Recv','seconds':400,'seconds_ci95':[300,500]}],"
    " 'hotspots':[{'function':'f<int>','file':'/src/a.cpp','line':3,'self_share':0.9}],"
    " 'not_measured':[{'what':'Counters','because':'there is no PMU'}],'findings':["
    " {'title':'Repeated','text':'t','advice':'Use <b>.','core_hours':30,'share':0.47,"
    "  'moment':{'rank':3,'start':1.5}},"
    " {'title':'Cheapest','text':'t','advice':'a','core_hours':0.2,'share':0.01}]}]}";

static char *mail_for(const char *results)
{
    g_autofree char *text = g_strdelimit(g_strdup(report_text), "'", '"');
    g_autoptr(json_t) report = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(report);
    return html_report_mail(report, results);
}

START_TEST(the_mail_gives_verdict_cost_and_findings_in_order)
{
    static const char *const parts[] = {"Ran poorly",
                                        "Half was lost.",
                                        "25% to 75%",
                                        "Core-hours used",
                                        "64.0",
                                        "Core-hours lost",
                                        "14.0 to 46.0",
                                        "run 2, the costliest of 2",
                                        "30.0 core-hours",
                                        "1. Repeated",
                                        "In run 2, and in 1 more",
                                        "mpiprof view /store/42 --run 2 --finding 1",
                                        "2. Cheap<",
                                        "3. Cheapest",
                                        "MPI_Recv",
                                        "40% (30% to 50%)",
                                        "a.cpp:3",
                                        "/store/42/report.html",
                                        "Counters: not measured, because there is no PMU."};
    g_autofree char *mail = mail_for("/store/42");
    const char *rest = strstr(mail, "<body>");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        rest = strstr(rest, parts[i]);
        ck_assert_msg(rest != NULL, "'%s' is missing or out of order", parts[i]);
    }
    ck_assert_ptr_null(strstr(mail, "MPI_Init"));
}
END_TEST

START_TEST(the_mail_has_no_script_and_names_stay_text)
{
    static const char *const forbidden[] = {"<script", "<img",  "var(",   "a&b",
                                            "n<7>",    "<int>", "Use <b>"};
    g_autofree char *mail = mail_for("/store/<img> \xff");
    for (size_t i = 0; i < G_N_ELEMENTS(forbidden); i++)
        ck_assert_msg(strstr(mail, forbidden[i]) == NULL, "the mail holds '%s'", forbidden[i]);
    ck_assert(g_utf8_validate(mail, -1, NULL));
    ck_assert_ptr_nonnull(strstr(mail, "<h1>&lt;script&gt;a&amp;b (job 42)</h1>"));
    ck_assert_ptr_nonnull(strstr(mail, "mpiprof report &apos;/store/&lt;img&gt; "));
}
END_TEST

Suite *html_suite(void);
Suite *html_suite(void)
{
    Suite *suite = suite_create("html");
    TCase *tests = tcase_create("html");
    tcase_add_test(tests, the_mail_gives_verdict_cost_and_findings_in_order);
    tcase_add_test(tests, the_mail_has_no_script_and_names_stay_text);
    suite_add_tcase(suite, tests);
    return suite;
}
