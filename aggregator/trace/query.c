#include "aggregator/trace/query.h"

#include <sqlite3.h>
#include <unistd.h>

#include "aggregator/json.h"
#include "aggregator/output.h"
#include "aggregator/render/format.h"
#include "aggregator/render/text_table.h"
#include "aggregator/trace/database.h"
#include "aggregator/trace/page_checks.h"
#include "aggregator/trace/wording.h"
#include "common/log.h"

#define MOST_COLUMNS 16
#define DAMAGED "it is cut or altered; `mpiprof timeline` makes it anew"

static const char usual_columns[] =
    "id, rank, thread, kind, call, start_ns, end_ns, duration_ns, peer_text AS peer,"
    " tag_text AS tag, count, datatype, type_size, bytes, comm, frames AS stack";
static const char brief_frame[] = "CASE WHEN depth < 3 THEN function WHEN depth = 3 THEN '...' END";
static const char whole_frame[] = "function || coalesce(' (' || file || ':' || line || ')', '')";

struct search {
    sqlite3 *sqlite;
    struct page_checks checks;
    const struct query *query;
    GString *rows; /* a statement that gives the ids of the page */
    int64_t total; /* of the events that fit; -1 if counting them would take a scan */
    bool failed;
    struct error *error;
};

static void fail(struct search *search)
{
    bool is_damaged = sqlite3_errcode(search->sqlite) == SQLITE_CORRUPT;
    if (!search->failed)
        error_set(search->error, "%s", is_damaged ? DAMAGED : sqlite3_errmsg(search->sqlite));
    search->failed = true;
}

static sqlite3_stmt *prepare(struct search *search, const char *text)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(search->sqlite, text, -1, &statement, NULL) != SQLITE_OK)
        fail(search);
    return statement;
}

static bool next_row(struct search *search, sqlite3_stmt *statement)
{
    int code = statement != NULL ? sqlite3_step(statement) : SQLITE_DONE;
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        fail(search);
    return code == SQLITE_ROW;
}

/* The one value that `text` selects, given ?1 and ?2; 0 if there is none. */
static int64_t look_up(struct search *search, const char *text, int64_t first, int64_t second)
{
    sqlite3_stmt *statement = prepare(search, text);
    if (sqlite3_bind_parameter_count(statement) > 0)
        sqlite3_bind_int64(statement, 1, first);
    if (sqlite3_bind_parameter_count(statement) > 1)
        sqlite3_bind_int64(statement, 2, second);
    int64_t value = next_row(search, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return value;
}

/* How many events of that rank have an id below `id`. Ids and positions rise together. */
static int64_t count_before(struct search *search, int32_t rank, int64_t id)
{
    int64_t low = 0, high = look_up(search, "SELECT events FROM ranks WHERE rank = ?1", rank, 0);
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (look_up(search, "SELECT id FROM event_rows WHERE rank = ?1 AND position = ?2", rank,
                    middle) < id)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void append_call_condition(struct search *search)
{
    if (search->query->calls == NULL)
        return;
    g_string_append(search->rows, " AND call IN (-1");
    sqlite3_stmt *calls = prepare(search, "SELECT id, coalesce(name, '') FROM calls");
    while (next_row(search, calls)) {
        if (call_name_fits(search->query->calls, (const char *)sqlite3_column_text(calls, 1)))
            g_string_append_printf(search->rows, ",%d", sqlite3_column_int(calls, 0));
    }
    sqlite3_finalize(calls);
    g_string_append_c(search->rows, ')');
}

/* Narrows the rows to `column` from first to last. If those are all that fit, and none between is
 * absent, the page is reached by arithmetic. */
static void append_page(struct search *search, const char *column, int64_t first, int64_t last,
                        bool dense)
{
    const struct query *query = search->query;
    int64_t skipped = (query->page - 1) * query->page_size;
    append_call_condition(search);
    if (dense && query->calls == NULL) {
        search->total = MAX(last - first + 1, 0);
        first += skipped;
        skipped = 0;
    }
    g_string_append_printf(
        search->rows, " AND %s BETWEEN %lld AND %lld ORDER BY %s LIMIT %lld OFFSET %lld", column,
        (long long)first, (long long)last, column, (long long)query->page_size, (long long)skipped);
}

static void choose_rows(struct search *search)
{
    const struct trace_selection *selection = &search->query->selection;
    int64_t first = look_up(search,
                            "SELECT id FROM event_rows WHERE start_ns >= ?1"
                            " ORDER BY start_ns, id LIMIT 1",
                            selection->from, 0);
    int64_t last = look_up(search,
                           "SELECT id FROM event_rows WHERE start_ns <= ?1"
                           " ORDER BY start_ns DESC, id DESC LIMIT 1",
                           selection->to, 0);
    if (first == 0)
        first = last + 1;
    const int32_t *ranks = selection->ranks;
    if (selection->rank_ranges == 1 && ranks[0] == ranks[1]) {
        g_string_printf(search->rows, "SELECT id FROM event_rows WHERE rank = %d", ranks[0]);
        append_page(search, "position", count_before(search, ranks[0], first) + 1,
                    count_before(search, ranks[0], last + 1), true);
        return;
    }
    /* The plus keeps SQLite from sorting whole ranks, where reading in order stops at the page. */
    g_string_printf(search->rows, "SELECT id FROM event_rows WHERE (%d", ranks == NULL);
    for (size_t i = 0; ranks != NULL && i < selection->rank_ranges; i++)
        g_string_append_printf(search->rows, " OR +rank BETWEEN %d AND %d", ranks[2 * i],
                               ranks[2 * i + 1]);
    g_string_append_c(search->rows, ')');
    bool dense = look_up(search,
                         "SELECT events = 1 + (SELECT max(id) FROM event_rows)"
                         " - (SELECT min(id) FROM event_rows) FROM run",
                         0, 0);
    append_page(search, "id", first, last, dense && ranks == NULL);
}

static sqlite3_stmt *prepare_page(struct search *search)
{
    const struct query *query = search->query;
    g_autofree char *text = g_strdup_printf(
        "SELECT %s FROM (SELECT *, CASE WHEN peer = %d THEN 'any' WHEN peer = %d THEN 'outside'"
        " WHEN peer < 0 THEN 'unknown' ELSE peer END AS peer_text,"
        " CASE tag WHEN %d THEN 'any' ELSE tag END AS tag_text,"
        " (SELECT group_concat(%s, ' < ') FROM stacks WHERE stacks.stack = events.stack) AS frames"
        " FROM events WHERE id IN (%s)) ORDER BY id",
        query->columns != NULL ? query->columns : usual_columns, PEER_ANY, PEER_OUTSIDE, TAG_ANY,
        query->detail ? whole_frame : brief_frame, search->rows->str);
    return prepare(search, text);
}

static const char *cell_text(sqlite3_stmt *page, int column)
{
    return (const char *)sqlite3_column_text(page, column);
}

static void write_table(struct search *search, sqlite3_stmt *page, struct output_buffer *buffer)
{
    const struct query *query = search->query;
    g_autoptr(GString) headings = g_string_new(NULL);
    for (int i = 0; i < sqlite3_column_count(page); i++) {
        const char *type = sqlite3_column_decltype(page, i);
        g_string_append_printf(headings, "%s%s%s", i > 0 ? "|" : "",
                               g_strcmp0(type, "INTEGER") == 0 ? ">" : "",
                               sqlite3_column_name(page, i));
    }
    struct text_table *table = text_table_create(headings->str);
    bool empty = true;
    for (; next_row(search, page); empty = false) {
        const char *c[MOST_COLUMNS] = {0};
        for (int i = 0; i < MIN(sqlite3_column_count(page), MOST_COLUMNS); i++)
            c[i] = cell_text(page, i) != NULL ? cell_text(page, i) : "-";
        text_table_add(table, c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8], c[9], c[10],
                       c[11], c[12], c[13], c[14], c[15]);
    }
    text_table_finish(table, buffer->text);
    g_string_append_printf(buffer->text, "%s %lld", empty ? "No events on page" : "Page",
                           (long long)query->page);
    if (search->total > 0)
        g_string_append_printf(
            buffer->text, " of %lld (%lld events)",
            (long long)((search->total + query->page_size - 1) / query->page_size),
            (long long)search->total);
    g_string_append(buffer->text, ". Times are in nanoseconds.\n");
}

static void write_csv(struct search *search, sqlite3_stmt *page, struct output_buffer *buffer)
{
    const int columns = sqlite3_column_count(page);
    for (int i = 0; i < columns; i++)
        g_string_append_printf(buffer->text, "%s%c", sqlite3_column_name(page, i),
                               i + 1 < columns ? ',' : '\n');
    while (next_row(search, page)) {
        for (int i = 0; i < columns; i++) {
            if (sqlite3_column_type(page, i) == SQLITE_INTEGER)
                append_integer(buffer->text, sqlite3_column_int64(page, i));
            else if (cell_text(page, i) != NULL)
                csv_append_text(buffer->text, cell_text(page, i));
            g_string_append_c(buffer->text, i + 1 < columns ? ',' : '\n');
        }
        output_flush_if_full(buffer);
    }
}

static void write_json(struct search *search, sqlite3_stmt *page, struct output_buffer *buffer)
{
    GString *text = g_string_append_c(buffer->text, '[');
    for (const char *separator = "\n"; next_row(search, page); separator = ",\n") {
        g_string_append(text, separator);
        for (int i = 0; i < sqlite3_column_count(page); i++) {
            json_append_text(g_string_append_c(text, i == 0 ? '{' : ','),
                             sqlite3_column_name(page, i));
            g_string_append_c(text, ':');
            if (sqlite3_column_type(page, i) == SQLITE_INTEGER)
                append_integer(text, sqlite3_column_int64(page, i));
            else if (cell_text(page, i) != NULL)
                json_append_text(text, cell_text(page, i));
            else
                g_string_append(text, "null");
        }
        g_string_append_c(text, '}');
        output_flush_if_full(buffer);
    }
    g_string_append(text, "\n]\n");
}

static int check_file(struct search *search)
{
    if (look_up(search, "PRAGMA application_id", 0, 0) != DATABASE_APPLICATION_ID)
        return search->failed ? -1 : error_set(search->error, "`mpiprof timeline` did not make it");
    if (look_up(search, "PRAGMA user_version", 0, 0) > DATABASE_VERSION)
        return error_set(search->error, "a newer mpiprof made it");
    enum page_state state = page_checks_start_reading(&search->checks, search->sqlite);
    if (state == PAGES_EDITED)
        log_warning("another program has written to the database, so its figures are not checked");
    return state == PAGES_DAMAGED ? error_set(search->error, DAMAGED) : 0;
}

static int write_page(struct search *search, FILE *out)
{
    static void (*const writers[])(struct search *, sqlite3_stmt *, struct output_buffer *) = {
        [QUERY_TABLE] = write_table, [QUERY_CSV] = write_csv, [QUERY_JSON] = write_json};
    if (check_file(search) != 0)
        return -1;
    if (look_up(search, "SELECT partial FROM run", 0, 0) != 0)
        log_warning("the trace is partial: some events or ranks are missing");
    choose_rows(search);
    sqlite3_stmt *page = prepare_page(search);
    struct output_buffer buffer = {out, g_string_new(NULL), false};
    if (!search->failed)
        writers[search->query->format](search, page, &buffer);
    sqlite3_finalize(page);
    return output_close(&buffer, -search->failed, search->error);
}

int query_write_page(const char *path, const struct query *query, FILE *out, struct error *error)
{
    if (access(path, R_OK) != 0)
        return error_set(error, "cannot read %s: %m", path);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_set(error, "%s is not a database; `mpiprof timeline JOB -o DB` makes one",
                         path);
    g_autoptr(GString) rows = g_string_new(NULL);
    struct search search = {.query = query, .rows = rows, .total = -1, .error = error};
    /* A name that starts with "file:" would be taken for a URI. */
    g_autofree char *plain = g_strconcat(path[0] == '/' ? "" : "./", path, NULL);
    if (sqlite3_open_v2(plain, &search.sqlite, SQLITE_OPEN_READONLY, "unix-none") != SQLITE_OK)
        fail(&search);
    int result = search.failed ? -1 : write_page(&search, out);
    sqlite3_close(search.sqlite);
    return result == 0 ? 0 : error_set(error, "cannot query %s: %s", path, error->text);
}
