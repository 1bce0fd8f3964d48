/* The long arrays. Their rows are written as text, since there may be millions. */
#include <stdlib.h>

#include "aggregator/document/document.h"
#include "aggregator/json.h"
#include "aggregator/process.h"
#include "aggregator/statistics/estimate.h"
#include "aggregator/statistics/rank_time.h"
#include "aggregator/symbols.h"
#include "aggregator/timings.h"

#define MAX_SITES_OF_RANK 20

static void write_pair(void *writer, struct pair_traffic pair)
{
    GString *out = report_writer_row(writer);
    append_integer(append_string(out, "{\"from\":"), pair.from);
    append_integer(append_string(out, ",\"to\":"), pair.to);
    append_integer(append_string(out, ",\"messages\":"), (int64_t)pair.messages);
    append_integer(append_string(out, ",\"bytes\":"), (int64_t)pair.bytes);
    append_string(out, "}");
}

/* `place` may be NULL. */
static void append_source_line(GString *out, const struct place *place, const char *unknown)
{
    json_append_text(append_string(out, ",\"function\":"),
                     place != NULL ? place->frames->function : unknown);
    json_append_text(append_string(out, ",\"file\":"), place != NULL ? place->frames->file : NULL);
    json_append_number(append_string(out, ",\"line\":"), place != NULL && place->frames->line != 0
                                                             ? (double)place->frames->line
                                                             : NAN);
}

static void append_open_call(GString *out, const struct open_call *call)
{
    if (call->name == NULL) {
        append_string(out, "null");
        return;
    }
    json_append_text(append_string(out, "{\"name\":"), call->name);
    json_append_number(append_string(out, ",\"peer\":"),
                       call->peer >= 0 ? (double)call->peer : NAN);
    append_string(out, call->peer == PEER_ANY ? ",\"any_source\":true" : ",\"any_source\":false");
    append_string(out, call->polling ? ",\"polling\":true" : ",\"polling\":false");
    json_append_number(append_string(out, ",\"seconds\":"), call->seconds);
    append_source_line(out, call->place, NULL);
    append_string(out, "}");
}

static void append_mpi_seconds(GString *out, const struct rank *rank)
{
    json_append_number(append_string(out, ",\"mpi_seconds\":"), rank->mpi_seconds);
    if (rank->mpi_variance <= 0)
        return;
    struct estimate mpi = rank_mpi_seconds(rank, Z95);
    json_append_number(append_string(out, ",\"mpi_seconds_ci95\":["), mpi.low);
    json_append_number(append_string(out, ","), mpi.high);
    append_string(out, "]");
}

/* `count_keys` holds `,"MPI_Send":` for each call. */
static void append_counts(GString *out, const struct rank *rank, const GPtrArray *count_keys)
{
    append_string(out, ",\"counts\":{");
    for (guint i = 0; i < rank->call_count; i++) {
        const GString *key = count_keys->pdata[rank->calls[i].call];
        append_bytes(out, key->str + (i == 0), key->len - (i == 0));
        append_integer(out, (int64_t)rank->calls[i].count);
    }
    append_string(out, "}");
}

static void append_rank(GString *out, const struct rank *rank,
                        const struct active_section *sections, const GPtrArray *count_keys)
{
    append_integer(append_string(out, "{\"rank\":"), rank->rank);
    json_append_text(append_string(out, ",\"host\":"), rank->node->host);
    json_append_text(append_string(out, ",\"executable\":"), rank->executable->name);
    append_string(out, rank_is_sampled(rank) ? ",\"sampled\":true" : ",\"sampled\":false");
    append_string(out, rank->finished ? ",\"finished\":true" : ",\"finished\":false");
    json_append_number(append_string(out, ",\"seconds\":"), rank->seconds);
    append_mpi_seconds(out, rank);
    append_integer(append_string(out, ",\"looks\":"), rank->looks.count);
    append_open_call(append_string(out, ",\"open_call\":"), &rank->open_call);
    for (const struct active_section *active = sections; active->section != NULL; active++) {
        if (active->section->append_to_rank != NULL)
            active->section->append_to_rank(active->state, rank, out);
    }
    append_counts(out, rank, count_keys);
    append_string(out, "}");
}

static int compare_site_keys(const void *left, const void *right)
{
    const struct site_timing *a = left, *b = right;
    if (a->call != b->call)
        return COMPARE(bundle_call_index(a->call), bundle_call_index(b->call));
    return COMPARE((uintptr_t)a->place, (uintptr_t)b->place);
}

static int compare_site_seconds(const void *left, const void *right)
{
    const struct site_timing *a = left, *b = right;
    int order = COMPARE(b->figures.of[FIGURE_SECONDS], a->figures.of[FIGURE_SECONDS]);
    if (order == 0 && a->place != NULL && b->place != NULL)
        order = COMPARE(a->place->offset, b->place->offset);
    return order;
}

/* Adds up the records of each call, or of each site. The costliest comes first. */
static GArray *fold_sites(const GArray *records, bool by_place)
{
    GArray *folded = g_array_new(FALSE, FALSE, sizeof(struct site_timing));
    g_array_append_vals(folded, records->data, records->len);
    struct site_timing *sites = (struct site_timing *)folded->data;
    for (guint i = 0; !by_place && i < folded->len; i++)
        sites[i].place = NULL;
    g_array_sort(folded, compare_site_keys);
    guint kept = 0;
    for (guint i = 0; i < folded->len; i++) {
        if (kept > 0 && compare_site_keys(&sites[kept - 1], &sites[i]) == 0)
            figures_add(&sites[kept - 1].figures, &sites[i].figures);
        else
            sites[kept++] = sites[i];
    }
    g_array_sort(g_array_set_size(folded, kept), compare_site_seconds);
    return folded;
}

/* Returns how many there are: of sites, not all are listed. */
static guint append_sites(GString *out, const struct timings *timings, bool by_place)
{
    g_autoptr(GArray) sites = fold_sites(timings->sites, by_place);
    for (guint i = 0; i < (by_place ? MIN(sites->len, MAX_SITES_OF_RANK) : sites->len); i++) {
        const struct site_timing *site = &g_array_index(sites, struct site_timing, i);
        const double *figures = site->figures.of;
        append_string(out, i > 0 ? "," : "");
        json_append_text(append_string(out, by_place ? "{\"call\":" : "{\"name\":"),
                         site->call->name);
        if (by_place)
            append_source_line(out, site->place, OTHER_ROW);
        json_append_number(append_string(out, ",\"count\":"), figures[FIGURE_COUNT]);
        json_append_number(append_string(out, ",\"seconds\":"), figures[FIGURE_SECONDS]);
        json_append_number(append_string(out, ",\"bytes_sent\":"), figures[FIGURE_SENT]);
        json_append_number(append_string(out, ",\"bytes_received\":"), figures[FIGURE_RECEIVED]);
        append_string(out, "}");
    }
    return sites->len;
}

static void append_detail(GString *out, const struct rank *rank,
                          const struct active_section *sections)
{
    append_integer(append_string(out, "{\"rank\":"), rank->rank);
    append_string(out, ",\"calls\":[");
    if (rank->timings != NULL)
        append_sites(out, rank->timings, false);
    append_string(out, "],\"sites\":[");
    guint sites = rank->timings != NULL ? append_sites(out, rank->timings, true) : 0;
    append_integer(append_string(out, "],\"site_count\":"), sites);

    g_autoptr(json_t) more = json_object();
    for (const struct active_section *active = sections; active->section != NULL; active++) {
        if (active->section->describe_rank != NULL)
            active->section->describe_rank(active->state, rank, more);
    }
    /* Its members go on from ours, and its closing brace is the row's. */
    size_t brace = out->len;
    json_append_value(out, more);
    if (json_object_size(more) > 0)
        out->str[brace] = ',';
    else
        g_string_erase(out, (gssize)brace, 1);
}

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

static GPtrArray *make_count_keys(const struct job *job)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func(free_string);
    for (guint i = 0; i < job->call_limit; i++) {
        GString *key = g_string_new(",");
        json_append_text(key, job->calls[i] != NULL ? job->calls[i]->name : NULL);
        g_ptr_array_add(keys, append_string(key, ":"));
    }
    return keys;
}

void write_long_arrays(const struct run *run, const struct active_section *sections,
                       struct report_writer *writer)
{
    report_writer_array(writer, "pairs");
    for_each_pair(run, write_pair, writer);

    report_writer_array(writer, "per_rank");
    g_autoptr(GPtrArray) count_keys = make_count_keys(run->job);
    for (guint i = 0; i < run->ranks->len; i++)
        append_rank(report_writer_row(writer), run->ranks->pdata[i], sections, count_keys);

    report_writer_array(writer, "rank_details");
    for (guint i = 0; i < run->ranks->len; i++) {
        if (rank_is_sampled(run->ranks->pdata[i]))
            append_detail(report_writer_row(writer), run->ranks->pdata[i], sections);
    }
}
