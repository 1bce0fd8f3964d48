#include "aggregator/trace/database.h"

#include <sqlite3.h>

#include "aggregator/output.h"
#include "aggregator/trace/page_checks.h"
#include "aggregator/trace/progress_line.h"
#include "aggregator/trace/run.h"
#include "aggregator/trace/wording.h"

#define ROWS_IN_A_STATEMENT 64
#define MOST_COLUMNS 15
#define NONE INT64_MIN

/* A format for the application id and the version. */
static const char schema[] =
    "PRAGMA journal_mode = OFF;"
    "PRAGMA synchronous = OFF;"
    "PRAGMA cache_size = -16384;"
    "PRAGMA threads = 2;"
    "PRAGMA application_id = %d;"
    "PRAGMA user_version = %d;"
    "BEGIN;"
    "CREATE TABLE run (size INTEGER, events INTEGER, nodes INTEGER, unaligned_nodes INTEGER,"
    " clock_uncertainty_ns INTEGER, partial INTEGER);"
    "CREATE TABLE ranks (rank INTEGER PRIMARY KEY, host TEXT, executable TEXT, threads INTEGER,"
    " complete INTEGER, events INTEGER);"
    "CREATE TABLE calls (id INTEGER PRIMARY KEY, name TEXT);"
    "CREATE TABLE comms (id INTEGER PRIMARY KEY, name TEXT, size INTEGER);"
    "CREATE TABLE datatypes (id INTEGER PRIMARY KEY, name TEXT, size INTEGER);"
    "CREATE TABLE stacks (stack INTEGER, depth INTEGER, function TEXT, file TEXT, line INTEGER,"
    " PRIMARY KEY (stack, depth)) WITHOUT ROWID;"
    "CREATE TABLE event_rows (id INTEGER PRIMARY KEY, rank INTEGER, position INTEGER, thread"
    " INTEGER, kind INTEGER, call INTEGER, start_ns INTEGER, duration_ns INTEGER, peer INTEGER,"
    " tag INTEGER, count INTEGER, bytes INTEGER, datatype INTEGER, comm INTEGER, stack INTEGER);"
    "CREATE TABLE messages (send_event INTEGER, receive_event INTEGER, sender INTEGER, receiver"
    " INTEGER, sent_ns INTEGER, received_ns INTEGER, comm INTEGER, tag INTEGER, bytes INTEGER,"
    " inferred INTEGER);"
    "CREATE TABLE requests (rank INTEGER, start_event INTEGER, end_event INTEGER, cancel_event"
    " INTEGER, cancelled INTEGER);"
    "CREATE VIEW events AS SELECT e.id, rank, position, thread, CASE kind WHEN 0 THEN 'call' WHEN"
    " 1 THEN 'polls' WHEN 2 THEN 'unfinished' ELSE 'gap' END AS kind, calls.name AS call,"
    " start_ns, start_ns + duration_ns AS end_ns, duration_ns, peer, tag, count, datatypes.name AS"
    " datatype, datatypes.size AS type_size, bytes, comms.name AS comm, stack FROM event_rows AS e"
    " LEFT JOIN calls ON calls.id = e.call LEFT JOIN datatypes ON datatypes.id = e.datatype LEFT"
    " JOIN comms ON comms.id = e.comm;";

static const char *const indexes[] = {
    "CREATE INDEX events_by_rank ON event_rows (rank, position)",
    "CREATE INDEX events_by_time ON event_rows (start_ns)",
    "CREATE INDEX messages_by_send ON messages (send_event)",
    "CREATE INDEX messages_by_receive ON messages (receive_event)",
    "CREATE INDEX requests_by_start ON requests (start_event)",
    "CREATE INDEX requests_by_end ON requests (end_event)",
};

/* A table of integers, filled many rows to a statement, which halves SQLite's work. */
struct table {
    const char *name;
    int columns, used;
    sqlite3_stmt *insert;
    int64_t values[ROWS_IN_A_STATEMENT * MOST_COLUMNS];
};

struct database {
    sqlite3 *sqlite;
    struct trace *trace;
    struct table events, messages, requests;
    int64_t *events_of_rank;
    bool failed;
    struct error *error;
};

static void check(struct database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_DONE || database->failed)
        return;
    error_set(database->error, "cannot write the database: %s", sqlite3_errmsg(database->sqlite));
    database->failed = true;
}

/* The format is that of sqlite3_mprintf(), whose %Q quotes text. */
static void execute(struct database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *statement = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (!database->failed)
        check(database, sqlite3_exec(database->sqlite, statement, NULL, NULL, NULL));
    sqlite3_free(statement);
}

static void prepare_insert(struct database *database, struct table *table)
{
    g_autoptr(GString) statement = g_string_new(NULL);
    g_string_printf(statement, "INSERT INTO %s VALUES (?", table->name);
    for (int i = 1; i < table->used; i++)
        g_string_append(statement, i % table->columns == 0 ? "),(?" : ",?");
    g_string_append_c(statement, ')');
    sqlite3_finalize(table->insert);
    check(database, sqlite3_prepare_v2(database->sqlite, statement->str, -1, &table->insert, NULL));
}

static void flush(struct database *database, struct table *table)
{
    if (table->used > 0 && sqlite3_bind_parameter_count(table->insert) != table->used)
        prepare_insert(database, table);
    if (table->used > 0 && !database->failed) {
        for (int i = 0; i < table->used; i++) {
            if (table->values[i] == NONE)
                sqlite3_bind_null(table->insert, i + 1);
            else
                sqlite3_bind_int64(table->insert, i + 1, table->values[i]);
        }
        check(database, sqlite3_step(table->insert));
        sqlite3_reset(table->insert);
    }
    table->used = 0;
}

static void add_row(struct database *database, struct table *table, const int64_t *row, int columns)
{
    table->columns = columns;
    memcpy(table->values + table->used, row, columns * sizeof *row);
    table->used += columns;
    if (table->used == ROWS_IN_A_STATEMENT * columns)
        flush(database, table);
}

static int64_t event_or_none(uint64_t id)
{
    return id != 0 ? (int64_t)id : NONE;
}

static void add_event(void *context, const struct timeline_event *event)
{
    struct database *database = context;
    const struct trace *trace = database->trace;
    const int64_t row[MOST_COLUMNS] = {
        (int64_t)event->id,
        event->rank,
        ++database->events_of_rank[trace_process(trace, event->rank) - trace->processes],
        event->thread,
        event->kind,
        event->call->index,
        event->start,
        event->end - event->start,
        event->peer != PEER_NONE ? event->peer : NONE,
        event->has_tag ? event->tag : NONE,
        event_has_count(event) ? (int64_t)event->count : NONE,
        (int64_t)event->bytes,
        event->datatype != NULL ? event->datatype->index : NONE,
        event->comm != NULL ? event->comm->index : NONE,
        event->stack != NULL ? event->stack->index : NONE,
    };
    add_row(database, &database->events, row, G_N_ELEMENTS(row));
}

static void add_message(void *context, const struct timeline_message *message)
{
    struct database *database = context;
    const int64_t row[] = {
        event_or_none(message->sent.event),
        event_or_none(message->received.event),
        message->sent.rank,
        message->received.rank,
        message->sent.event != 0 ? message->sent.time : NONE,
        message->received.event != 0 ? message->received.time : NONE,
        message->comm != NULL ? message->comm->index : NONE,
        message->tag,
        (int64_t)message->bytes,
        message->inferred,
    };
    add_row(database, &database->messages, row, G_N_ELEMENTS(row));
}

static void add_request(void *context, const struct timeline_request *request)
{
    struct database *database = context;
    const int64_t row[] = {
        request->started.rank,
        (int64_t)request->started.event,
        event_or_none(request->ended.event),
        event_or_none(request->cancel_event),
        request->outcome == REQUEST_CANCELLED,
    };
    add_row(database, &database->requests, row, G_N_ELEMENTS(row));
}

static void add_stack(struct database *database, const struct trace_stack *stack)
{
    for (size_t depth = 0; depth < stack->depth; depth++) {
        const struct trace_frame *frame = &stack->frames[depth];
        execute(database, "INSERT INTO stacks VALUES (%u, %d, %Q, %Q, NULLIF(%d, 0))", stack->index,
                (int)depth, frame->function, frame->file, frame->line);
    }
}

static void add_definitions(struct database *database)
{
    const struct trace *trace = database->trace;
    for (guint i = 0; i < trace->calls->len; i++) {
        const struct trace_call *call = trace->calls->pdata[i];
        execute(database, "INSERT INTO calls VALUES (%u, %Q)", i, call->info.name);
    }
    for (guint i = 0; i < trace->comms->len; i++) {
        const struct trace_comm *comm = trace->comms->pdata[i];
        execute(database, "INSERT INTO comms VALUES (%u, %Q, %d)", i, comm->name, comm->size);
    }
    for (guint i = 0; i < trace->datatypes->len; i++) {
        const struct trace_datatype *datatype = trace->datatypes->pdata[i];
        execute(database, "INSERT INTO datatypes VALUES (%u, %Q, %lld)", i, datatype->name,
                (long long)datatype->size);
    }
    for (guint i = 0; i < trace->stacks->len; i++)
        add_stack(database, trace->stacks->pdata[i]);
}

static void add_summary(struct database *database)
{
    const struct trace_summary *summary = &database->trace->summary;
    for (size_t i = 0; i < summary->rank_count; i++) {
        const struct trace_rank *rank = &summary->ranks[i];
        execute(database, "INSERT INTO ranks VALUES (%d, %Q, %Q, %u, %d, %lld)", rank->rank,
                rank->host, rank->executable, rank->threads, rank->complete,
                (long long)database->events_of_rank[i]);
    }
    execute(database, "INSERT INTO run SELECT %d, sum(events), %d, %d, %lld, %d FROM ranks",
            summary->size, (int)summary->nodes, (int)summary->unaligned_nodes,
            (long long)summary->uncertainty, trace_is_partial(database->trace));
}

static void add_indexes(struct database *database)
{
    struct progress_line progress = progress_line_begin("Indexing");
    for (size_t i = 0; i < G_N_ELEMENTS(indexes); i++) {
        execute(database, "%s", indexes[i]);
        progress_line_show(&progress, i + 1, G_N_ELEMENTS(indexes));
    }
    progress_line_end(&progress);
}

static int fill(struct database *database, const struct trace_selection *selection)
{
    execute(database, schema, DATABASE_APPLICATION_ID, DATABASE_VERSION);
    const struct trace_visitor visitor = {
        database, add_event, add_message, add_request, .stop = &database->failed,
    };
    if (!database->failed && trace_read(database->trace, selection, &visitor, database->error) != 0)
        database->failed = true;
    struct table *tables[] = {&database->events, &database->messages, &database->requests};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        flush(database, tables[i]);
        sqlite3_finalize(tables[i]->insert);
    }
    add_definitions(database);
    add_summary(database);
    add_indexes(database);
    execute(database, "COMMIT");
    return database->failed ? -1 : 0;
}

int trace_write_database(struct trace *trace, const struct trace_selection *selection,
                         const char *path, bool force, struct error *error)
{
    char *temporary = output_begin(path, force, error);
    if (temporary == NULL)
        return -1;
    g_autofree int64_t *events_of_rank = g_new0(int64_t, trace->summary.rank_count);
    struct database database = {
        .trace = trace,
        .events.name = "event_rows",
        .messages.name = "messages",
        .requests.name = "requests",
        .events_of_rank = events_of_rank,
        .error = error,
    };
    /* Nobody else knows the file yet, and shared file systems often have no locks. */
    check(&database, sqlite3_open_v2(temporary, &database.sqlite,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none"));
    struct page_checks checks;
    if (!database.failed)
        check(&database, page_checks_start_writing(&checks, database.sqlite));
    int result = fill(&database, selection);
    sqlite3_close(database.sqlite);
    return output_finish(temporary, path, result, error);
}
