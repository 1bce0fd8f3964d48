#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static enum log_level threshold = LOG_LEVEL_INFO;
static int destination = STDERR_FILENO;

int log_level_parse(const char *text, enum log_level *level)
{
    for (int i = LOG_LEVEL_DEBUG; i <= LOG_LEVEL_ERROR; i++) {
        if (strcasecmp(text, level_names[i]) == 0 || (text[0] == '0' + i && text[1] == '\0')) {
            *level = (enum log_level)i;
            return 0;
        }
    }
    return -1;
}

void log_set_level(enum log_level level)
{
    threshold = level;
}

int log_open(const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return -1;
    /* In a shared folder, another user may have made it first in order to read it. */
    struct stat status;
    if (fstat(fd, &status) < 0 || (status.st_uid != geteuid() && status.st_uid != 0)) {
        close(fd);
        errno = EPERM;
        return -1;
    }
    if (destination != STDERR_FILENO)
        close(destination);
    destination = fd;
    return 0;
}

static size_t write_prefix(char *line, size_t size, enum log_level level)
{
    if (destination == STDERR_FILENO)
        return (size_t)snprintf(line, size, "mpiprof: %s",
                                level == LOG_LEVEL_WARNING ? "warning: " : "");
    time_t now = time(NULL);
    struct tm fields;
    size_t length = strftime(line, size, "%FT%TZ ", gmtime_r(&now, &fields));
    return length + (size_t)snprintf(line + length, size - length, "mpiprof[%d] %s: ", getpid(),
                                     level_names[level]);
}

void log_line(enum log_level level, const char *format, ...)
{
    if (level < threshold)
        return;
    int saved_errno = errno;
    char line[2048];
    size_t length = write_prefix(line, sizeof line, level);
    va_list arguments;
    va_start(arguments, format);
    errno = saved_errno;
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length] != '\0'; length++) {
        if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
            line[length] = '?';
    }
    line[length++] = '\n';
    (void)!write(destination, line, length);
    errno = saved_errno;
}
