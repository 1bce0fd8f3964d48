/* A policy's life: defaults, reading the file, freeing. */
#include "policies/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "policies/schema.h"

/* Room for the largest file would cost srun a mapping of its own. */
#define USUAL_BYTES 8192

static struct policy *create_default(struct error *error)
{
    static const char *sendmail[] = {"/usr/sbin/sendmail", NULL};
    struct policy *policy = malloc(sizeof *policy);
    if (policy == NULL) {
        error_set(error, "cannot read the policy: %m");
        return NULL;
    }
    *policy = (struct policy){
        .digest = POLICY_DIGEST_OF_NO_FILE,
        .mail = {.when = MAIL_REQUESTED,
                 .command = {sendmail, 1},
                 .to = "%u",
                 .max_attachment = 1 << 20},
        .max_hz = PLAN_MAX_HZ,
        .max_backtrace_depth = PLAN_MAX_BACKTRACE_DEPTH,
        .default_spec = "off",
    };
    plan_init(&policy->base);
    return policy;
}

static int read_document(struct reader *reader, const char *path)
{
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document.tree);
    if (root == NULL || document_is_null(root))
        return document_fail(&reader->document, root, "the file is empty: it needs 'version: 1'");
    if (path != NULL && (reader->policy->path = reader_copy(reader, root, path)) == NULL)
        return -1;
    return key_mapping(reader, root, &policy_schema, reader->policy);
}

static struct policy *parse(const char *name, const char *path, const char *text, size_t size,
                            struct error *error)
{
    struct error cause;
    struct reader reader = {
        {.name = name, .error = &cause}, create_default(&cause), &policy_schema};
    int status = reader.policy != NULL ? document_open(&reader.document, text, size) : -1;
    if (status == 0) {
        reader.policy->digest = policy_digest(POLICY_DIGEST_START, text, size);
        status = read_document(&reader, path);
        document_close(&reader.document);
    }
    if (status == 0)
        return reader.policy;
    policy_destroy(reader.policy);
    errno = EINVAL;
    error_set(error, "%s", cause.text);
    return NULL;
}

struct policy *policy_parse(const char *name, const char *text, size_t size, struct error *error)
{
    return parse(name, NULL, text, size, error);
}

/* Reads one byte past the limit, so that a larger file is noticed. Returns the size, or -1. */
static ssize_t read_all(int fd, char **text)
{
    for (size_t size = 0, room = 0;;) {
        if (size == room && room <= DOCUMENT_MAX_BYTES) {
            room = room == 0 ? USUAL_BYTES : DOCUMENT_MAX_BYTES + 1;
            char *larger = realloc(*text, room);
            if (larger == NULL)
                return -1;
            *text = larger;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, *text + size, room - size));
        if (got <= 0)
            return got < 0 ? -1 : (ssize_t)size;
        size += (size_t)got;
    }
}

static ssize_t read_file(const char *path, char **text)
{
    /* A FIFO with no writer must not hold up a job. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -1;
    ssize_t size = fcntl(fd, F_SETFL, 0) == 0 ? read_all(fd, text) : -1;
    int saved_errno = errno;
    close(fd);
    errno = saved_errno;
    return size;
}

struct policy *policy_load(const char *path, struct error *error)
{
    const char *name = path != NULL ? path : POLICY_DEFAULT_PATH;
    char *text = NULL, absolute[PATH_MAX];
    ssize_t size = read_file(name, &text);
    struct policy *policy = NULL;
    if (size >= 0)
        policy = parse(name, name[0] == '/' ? name : realpath(name, absolute), text, size, error);
    else if (path == NULL && errno == ENOENT)
        policy = create_default(error);
    else
        error_set(error, "cannot read the policy %s: %m", name);
    free(text);
    return policy;
}

void policy_destroy(struct policy *policy)
{
    if (policy == NULL)
        return;
    int saved_errno = errno;
    allocations_free(policy->allocations);
    free(policy);
    errno = saved_errno;
}
