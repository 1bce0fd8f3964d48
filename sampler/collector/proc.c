#include "sampler/collector/proc.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

bool proc_read(struct proc_text *into, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);

    into->text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, into->text, sizeof into->text - 1);
    close(fd);
    into->text[MAX(size, 0)] = '\0';
    return size > 0;
}

const char *proc_value(const struct proc_text *text, const char *name)
{
    for (const char *at = text->text; (at = strstr(at, name)) != NULL; at++) {
        const char *colon = at + strlen(name) + strspn(at + strlen(name), " \t");
        if (*colon == ':' && (at == text->text || at[-1] == '\n'))
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return "";
}

uint64_t proc_field(const struct proc_text *text, const char *name)
{
    return strtoull(proc_value(text, name), NULL, 0);
}

int64_t proc_stat_field(const struct proc_text *stat, enum proc_stat_field field)
{
    /* The second field is the program's name, which may hold spaces and brackets. */
    const char *at = strrchr(stat->text, ')');
    for (unsigned passed = 2; passed < field && at != NULL; passed++)
        at = strchr(at + 1, ' ');
    return at != NULL ? strtoll(at, NULL, 10) : -1;
}

GArray *proc_threads(pid_t pid)
{
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        pid_t thread = (pid_t)strtol(name, NULL, 10);
        g_array_append_val(threads, thread);
    }
    return threads;
}

uint64_t proc_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        return 0;
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

enum proc_identity proc_identify(const struct rank_header *header)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", header->pid);
    g_autofree char *target = g_file_read_link(link, NULL);
    size_t length = strnlen(header->executable, sizeof header->executable);
    if (target == NULL)
        return PROC_IS_HIDDEN;
    return strncmp(target, header->executable, length) == 0 ? PROC_IS_RANK : PROC_IS_ANOTHER;
}
