#include "aggregator/trace/page_checks.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#define CHECKSUM_SIZE 4
#define CHECKED_SIZE (DATABASE_PAGE_SIZE - CHECKSUM_SIZE)
/* Those of database.c: the application id, the version, and the tables. */
#define OWN_TRANSACTIONS 3

/* The start of an SQLite file. All fields are big-endian. */
struct file_header {
    char magic[16];
    guint16 page_size; /* 1 stands for 65536 */
    guint8 settings[6];
    guint32 transactions, pages;
    guint8 more_settings[60];
    guint32 transactions_again;
};

static struct page_checks *checks_of(const sqlite3_file *file)
{
    return (struct page_checks *)file->pMethods;
}

/* It starts from the page's number, so a sound page in the wrong place fails too. */
static guint32 checksum_of(const guint8 *page, sqlite3_int64 offset)
{
    return GUINT32_TO_LE(crc32((uLong)(offset / DATABASE_PAGE_SIZE + 1), page, CHECKED_SIZE));
}

static int write_page(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    guint8 page[DATABASE_PAGE_SIZE];
    if (size != sizeof page)
        return SQLITE_IOERR_WRITE;
    memcpy(page, bytes, sizeof page);
    const guint32 checksum = checksum_of(page, offset);
    memcpy(page + CHECKED_SIZE, &checksum, sizeof checksum);
    return checks_of(file)->plain->xWrite(file, page, size, offset);
}

/* SQLite reads the file's header, and long texts, as parts of pages. */
static int read_in_page(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    guint8 page[DATABASE_PAGE_SIZE];
    const int skipped = (int)(offset % DATABASE_PAGE_SIZE);
    int code = checks_of(file)->plain->xRead(file, page, sizeof page, offset - skipped);
    if (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ)
        return code;
    const guint32 checksum = checksum_of(page, offset);
    if (code != SQLITE_OK || skipped + size > DATABASE_PAGE_SIZE ||
        memcmp(page + CHECKED_SIZE, &checksum, sizeof checksum) != 0)
        return SQLITE_CORRUPT;
    memcpy(bytes, page + skipped, size);
    return SQLITE_OK;
}

/* Gives the open file methods that can be replaced one by one. */
static sqlite3_file *take_over_file(struct page_checks *checks, sqlite3 *sqlite)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    *checks = (struct page_checks){*file->pMethods, file->pMethods};
    checks->methods.iVersion = 1; /* later ones map the file, and so pass by xRead */
    file->pMethods = &checks->methods;
    return file;
}

int page_checks_start_writing(struct page_checks *checks, sqlite3 *sqlite)
{
    take_over_file(checks, sqlite);
    checks->methods.xWrite = write_page;
    int size = CHECKSUM_SIZE;
#ifdef SQLITE_FCNTL_RESERVE_BYTES
    sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_RESERVE_BYTES, &size);
#else
    sqlite3_test_control(SQLITE_TESTCTRL_RESERVE, sqlite, size); /* before SQLite 3.32 */
#endif
    return sqlite3_exec(sqlite, "PRAGMA page_size = " G_STRINGIFY(DATABASE_PAGE_SIZE), NULL, NULL,
                        NULL);
}

/* Damage does not change both counts to one new value. */
static bool was_edited(sqlite3_file *file)
{
    struct file_header header;
    sqlite3_int64 size;
    if (file->pMethods->xRead(file, &header, sizeof header, 0) != SQLITE_OK ||
        file->pMethods->xFileSize(file, &size) != SQLITE_OK)
        return false;
    const sqlite3_int64 page_size = GUINT16_FROM_BE(header.page_size);
    return GUINT32_FROM_BE(header.transactions) != OWN_TRANSACTIONS &&
           header.transactions == header.transactions_again &&
           size >= GUINT32_FROM_BE(header.pages) * (page_size == 1 ? 65536 : page_size);
}

enum page_state page_checks_start_reading(struct page_checks *checks, sqlite3 *sqlite)
{
    sqlite3_file *file = take_over_file(checks, sqlite);
    char first_byte;
    if (read_in_page(file, &first_byte, 1, 0) != SQLITE_OK)
        return was_edited(file) ? PAGES_EDITED : PAGES_DAMAGED;
    checks->methods.xRead = read_in_page;
    return PAGES_CHECKED;
}
