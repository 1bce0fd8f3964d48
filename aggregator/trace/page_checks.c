#include "aggregator/trace/page_checks.h"

#include <glib.h>
#include <string.h>
#include <zlib.h>

#define CHECKSUM_SIZE 4
#define CHECKED_SIZE (DATABASE_PAGE_SIZE - CHECKSUM_SIZE)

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

bool page_checks_start_reading(struct page_checks *checks, sqlite3 *sqlite)
{
    sqlite3_file *file = take_over_file(checks, sqlite);
    checks->methods.xRead = read_in_page;
    char first_byte;
    return read_in_page(file, &first_byte, 1, 0) == SQLITE_OK;
}
