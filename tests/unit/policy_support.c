#include "tests/unit/policy_support.h"

struct plan plan_from_spec(const char *text)
{
    struct spec spec;
    struct error error = {""};
    spec_init(&spec, NULL);
    ck_assert_msg(spec_parse(text, NULL, &spec, &error) == 0, "%s: %s", text, error.text);
    return spec.plan;
}

struct policy *policy_from_text(const char *text)
{
    struct error error = {""};
    struct policy *policy = policy_parse("p.yaml", text, strlen(text), &error);
    ck_assert_msg(policy != NULL, "%s", error.text);
    return policy;
}

char *plan_as_text(const struct plan *plan)
{
    char text[PLAN_TEXT_MAX], again[PLAN_TEXT_MAX];
    struct plan read;
    struct error error = {""};
    if (plan_format(plan, text, sizeof text) != 0 || plan_parse(text, &read, &error) != 0 ||
        plan_format(&read, again, sizeof again) != 0 || strcmp(text, again) != 0)
        ck_abort_msg("the plan does not read back: %.500s: %s", text, error.text);
    return g_strdup(text);
}

GString *mutated(const char *text, GRand *random)
{
    static const char special[] = ",=+-:%/.0199\n\t *&<[]{}\"'#|~\xff";
    GString *out = g_string_new(text);
    for (int edits = g_rand_int_range(random, 1, 4); edits > 0 && out->len > 0; edits--) {
        int at = g_rand_int_range(random, 0, (int)out->len);
        int length = g_rand_int_range(random, 1, 24);
        g_autofree char *piece = g_strndup(out->str + at, length);
        int edit = g_rand_int_range(random, 0, 4);
        if (edit == 0)
            g_string_erase(out, at, MIN(length, (int)out->len - at));
        else if (edit == 1)
            g_string_insert(out, g_rand_int_range(random, 0, (int)out->len), piece);
        else if (edit == 2)
            g_string_insert_c(out, at, special[g_rand_int_range(random, 0, sizeof special - 1)]);
        else
            out->str[at] = (char)g_rand_int_range(random, 0, 256);
    }
    return out;
}
