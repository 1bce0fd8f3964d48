#include "aggregator/findings/finding.h"

#include <math.h>

#include "aggregator/json.h"
#include "aggregator/render/format.h"

#define RANK_LIST_WIDTH 32
#define CRITICAL_SHARE 0.8

double longest_compute_seconds(const GPtrArray *ranks)
{
    double longest = 0;
    for (guint i = 0; i < ranks->len; i++) {
        const struct rank *rank = ranks->pdata[i];
        if (rank_has_load(rank))
            longest = fmax(longest, rank->compute_seconds);
    }
    return longest;
}

bool executable_holds_up_run(const struct facts *facts, const struct executable *executable)
{
    return longest_compute_seconds(executable->ranks) >=
           CRITICAL_SHARE * facts->longest_compute_seconds;
}

bool rank_was_asleep(const struct facts *facts, const struct rank *rank)
{
    return facts->cpu_seconds != NULL &&
           facts->cpu_seconds[rank->index] < ASLEEP_SHARE * rank->idle_seconds;
}

struct finding *finding_create(const char *title_format, ...)
{
    struct finding *finding = g_new0(struct finding, 1);
    va_list arguments;
    va_start(arguments, title_format);
    finding->title = g_strdup_vprintf(title_format, arguments);
    va_end(arguments);
    finding->ranks = ranks_create();
    finding->core_seconds = finding->share = NAN;
    finding->evidence = json_object();
    return finding;
}

void finding_destroy(struct finding *finding)
{
    if (finding == NULL)
        return;
    g_free(finding->title);
    g_free(finding->text);
    g_free(finding->advice);
    g_array_unref(finding->ranks);
    json_decref(finding->evidence);
    json_decref(finding->moment);
    g_free(finding);
}

static void add_sentence(char **text, const char *format, va_list arguments)
{
    g_autofree char *before = *text;
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    *text = before != NULL ? g_strjoin(" ", before, sentence, NULL) : g_steal_pointer(&sentence);
}

void finding_say(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_sentence(&finding->text, format, arguments);
    va_end(arguments);
}

void finding_advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_sentence(&finding->advice, format, arguments);
    va_end(arguments);
}

void finding_add_evidence(struct finding *finding, const char *key, double value)
{
    json_object_set_new(finding->evidence, key,
                        value == rint(value) ? json_count(value) : json_figure(value));
}

void finding_set_share(struct finding *finding, const struct facts *facts, double share)
{
    finding->share = fmin(share, 1);
    finding->core_seconds = finding->share * facts->cores * facts->run->seconds;
}

void finding_set_ranks(struct finding *finding, GArray *ranks)
{
    g_array_ref(ranks);
    g_array_unref(finding->ranks);
    ranks_sort(ranks);
    finding->ranks = ranks;
    finding->rank_count = ranks->len;
}

void finding_set_ranks_from_json(struct finding *finding, const json_t *list)
{
    g_autoptr(GArray) ranks = ranks_from_json(list);
    finding_set_ranks(finding, ranks);
}

void finding_set_place(struct finding *finding, const json_t *row)
{
    if (row == NULL)
        return;
    finding->call = json_get_text(row, "call");
    finding->function = json_get_text(row, "function");
    finding->file = json_get_text(row, "file");
    finding->line = json_integer_value(json_object_get(row, "line"));
}

static json_t *describe_place(const struct finding *finding)
{
    return json_pack("{so so so so}", "call", json_text(finding->call), "function",
                     json_text(finding->function), "file", json_text(finding->file), "line",
                     json_count(finding->line > 0 ? (double)finding->line : NAN));
}

void finding_say_place(struct finding *finding)
{
    g_autoptr(json_t) place = describe_place(finding);
    g_autofree char *words = finding->function != NULL ? format_place(place) : NULL;
    if (finding->call != NULL)
        finding_say(finding, "The costliest is %s%s%s.", finding->call, words != NULL ? " in " : "",
                    words != NULL ? words : "");
}

void finding_say_if_cut_short(struct finding *finding, const struct rank *rank)
{
    if (rank->finished || rank->open_call.name != NULL || !(rank->idle_seconds > rank->seconds / 2))
        return;
    finding_say(finding, "The run was killed while rank %d was in one step, after %s of it.",
                rank->rank, format_seconds(rank->idle_seconds).text);
    finding_advise(finding, "If that step should be brief, look for an endless loop in it.");
}

json_t *finding_describe(const struct finding *finding, const char *kind)
{
    json_t *json = json_pack(
        "{ss so so so so so so so sO sO?}", "kind", kind, "title", json_text(finding->title),
        "text", json_text(finding->text), "advice", json_text(finding->advice), "ranks",
        ranks_as_json(finding->ranks), "rank_count", json_count(finding->rank_count), "core_hours",
        json_figure(finding->core_seconds / 3600), "share", json_figure(finding->share), "evidence",
        finding->evidence, "moment", finding->moment);
    g_autoptr(json_t) place = describe_place(finding);
    json_object_update(json, place);
    return json;
}

struct rank_words ranks_in_words(const GArray *ranks, double count, bool capital)
{
    struct rank_words words;
    g_autofree char *list = ranks_in_ranges(ranks, ',');
    bool whole = count <= ranks->len && strlen(list) <= RANK_LIST_WIDTH;
    char *cut = g_strrstr_len(list, RANK_LIST_WIDTH, ",");
    if (!whole && cut != NULL)
        *cut = '\0';
    if (whole)
        g_snprintf(words.text, sizeof words.text, "%cank%s %s", capital ? 'R' : 'r',
                   count == 1 ? "" : "s", list);
    else
        g_snprintf(words.text, sizeof words.text, "%s ranks (%s,...)", format_count(count).text,
                   list);
    return words;
}
