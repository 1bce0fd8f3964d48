#include "common/job_record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/path.h"

#define FORMAT_KEY "mpiprof-job="
#define FIRST_LINE FORMAT_KEY "1\n"
#define LAST_LINE "checksum=%08" PRIx32 "\n"
#define LAST_LINE_LENGTH 18
#define MAX_BYTES 65536

/* clang-format off */
#define NUMBER(name) JOB_NUMBER(#name, name)
#define TEXT(name) JOB_TEXT(#name, name)
static const struct job_field fields[] = {
    NUMBER(id), NUMBER(submitted), NUMBER(started), NUMBER(ended), NUMBER(restarts),
    NUMBER(array_id), NUMBER(array_task), NUMBER(nodes), NUMBER(cpus), NUMBER(memory_per_node),
    NUMBER(time_limit), NUMBER(suspended), NUMBER(exit_code), NUMBER(requested), NUMBER(mail),
    TEXT(state), TEXT(name), TEXT(user), TEXT(cluster), TEXT(account), TEXT(partition), TEXT(qos),
    TEXT(node_list), TEXT(spec), TEXT(mail_address), TEXT(mail_user), TEXT(policy),
    {0},
};
/* clang-format on */

void job_record_set_text(char *field, unsigned long size, const char *text)
{
    snprintf(field, size, "%s", text != NULL ? text : "");
}

bool job_record_same_attempt(const struct job_record *a, const struct job_record *b)
{
    return a->id == b->id && a->submitted == b->submitted && strcmp(a->cluster, b->cluster) == 0;
}

static void unescape(const char *value, char *text, size_t size)
{
    size_t length = 0;
    for (; *value != '\0' && length + 1 < size; value++) {
        bool escaped = value[0] == '\\' && value[1] != '\0';
        value += escaped;
        text[length++] = escaped && *value == 'n' ? '\n' : *value;
    }
    text[length] = '\0';
}

static int parse_number(const char *value, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(value, &end, 10);
    return *value >= '0' && *value <= '9' && *end == '\0' && errno == 0 ? 0 : -1;
}

static int parse_line(char *line, struct job_record *record)
{
    const char *key = strsep(&line, "=");
    if (line == NULL)
        return -1;
    for (const struct job_field *field = fields; field->key != NULL; field++) {
        if (strcmp(field->key, key) != 0)
            continue;
        void *place = (char *)record + field->offset;
        if (field->text_size == 0)
            return parse_number(line, place);
        unescape(line, place, field->text_size);
    }
    return 0;
}

/* As zlib's, which the plugin does not link. */
static uint32_t crc32_of(const char *text, size_t length)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < length; i++) {
        crc ^= (unsigned char)text[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

static bool ends_in_its_checksum(const char *text, size_t length)
{
    if (length < LAST_LINE_LENGTH)
        return false;
    length -= LAST_LINE_LENGTH;
    char expected[LAST_LINE_LENGTH + 1];
    snprintf(expected, sizeof expected, LAST_LINE, crc32_of(text, length));
    return strcmp(text + length, expected) == 0;
}

static int parse(char *text, size_t length, const char *path, struct job_record *record,
                 struct error *error)
{
    errno = EBADMSG;
    if (strncmp(text, FORMAT_KEY, strlen(FORMAT_KEY)) != 0)
        return error_set(error, "%s is not a job record", path);
    if (!ends_in_its_checksum(text, length))
        return error_set(error, "%s is cut or altered", path);
    if (strncmp(text, FIRST_LINE, strlen(FIRST_LINE)) != 0) {
        errno = EPROTO;
        return error_set(error, "%s was written by a newer mpiprof", path);
    }
    memset(record, 0, sizeof *record);
    for (int number = 1; *text != '\0'; number++) {
        char *line = strsep(&text, "\n");
        if (text == NULL || parse_line(line, record) < 0) {
            errno = EBADMSG;
            return error_set(error, "%s is damaged at line %d", path, number);
        }
    }
    return 0;
}

int job_record_read(const char *results, struct job_record *record, struct error *error)
{
    char path[PATH_MAX];
    path_join(path, results, JOB_RECORD_NAME);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot read %s/" JOB_RECORD_NAME ": %m", results);
    char text[MAX_BYTES];
    struct stat status;
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    ssize_t length = regular ? read(fd, text, sizeof text) : 0;
    close(fd);
    if (length < 0)
        return error_set(error, "cannot read %s: %m", path);
    if (!regular || length == MAX_BYTES) {
        errno = EBADMSG;
        return error_set(error, "%s is not a job record", path);
    }
    text[length] = '\0';
    return parse(text, (size_t)length, path, record, error);
}

static void print_text(FILE *file, const char *key, const char *text)
{
    fprintf(file, "%s=", key);
    for (; *text != '\0'; text++) {
        if (*text == '\\' || *text == '\n')
            fputc('\\', file);
        fputc(*text == '\n' ? 'n' : *text, file);
    }
    fputc('\n', file);
}

static void print(FILE *file, const struct job_record *record)
{
    fputs(FIRST_LINE, file);
    for (const struct job_field *field = fields; field->key != NULL; field++) {
        const void *place = (const char *)record + field->offset;
        if (field->text_size != 0)
            print_text(file, field->key, place);
        else
            fprintf(file, "%s=%" PRIu64 "\n", field->key, *(const uint64_t *)place);
    }
}

/* Returns 0, or -1 with errno. */
static int write_with_checksum(int fd, const struct job_record *record)
{
    char *text = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&text, &length);
    if (memory == NULL)
        return -1;
    print(memory, record);
    bool written =
        fclose(memory) == 0 && dprintf(fd, "%s" LAST_LINE, text, crc32_of(text, length)) > 0;
    free(text);
    return written ? 0 : -1;
}

/* Writes a temporary file, which `publish`, rename() or link(), gives its name. */
static int store(const char *results, const struct job_record *record,
                 int (*publish)(const char *, const char *), struct error *error)
{
    char path[PATH_MAX], draft[PATH_MAX];
    path_join(path, results, JOB_RECORD_NAME);
    path_join(draft, results, "." JOB_RECORD_NAME ".XXXXXX");
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot write to %s: %m", results);
    fchmod(fd, 0644);
    bool written = write_with_checksum(fd, record) == 0;
    int result = close(fd) == 0 && written ? publish(draft, path) : -1;
    int saved_errno = errno;
    unlink(draft);
    errno = saved_errno;
    return result < 0 ? error_set(error, "cannot write %s: %m", path) : 0;
}

int job_record_write(const char *results, const struct job_record *record, struct error *error)
{
    return store(results, record, rename, error);
}

int job_record_create(const char *results, const struct job_record *record, struct error *error)
{
    return store(results, record, link, error);
}
