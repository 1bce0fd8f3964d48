/* Reading the policy file. */
#include <stdio.h>

#include "policies/explain.h"
#include "tests/unit/policy_support.h"

#define V1 "version: 1\n"

static const char every_key[] =
    V1 "store: /shared/mpiprof\n"
       "scratch: /run/mpiprof\n"
       "admin_group: staff\n"
       "profiles: {deep: 'full,trace', deeper: 'deep,backtrace'}\n"
       "x-big: &big {min_nodes: 2, max_nodes: 9, min_tasks: 3, max_tasks: 99}\n"
       "rules:\n"
       "  - match: {<<: *big, partition: [a, b], account: c, qos: d, user: e, group: f}\n"
       "    use: deeper\n"
       "    fraction: 25%\n"
       "    locked: true\n"
       "  - {match: {name: 'x*', executable: 'y*'}, use: off}\n"
       "default: adaptive,seed=job\n"
       "adaptive: {factor: 2.5, min: 4, max: 99, tiers: [{up_to: 8, sample: 50%}]}\n"
       "always_sample: [0-1, last]\n"
       "limits: {max_sampled_ranks: 50, max_trace_per_rank: 1MiB, max_scratch_per_node: 1.5G,\n"
       "         max_hz: 200, max_backtrace_depth: 9}\n"
       "collector: {look_rate: 20, cores: [3, 0-1]}\n"
       "uncore: true\n"
       "log: {path: /var/log/%u.log, level: debug}\n"
       "aggregate: sweep\n"
       "mail: {when: findings, send: sweep, command: /bin/mta -v, from: a@b.org, to: '%u@b.org',\n"
       "       domains: b.org, min_runtime: 5min, max_attachment: 2M}\n"
       "retention: {reports: 1y, raw: 2w, max_store_size: 1T}\n";

/* Takes the policy over. */
static char *settings_of(struct policy *policy)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    explain_policy(policy, out);
    fclose(out);
    policy_destroy(policy);
    return text;
}

START_TEST(every_key_is_read)
{
    g_autofree char *settings = settings_of(policy_from_text(every_key));
    ck_assert_str_eq(
        strchr(settings, '\n') + 1,
        "store          /shared/mpiprof\n"
        "scratch        /run/mpiprof\n"
        "admin_group    staff\n"
        "profile        deep: full,trace\n"
        "profile        deeper: deep,backtrace\n"
        "rule 1         deeper (locked) for 25% of jobs, partition a or b, account c, qos d, user "
        "e,"
        " group f, min_nodes 2, max_nodes 9, min_tasks 3, max_tasks 99\n"
        "rule 2         off for 100% of jobs, name x*, executable y*\n"
        "default        adaptive,seed=job\n"
        "adaptive       50% of up to 8 ranks; else 2.5 x sqrt N, from 4 to 99 ranks\n"
        "always_sample  0-1+last\n"
        "limits         1MiB of trace a rank, 1536MiB of scratch a node, 200 Hz, stacks 9 deep,"
        " 50 sampled ranks\n"
        "collector      20 looks a second, on cores: 0-1,3\n"
        "uncore         allowed\n"
        "log            debug, to /var/log/%u.log\n"
        "aggregate      by the sweep\n"
        "mail           when there are findings, for runs of 5min or more, to %u@b.org,"
        " from a@b.org, only within b.org\n"
        "               attaching up to 2MiB, sent by the sweep with /bin/mta -v\n"
        "retention      reports 365d, raw data 14d, in a store of 1TiB\n");
}
END_TEST

static const char *const same[][2] = {
    {"\xef\xbb\xbf# a policy\r\nversion: 1 # one\r\n\r\nstore: /s/\r\n", V1 "store: /s"},
    {"---\nversion: '1'\nlimits: {max_sampled_ranks: \"4_096\"}\n...\n---\n",
     V1 "limits: {max_sampled_ranks: 4096}"},
    {"version: 1.0\nrules:\nmail: ~\nalways_sample: []", V1 "rules: []"},
    {V1 "rules: [{use: off}, {use: False}, {use: No}]",
     V1 "rules: [{use: 'off'}, {use: 'off'}, {use: 'off'}]"},
    {V1 "Aggregate: SWEEP\nmail: {when: Always}\nuncore: YES\nlog: {level: Error}",
     V1 "aggregate: sweep\nmail: always\nuncore: true\nlog: {level: 3}"},
    {V1 "mail: off", V1 "mail: {when: never}"},
    {V1 "rules:\n  match:\n    partition: a, b\n  use: [full, trace]\n  fraction: 0.25",
     V1 "rules: [{match: {partition: [a, b]}, use: 'full,trace', fraction: 25%}]"},
    {V1 "limits: {max_trace_per_rank: 256M, max_scratch_per_node: 0.5 gb}",
     V1 "limits: {max_trace_per_rank: 268435456, max_scratch_per_node: 512MiB}"},
    {V1 "retention: 90 days\ndefault: |\n  full\n", V1 "retention: {reports: 90d}\ndefault: full"},
    {V1 "rules:\n- &a {use: full, locked: yes}\n- &b {use: off}\n- {<<: [*b, *a], locked: no}",
     V1 "rules: [{use: full, locked: true}, {use: off}, {use: off}]"},
};

START_TEST(it_reads_what_people_type)
{
    g_autofree char *typed = settings_of(policy_from_text(same[_i][0]));
    g_autofree char *plain = settings_of(policy_from_text(same[_i][1]));
    ck_assert_str_eq(typed, plain);
}
END_TEST

static const char *const faults[][3] = {
    {"", "p.yaml:1: ", "version: 1"},
    {"store: /s", "p.yaml:1: version: ", "missing"},
    {"new: 1\nversion: 2", "p.yaml:2: version: ", "only version 1"},
    {V1 "stroe: /s", "p.yaml:2: stroe: ", "did you mean 'store'"},
    {V1 "limits:\n  max-hz: 1", "p.yaml:3: limits.max-hz: ", "did you mean 'max_hz'"},
    {V1 "limits:\nmax_hz: 1", "p.yaml:3: max_hz: ", "under 'limits'"},
    {V1 "rules:\n- use: full\n  qos: a", "p.yaml:4: rules[1].qos: ", "under 'match'"},
    {V1 "log:\n  zzz: 1", "p.yaml:3: log.zzz: ", "path, level"},
    {V1 "store: /a\n\nstore: /b", "p.yaml:4: store: ", "line 2"},
    {V1 "mail:\n\twhen: never", "p.yaml:3: ", "tab"},
    {V1 "mail:\n  when: never\n\tsend: node", "p.yaml:4: ", "tab"},
    {V1 "# caf\xe9\n", "p.yaml:2: ", "UTF-8"},
    {V1 "store: \"/a\\0b\"", "p.yaml:2: store: ", "NUL"},
    {V1 "---\nstore: /s", "p.yaml:3: ", "second document"},
    {V1 "store:\u00a0/s\nscratch: /r", "p.yaml:3: ", "no-break"},
    {V1 "admin_group: \u201cstaff\u201d", "p.yaml:2: admin_group: ", "curly"},
    {"```yaml\n" V1, "p.yaml:1: ", "backticks"},
    {V1 "store: results", "p.yaml:2: store: ", "absolute"},
    {V1 "store: [/a, /b]", "p.yaml:2: store: ", "not a list"},
    {V1 "default: ful", "p.yaml:2: default: ", "did you mean 'full'"},
    {V1 "default: full,dir=/x", "p.yaml:2: default: ", "store"},
    {V1 "profiles: {full: trace}", "p.yaml:2: profiles.full: ", "name"},
    {V1 "profiles: {deep: full,trace}", "p.yaml:2: profiles.trace: ", "quotes"},
    {V1 "profiles: {a: b, b: a}", "p.yaml:2: profiles.a: ", "itself"},
    {V1 "rules: [{use: full,hz=0}]", "p.yaml:2: rules[1].hz=0: ", "quotes"},
    {V1 "rules:\n- use: full\n- match: {qos: a}", "p.yaml:4: rules[2].use: ", "missing"},
    {V1 "rules:\n- use: full\n  match:\n    user:", "p.yaml:5: rules[1].match.user: ", "no value"},
    {V1 "rules: [{use: full, match: {user: []}}]", "p.yaml:2: rules[1].match.user: ", "empty"},
    {V1 "rules:\n- match:\n    name: *test", "p.yaml:4: ", "in quotes"},
    {V1 "rules: [{use: full, match: {min_nodes: 3, max_nodes: 2}}]", "p.yaml:2: ", "no job"},
    {V1 "rules: [{use: full, fraction: 25}]", "p.yaml:2: rules[1].fraction: ", "25%"},
    {V1 "rules: [{use: full, locked: maybe}]", "p.yaml:2: rules[1].locked: ", "true or false"},
    {V1 "adaptive: {tiers: [{sample: 1}, {sample: 2}]}", "p.yaml:2: adaptive.tiers: ", "rise"},
    {V1 "limits: {max_trace_per_rank: 256}", "p.yaml:2: limits.max_trace_per_rank: ", "unit"},
    {V1 "limits: {max_scratch_per_node: 8192}", "p.yaml:2: limits.max_scratch_per_node: ", "unit"},
    {V1 "retention: {max_store_size: 2000000}", "p.yaml:2: retention.max_store_size: ", "unit"},
    {V1 "retention: {max_store_size: 0}", "p.yaml:2: retention.max_store_size: ", "less than"},
    {V1 "retention: 90", "p.yaml:2: retention: ", "needs a unit"},
    {V1 "retention: 6M", "p.yaml:2: retention: ", "months"},
    {V1 "aggregate: both", "p.yaml:2: aggregate: ", "node or sweep"},
    {V1 "mail: {command: /bin/a | b}", "p.yaml:2: mail.command: ", "no shell"},
    {V1 "mail:\n  to: %u@b.org", "p.yaml:3: ", "in quotes"},
    {V1 "log: /var/%x", "p.yaml:2: log: ", "%u"},
    {V1 "limits: &a {<<: *a}", "p.yaml:2: limits: ", "nested"},
};

static void assert_refused(const char *text, const char *start, const char *part)
{
    struct error error = {""};
    ck_assert_ptr_null(policy_parse("p.yaml", text, strlen(text), &error));
    ck_assert_msg(g_str_has_prefix(error.text, start), "'%s' starts otherwise", error.text);
    assert_contains(error.text, part);
}

START_TEST(a_fault_gets_file_line_key_and_mend)
{
    assert_refused(faults[_i][0], faults[_i][1], faults[_i][2]);
}
END_TEST

static void assert_too_much(const char *start, const char *format, int times, const char *end,
                            const char *part)
{
    g_autoptr(GString) text = g_string_new(start);
    for (int i = 1; i <= times; i++)
        g_string_append_printf(text, format, i, i - 1);
    assert_refused(g_string_append(text, end)->str, "p.yaml:", part);
}

START_TEST(limits_on_the_file_hold)
{
    assert_too_much(V1, "# a comment\n", 100000, "", "larger than 1 MiB");
    assert_too_much(V1 "x-a: ", "[", 500000, "", "nested more than 16");
    assert_too_much(V1 "x-a:\n", "- &a%1$d 1\n", 50000, "", "more than 256 anchors");
    assert_too_much(V1 "x-a: [", "1,", 200000, "]", "more than 100000 values");
    assert_too_much(V1 "rules:\n", "- use: full\n", 1001, "", "more than 1000 rules");
    assert_too_much(V1 "profiles:\n", "  p%1$d: full\n", 257, "", "more than 256 keys");
    assert_too_much(V1 "rules:\n", "- {use: off, match: {executable: program%1$d}}\n", 200, "",
                    "patterns");
    assert_too_much(V1 "x-0: &a0 {}\n",
                    "x-%1$d: &a%1$d {<<: [*a%2$d, *a%2$d, *a%2$d, *a%2$d, *a%2$d, *a%2$d]}\n", 15,
                    "limits: *a15", "aliases expand");
}
END_TEST

START_TEST(files_that_cannot_be_read_say_why)
{
    struct error error;
    ck_assert_ptr_null(policy_load("/nonexistent/policy.yaml", &error));
    assert_contains(error.text, "/nonexistent/policy.yaml: No such file");
    ck_assert_ptr_null(policy_load("/", &error));
    assert_contains(error.text, "Is a directory");
    ck_assert_ptr_null(policy_load("/dev/zero", &error));
    assert_contains(error.text, "larger than 1 MiB");
}
END_TEST

START_TEST(mutated_policies_are_refused_or_usable)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    const struct job_facts job = {.user = "e", .groups = (const char *[]){"f", NULL}, .name = "x"};
    int accepted = 0;
    for (int round = 0; round < 6000; round++) {
        g_autoptr(GString) text =
            mutated(round % 2 ? every_key : same[round / 2 % G_N_ELEMENTS(same)][0], random);
        struct error error;
        struct decision decision;
        struct policy *policy = policy_parse("p.yaml", text->str, text->len, &error);
        if (policy == NULL) {
            ck_assert(g_str_has_prefix(error.text, "p.yaml:"));
            continue;
        }
        accepted++;
        ck_assert_int_eq(policy_decide(policy, &job, "trace", &decision, NULL), 0);
        g_free(plan_as_text(&decision.spec.plan));
        g_free(settings_of(policy));
    }
    ck_assert(accepted > 100 && accepted < 5000);
}
END_TEST

Suite *policy_suite(void);
Suite *policy_suite(void)
{
    Suite *suite = suite_create("policy");
    TCase *tests = tcase_create("policy");
    tcase_add_test(tests, every_key_is_read);
    tcase_add_loop_test(tests, it_reads_what_people_type, 0, G_N_ELEMENTS(same));
    tcase_add_loop_test(tests, a_fault_gets_file_line_key_and_mend, 0, G_N_ELEMENTS(faults));
    tcase_add_test(tests, limits_on_the_file_hold);
    tcase_add_test(tests, files_that_cannot_be_read_say_why);
    tcase_add_test(tests, mutated_policies_are_refused_or_usable);
    suite_add_tcase(suite, tests);
    return suite;
}
