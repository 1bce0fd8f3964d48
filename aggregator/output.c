#include "aggregator/output.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_BYTES 65536

/* Of the files being written. They can be large, so an interrupted command takes them along. */
static GSList *volatile unfinished;

static void remove_unfinished(int number)
{
    for (const GSList *item = unfinished; item != NULL; item = item->next)
        unlink(item->data);
    raise(number);
}

static void remove_when_interrupted(const char *path)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    const struct sigaction removal = {.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND};
    unfinished = g_slist_prepend(unfinished, g_strdup(path));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &removal, NULL);
    }
}

int output_check(const char *path, bool force, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s exists and is not a regular file", path);
    return force ? 0 : error_set(error, "%s exists; use -f to replace it", path);
}

char *output_begin(const char *path, bool force, struct error *error)
{
    if (output_check(path, force, error) != 0)
        return NULL;
    g_autofree char *temporary = g_strconcat(path[0] == '/' ? "" : "./", path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0) {
        error_set(error, "cannot write %s: %m", path);
        return NULL;
    }
    close(fd);
    remove_when_interrupted(temporary);
    return g_steal_pointer(&temporary);
}

int output_finish(char *temporary, const char *path, int result, struct error *error)
{
    if (result == 0 && rename(temporary, path) != 0)
        result = error_set(error, "cannot write %s: %m", path);
    if (result != 0)
        unlink(temporary);
    g_free(temporary);
    return result;
}

int output_write(const char *path, bool force, output_writer *write, const void *data,
                 struct error *error)
{
    if (path == NULL || g_str_equal(path, "-"))
        return write(data, stdout, error);
    char *temporary = output_begin(path, force, error);
    if (temporary == NULL)
        return -1;
    FILE *out = fopen(temporary, "we");
    int result = out != NULL ? write(data, out, error) : 0;
    if ((out == NULL || (ferror(out) | fclose(out)) != 0) && result == 0)
        result = error_set(error, "cannot write %s: %m", path);
    return output_finish(temporary, path, result, error);
}

static void flush(struct output_buffer *buffer)
{
    GString *text = buffer->text;
    buffer->failed |= fwrite(text->str, 1, text->len, buffer->file) != text->len;
    g_string_truncate(text, 0);
}

void output_flush_if_full(struct output_buffer *buffer)
{
    if (buffer->text->len >= BUFFER_BYTES)
        flush(buffer);
}

int output_close(struct output_buffer *buffer, int result, struct error *error)
{
    if (result == 0)
        flush(buffer);
    buffer->failed |= fflush(buffer->file) != 0;
    if (buffer->failed && result == 0)
        result = error_set(error, "cannot write the output: %m");
    g_string_free(buffer->text, TRUE);
    return result;
}
