#include "spank-plugin/deposit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/results.h"
#include "sampler/preload/hash.h"
#include "spank-plugin/errand.h"

struct deposit {
    const struct policy *policy;
    const char *ticket;
    const char *text;
};

static int find_deposit(const struct deposit *deposit, char path[PATH_MAX], struct error *error)
{
    char folder[PATH_MAX], name[64];
    snprintf(name, sizeof name, RESULTS_DEPOSIT_PREFIX "%" PRIx64, hash_text(0, deposit->ticket));
    if (results_user_folder(deposit->policy->store, deposit->policy->admin_group, folder, error) <
        0)
        return -1;
    return path_join(path, folder, name) < 0 ? error_set(error, "%s: %m", folder) : 0;
}

static int write_deposit(const void *data, void *answer, struct error *error)
{
    (void)answer;
    const struct deposit *deposit = data;
    char path[PATH_MAX];
    if (find_deposit(deposit, path, error) < 0)
        return -1;
    if (deposit->text == NULL)
        return unlink(path) < 0 ? error_set(error, "cannot remove %s: %m", path) : 0;
    FILE *file = fopen(path, "we");
    /* With its zero byte: a text that is cut could name another job's results. */
    bool written = file != NULL && fwrite(deposit->text, strlen(deposit->text) + 1, 1, file) == 1;
    if (file != NULL && fclose(file) == 0 && written)
        return 0;
    error_set(error, "cannot write %s: %m", path);
    unlink(path);
    return -1;
}

static int read_deposit(const void *data, void *text, struct error *error)
{
    char path[PATH_MAX];
    if (find_deposit(data, path, NULL) < 0)
        return 0; /* srun has said so */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_set(error, "cannot read %s: %m", path);
    ssize_t length = read(fd, text, VERDICT_TEXT_SIZE);
    close(fd);
    if (length < 0)
        return error_set(error, "cannot read %s: %m", path);
    return memchr(text, '\0', (size_t)length) != NULL ? 0 : error_set(error, "%s is cut", path);
}

int deposit_leave(const struct policy *policy, const char *ticket, const char *text,
                  struct error *error)
{
    return errand_run(ERRAND_STORE, write_deposit, &(struct deposit){policy, ticket, text}, NULL, 0,
                      error);
}

int deposit_collect(const struct policy *policy, const char *ticket, char text[VERDICT_TEXT_SIZE],
                    struct error *error)
{
    return errand_run(ERRAND_STORE, read_deposit, &(struct deposit){policy, ticket, NULL}, text,
                      VERDICT_TEXT_SIZE, error);
}
