#include "spank-plugin/precedent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config.h"
#include "policies/document.h"
#include "spank-plugin/memo.h"

/* Each hash has one place, and replaces what was there. So the file needs no lock, and never
 * grows past one page. */
#define PLACE_BITS 9
#define TABLE_BYTES (sizeof(uint64_t) << PLACE_BITS)

static uint64_t hash_of(uint64_t digest, const struct job_kind *kind)
{
    uint64_t hash = hash_text(digest, PACKAGE_VERSION);
    if (kind == NULL)
        return hash;
    const char *const texts[] = {kind->partition, kind->account, kind->qos};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        hash = hash_text(hash_number(hash, texts[i] != NULL), texts[i]);
    return hash_number(hash, kind->nodes);
}

static off_t place_of(uint64_t hash)
{
    return (off_t)(hash_place(hash, PLACE_BITS) * sizeof hash);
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

static bool holds(int table, uint64_t hash)
{
    uint64_t found;
    return pread(table, &found, sizeof found, place_of(hash)) == sizeof found && found == hash;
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

bool precedent_spares(const char *folder, const char *policy_path, const struct job_kind *kind)
{
    int table = open_table(folder, O_RDONLY);
    if (table < 0)
        return false;
    uint64_t digest;
    bool spares = digest_policy(policy_path, &digest) &&
                  (holds(table, hash_of(digest, NULL)) || holds(table, hash_of(digest, kind)));
    close(table);
    return spares;
}

void precedent_set(const char *folder, uint64_t digest, const struct job_kind *kind)
{
    int table = memo_may_write(TABLE_BYTES) ? open_table(folder, O_WRONLY | O_CREAT) : -1;
    if (table < 0)
        return;
    const uint64_t hash = hash_of(digest, kind);
    (void)!pwrite(table, &hash, sizeof hash, place_of(hash));
    close(table);
}
