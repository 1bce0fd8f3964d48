#include "aggregator/mail/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The courier's exit codes, beside the command's own. */
#define EXIT_CANNOT_RUN 127
#define EXIT_SIGNAL_BASE 128

/* Between fork and exec, and in the courier, only async-signal-safe calls are made. */
static void run_command(char *const *arguments, int input, int output)
{
    setpgid(0, 0);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0)
        execv(arguments[0], arguments);
    _exit(EXIT_CANNOT_RUN);
}

static void interrupt_wait(int signal_number)
{
    (void)signal_number;
}

static int be_courier(char *const *arguments, int input, int output, char *const *marks,
                      unsigned timeout_seconds)
{
    setsid();
    pid_t command = fork();
    if (command == 0)
        run_command(arguments, input, output);
    if (command < 0)
        return EXIT_CANNOT_RUN;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    alarm(timeout_seconds);
    int status;
    if (waitpid(command, &status, 0) < 0) {
        kill(-command, SIGKILL);
        return EXIT_SIGNAL_BASE + SIGALRM;
    }
    alarm(0);
    if (!WIFEXITED(status))
        return EXIT_SIGNAL_BASE + WTERMSIG(status);
    for (; WEXITSTATUS(status) == 0 && *marks != NULL; marks++)
        unlink(*marks);
    return WEXITSTATUS(status);
}

static int explain_failure(const char *program, int status, int output, unsigned timeout_seconds,
                           struct error *error)
{
    char said[400] = "";
    (void)!pread(output, said, sizeof said - 1, 0);
    g_strstrip(g_strdelimit(said, "\r\n", ' '));
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
    if (code == EXIT_SIGNAL_BASE + SIGALRM)
        return error_set(error, "%s did not finish within %u s", program, timeout_seconds);
    if (code == EXIT_CANNOT_RUN && access(program, X_OK) != 0)
        return error_set(error, "cannot run %s: %m", program);
    return error_set(error, "%s failed with code %d%s%s", program, code,
                     said[0] != '\0' ? ": " : "", said);
}

static int run_courier(char *const *arguments, int input, int output, char *const *marks,
                       unsigned timeout_seconds, struct error *error)
{
    int status;
    pid_t courier = fork();
    if (courier == 0)
        _exit(be_courier(arguments, input, output, marks, timeout_seconds));
    if (courier < 0 || TEMP_FAILURE_RETRY(waitpid(courier, &status, 0)) < 0)
        return error_set(error, "cannot run %s: %m", arguments[0]);
    return status == 0 ? 0 : explain_failure(arguments[0], status, output, timeout_seconds, error);
}

int delivery_send(const struct text_list *command, char *const *recipients, GBytes *message,
                  char *const *marks, unsigned timeout_seconds, struct error *error)
{
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    for (size_t i = 0; i < command->count; i++)
        g_ptr_array_add(arguments, (char *)command->items[i]);
    g_ptr_array_add(arguments, "-i");
    for (; *recipients != NULL; recipients++)
        g_ptr_array_add(arguments, *recipients);
    g_ptr_array_add(arguments, NULL);

    gsize size;
    const void *bytes = g_bytes_get_data(message, &size);
    int input = memfd_create("message", MFD_CLOEXEC), output = memfd_create("said", MFD_CLOEXEC);
    int status =
        output >= 0 && pwrite(input, bytes, size, 0) == (ssize_t)size
            ? run_courier((char **)arguments->pdata, input, output, marks, timeout_seconds, error)
            : error_set(error, "cannot hold the message: %m");
    if (input >= 0)
        close(input);
    if (output >= 0)
        close(output);
    return status;
}
