/* Checksums for the pages of a timeline database. Each lies in the bytes that SQLite reserves at
 * the page's end for such uses, so any SQLite reads the file, and a query checks only what it
 * reads. */
#ifndef MPIPROF_TRACE_PAGE_CHECKS_H
#define MPIPROF_TRACE_PAGE_CHECKS_H

#include <sqlite3.h>

#define DATABASE_PAGE_SIZE 16384

/* It must outlast the connection. */
struct page_checks {
    sqlite3_io_methods methods; /* first: a file finds the rest through it */
    const sqlite3_io_methods *plain;
};

/* For a new database, before its first table. Returns SQLite's result code. */
int page_checks_start_writing(struct page_checks *checks, sqlite3 *sqlite);

enum page_state {
    PAGES_CHECKED, /* the first is sound, and a bad one that is read later is SQLITE_CORRUPT */
    PAGES_EDITED,  /* by another SQLite, which keeps no checksums; the file has its full length */
    PAGES_DAMAGED,
};

enum page_state page_checks_start_reading(struct page_checks *checks, sqlite3 *sqlite);

#endif
