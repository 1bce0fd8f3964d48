#include "aggregator/hotspots/folded.h"

#include "aggregator/json.h"
#include "aggregator/render/format.h"

/* The columns of a node of cpu_profile.tree. */
enum {
    DEPTH,
    NAME,
    SELF_SHARE,
    TOTAL_SHARE
};

static double column(const json_t *nodes, size_t index, int which)
{
    return json_number_value(json_array_get(json_array_get(nodes, index), which));
}

static void write_stack(FILE *out, const char *stack, const char *last, double microseconds)
{
    if (microseconds >= 0.5)
        fprintf(out, "%s%s %.0f\n", stack, last, microseconds);
}

/* The part of a node's total that lies in callees too small for the tree. */
static double share_left_out(const json_t *nodes, size_t index)
{
    double depth = column(nodes, index, DEPTH), total = column(nodes, index, TOTAL_SHARE);
    double left = total - column(nodes, index, SELF_SHARE);
    for (size_t i = index + 1; i < json_array_size(nodes) && column(nodes, i, DEPTH) > depth; i++)
        if (column(nodes, i, DEPTH) == depth + 1)
            left -= column(nodes, i, TOTAL_SHARE);
    /* Shares are stored rounded. */
    return left > total * 1e-5 ? left : 0;
}

static void write_tree(const json_t *profile, FILE *out)
{
    const json_t *tree = json_object_get(profile, "tree");
    const json_t *names = json_object_get(tree, "names"), *nodes = json_object_get(tree, "nodes");
    double microseconds = 1e6 * json_get_number(profile, "seconds");
    g_autoptr(GString) stack = g_string_new(NULL);
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(gsize));
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        g_array_set_size(ends, (guint)CLAMP(column(nodes, i, DEPTH), 0, ends->len));
        g_string_truncate(stack, ends->len > 0 ? g_array_index(ends, gsize, ends->len - 1) : 0);
        if (ends->len > 0)
            g_string_append_c(stack, ';');
        gsize start = stack->len;
        json_int_t name = json_integer_value(json_array_get(json_array_get(nodes, i), NAME));
        text_append(stack, json_string_value(json_array_get(names, name)));
        g_strdelimit(stack->str + start, ";", ':');
        g_array_append_val(ends, stack->len);
        write_stack(out, stack->str, "", column(nodes, i, SELF_SHARE) * microseconds);
        write_stack(out, stack->str, ";[smaller calls]", share_left_out(nodes, i) * microseconds);
    }
}

static const char *why_none(const json_t *run)
{
    const json_t *gaps = json_object_get(run, "not_measured");
    for (size_t i = 0; i < json_array_size(gaps); i++)
        if (g_strcmp0(json_get_text(json_array_get(gaps, i), "what"), "Hotspots") == 0)
            return json_get_text(json_array_get(gaps, i), "because");
    return "its report has no CPU samples";
}

int hotspots_write_folded(const json_t *report, FILE *out, struct error *error)
{
    const json_t *runs = json_object_get(report, "runs");
    bool written = false;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *profile = json_object_get(json_array_get(runs, i), "cpu_profile");
        if (json_get_number(profile, "seconds") > 0) {
            write_tree(profile, out);
            written = true;
        }
    }
    if (!written)
        return error_set(error, "the job has no hotspots, because %s",
                         why_none(json_array_get(runs, 0)));
    return 0;
}
