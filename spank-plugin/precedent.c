#include "spank-plugin/precedent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config.h"
#include "policies/document.h"
#include "policies/draw.h"
#include "spank-plugin/memo.h"

/* Each hash has one place, and replaces what was there. So the file needs no lock, and never
 * grows past one page. */
#define PLACE_BITS 8

struct precedent {
    uint64_t share;
    uint64_t check; /* of the hash and the share, so that a torn one fits nothing */
};

#define TABLE_BYTES (sizeof(struct precedent) << PLACE_BITS)

static uint64_t hash_known_text(uint64_t hash, const char *text)
{
    return hash_text(hash_number(hash, text != NULL), text);
}

static uint64_t hash_of(uint64_t digest, const struct unasked_job *job, enum precedent_basis basis)
{
    uint64_t hash = hash_number(hash_text(digest, PACKAGE_VERSION), basis);
    if (basis >= PRECEDENT_KIND && job->kind == NULL) {
        hash = hash_number(hash, job->id);
    } else if (basis >= PRECEDENT_KIND) {
        const char *const texts[] = {job->kind->partition, job->kind->account, job->kind->qos};
        for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
            hash = hash_known_text(hash, texts[i]);
        hash = hash_number(hash, job->kind->nodes);
    }
    if (basis >= PRECEDENT_OWNER)
        hash =
            hash_number(hash_number(hash, getgid()), (uint64_t)job->now / PRECEDENT_OWNER_SECONDS);
    return basis >= PRECEDENT_EXECUTABLE ? hash_known_text(hash, job->executable) : hash;
}

static off_t place_of(uint64_t hash)
{
    return (off_t)(hash_place(hash, PLACE_BITS) * sizeof(struct precedent));
}

/* Anyone may have put something under this name. */
static int open_table(const char *folder, int flags)
{
    const uid_t uid = geteuid();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/mpiprof-precedents.%u", folder, (unsigned)uid);
    int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == uid && status.st_nlink == 1 &&
                   status.st_mode == (S_IFREG | 0600)))
        return fd;
    close(fd);
    return -1;
}

static bool spares(int table, uint64_t hash, uint64_t job_id)
{
    struct precedent found;
    return pread(table, &found, sizeof found, place_of(hash)) == sizeof found &&
           found.check == hash_number(hash, found.share) && !share_draws_job(found.share, job_id);
}

/* The text is read, since a file's times can miss an edit. */
static bool digest_policy(const char *path, uint64_t *digest)
{
    *digest = POLICY_DIGEST_OF_NO_FILE;
    int fd = open(path != NULL ? path : POLICY_DEFAULT_PATH, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return path == NULL && errno == ENOENT;
    char text[4096];
    ssize_t got = -1;
    *digest = POLICY_DIGEST_START;
    for (off_t at = 0; at <= DOCUMENT_MAX_BYTES && (got = pread(fd, text, sizeof text, at)) > 0;
         at += got)
        *digest = policy_digest(*digest, text, (size_t)got);
    close(fd);
    return got == 0;
}

enum precedent_basis precedent_find(const char *folder, const char *policy_path,
                                    const struct unasked_job *job)
{
    int table = open_table(folder, O_RDONLY);
    if (table < 0)
        return PRECEDENT_NONE;
    uint64_t digest;
    enum precedent_basis basis =
        digest_policy(policy_path, &digest) ? PRECEDENT_POLICY : PRECEDENT_NONE;
    while (basis < PRECEDENT_NONE && !spares(table, hash_of(digest, job, basis), job->id))
        basis++;
    close(table);
    return basis;
}

void precedent_set(const char *folder, uint64_t digest, const struct unasked_job *job,
                   enum precedent_basis basis, uint64_t share)
{
    int table = memo_may_write(TABLE_BYTES) ? open_table(folder, O_WRONLY | O_CREAT) : -1;
    if (table < 0)
        return;
    const uint64_t hash = hash_of(digest, job, basis);
    const struct precedent precedent = {share, hash_number(hash, share)};
    (void)!pwrite(table, &precedent, sizeof precedent, place_of(hash));
    close(table);
}
