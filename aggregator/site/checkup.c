#include "aggregator/site/checkup.h"

#include <sys/stat.h>

#include "aggregator/render/format.h"

#define ASK_SECONDS "30"

G_GNUC_PRINTF(4, 0)
static void note(struct checkup *checkup, const char *grade, const char *topic, const char *format,
                 va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    text_line(checkup->out, "%-8s%-11s%s", grade, topic, text);
}

#define NOTE(grade, topic)                                                                         \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    note(checkup, grade, topic, format, arguments);                                                \
    va_end(arguments)

void checkup_ok(struct checkup *checkup, const char *format, ...)
{
    NOTE("ok", checkup->topic);
}

void checkup_warn(struct checkup *checkup, const char *format, ...)
{
    NOTE("warning", checkup->topic);
    checkup->warnings++;
}

void checkup_fault(struct checkup *checkup, const char *format, ...)
{
    NOTE("FAULT", checkup->topic);
    checkup->faults++;
}

void checkup_mend(struct checkup *checkup, const char *format, ...)
{
    NOTE("", "  mend:");
}

bool checkup_open_to_all(struct checkup *checkup, const char *path)
{
    g_autofree char *part = realpath(path, NULL);
    for (char *slash = part; slash != NULL && part[0] != '\0';) {
        struct stat status;
        if (stat(part, &status) == 0 &&
            !(status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH))) {
            checkup_fault(checkup, "users cannot reach %s", path);
            checkup_mend(checkup, "chmod o+%c %s", S_ISDIR(status.st_mode) ? 'x' : 'r', part);
            return false;
        }
        if ((slash = strrchr(part, '/')) != NULL)
            *slash = '\0';
    }
    return true;
}

char *checkup_ask(const char *command_line)
{
    g_autofree char *limited = g_strconcat("timeout " ASK_SECONDS " ", command_line, NULL);
    g_autofree char *output = NULL, *complaints = NULL;
    int status;
    if (!g_spawn_command_line_sync(limited, &output, &complaints, &status, NULL) || status != 0)
        return NULL;
    return g_steal_pointer(&output);
}
