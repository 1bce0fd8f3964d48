#include "sampler/collector/shipment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sampler/collector/node_folder.h"
#include "sampler/collector/probe_list.h"
#include "sampler/collector/rank_records.h"

#define MARKER_PREFIX "shipping."

struct shipment {
    const struct probe_node *node;
    char *path; /* of the bundle */
    int fd;
    struct bundle_writer *writer;
};

static void remove_file(const char *folder, const char *prefix, const char *id)
{
    g_autofree char *path = node_folder_path(folder, prefix, id);
    (void)!remove(path);
}

/* The rank's own file goes last: it is what tells that the others are to go. */
static void remove_batch(const char *folder)
{
    g_autoptr(GPtrArray) ids = node_folder_list(folder, PACKED_FILE_PREFIX);
    g_autoptr(GHashTable) batch = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < ids->len; i++)
        g_hash_table_add(batch, ids->pdata[i]);
    g_autoptr(GPtrArray) names = node_folder_list(folder, "");
    for (unsigned i = 0; i < names->len; i++) {
        const char *name = names->pdata[i], *dot = strchr(name, '.');
        if (dot != NULL && dot != name && g_hash_table_contains(batch, dot + 1) &&
            !g_str_has_prefix(name, PACKED_FILE_PREFIX) &&
            !g_str_has_prefix(name, RANK_FILE_PREFIX) && !g_str_has_prefix(name, ENDED_FILE_PREFIX))
            remove_file(folder, "", name);
    }
    for (unsigned i = 0; i < ids->len; i++)
        remove_file(folder, PACKED_FILE_PREFIX, ids->pdata[i]);
}

static int rename_all(const char *folder, const char *from, const char *to, struct error *error)
{
    g_autoptr(GPtrArray) ids = node_folder_list(folder, from);
    for (unsigned i = 0; i < ids->len; i++) {
        if (node_folder_rename(folder, ids->pdata[i], from, to) != 0)
            return error_set(error, "cannot rename a file in %s: %m", folder);
    }
    return 0;
}

static int open_bundle(struct shipment *shipment, struct error *error)
{
    shipment->fd = bundle_file_open(shipment->path, error);
    if (shipment->fd < 0)
        return -1;
    /* Only nodes that share a host name need this, and not every file system has it. */
    flock(shipment->fd, LOCK_EX);
    return 0;
}

/* Undoes the shipment that was not committed, if there is one. */
static int roll_back(struct shipment *shipment, struct error *error)
{
    const char *folder = shipment->node->folder;
    g_autoptr(GPtrArray) markers = node_folder_list(folder, MARKER_PREFIX);
    for (unsigned i = 0; i < markers->len; i++) {
        char *rest;
        uint64_t inode = g_ascii_strtoull(markers->pdata[i], &rest, 10);
        off_t size = *rest == '.' ? g_ascii_strtoll(rest + 1, NULL, 10) : INT64_MAX;
        /* Another folder with this node's name may have shipped since. */
        const off_t sealed = (off_t)bundle_file_sealed_length(shipment->fd);
        size = MAX(size, sealed);
        struct stat status;
        if (fstat(shipment->fd, &status) != 0 ||
            (status.st_ino == inode && status.st_size > size && ftruncate(shipment->fd, size) != 0))
            return error_set(error, "cannot cut back %s: %m", shipment->path);
        if (rename_all(folder, PACKED_FILE_PREFIX, ENDED_FILE_PREFIX, error) != 0)
            return -1;
        remove_file(folder, MARKER_PREFIX, markers->pdata[i]);
    }
    return 0;
}

static char *make_marker(const struct shipment *shipment, struct error *error)
{
    struct stat status = {0};
    int fd = fstat(shipment->fd, &status);
    char *path = g_strdup_printf("%s/" MARKER_PREFIX "%ju.%jd", shipment->node->folder,
                                 (uintmax_t)status.st_ino, (intmax_t)status.st_size);
    if (fd == 0)
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_set(error, "cannot make %s: %m", path);
        g_free(path);
        return NULL;
    }
    close(fd);
    return path;
}

static int write_rank(struct shipment *shipment, const char *id, struct error *error)
{
    const struct probe_node *node = shipment->node;
    g_autofree char *path = node_folder_path(node->folder, PACKED_FILE_PREFIX, id);
    struct error why;
    struct rank_view *rank = rank_view_open(path, &why);
    if (rank == NULL && errno != EBADMSG)
        return error_set(error, "%s", why.text);
    if (rank == NULL) {
        g_autofree char *text = g_strdup_printf("a rank's measurements were lost: %s", why.text);
        bundle_write(shipment->writer, &bundle_note_type, &(struct bundle_note){text});
        return 0;
    }
    int result = probe_list_ship(node, rank, error);
    if (result == 0) {
        rank_records_write(node, rank, shipment->writer);
        probe_list_pack(node, rank, shipment->writer);
    }
    rank_view_close(rank);
    return result;
}

static int write_batch(struct shipment *shipment, struct error *error)
{
    const char *folder = shipment->node->folder;
    if (rename_all(folder, ENDED_FILE_PREFIX, PACKED_FILE_PREFIX, error) != 0)
        return -1;
    g_autoptr(GPtrArray) ids = node_folder_list(folder, PACKED_FILE_PREFIX);
    for (unsigned i = 0; i < ids->len; i++) {
        struct error why;
        if (write_rank(shipment, ids->pdata[i], error) != 0)
            return -1;
        if ((i + 1 == ids->len || bundle_writer_pending(shipment->writer) >= BUNDLE_FRAME_TARGET) &&
            bundle_writer_flush(shipment->writer, shipment->fd, &why) != 0)
            return error_set(error, "cannot write %s: %s", shipment->path, why.text);
    }
    if (fsync(shipment->fd) != 0 && errno != EINVAL)
        return error_set(error, "cannot write %s: %m", shipment->path);
    return 0;
}

static int append_batch(struct shipment *shipment, struct error *error)
{
    if (open_bundle(shipment, error) != 0 || roll_back(shipment, error) != 0)
        return -1;
    g_autofree char *marker = make_marker(shipment, error);
    if (marker == NULL)
        return -1;
    if (write_batch(shipment, error) != 0) {
        roll_back(shipment, NULL);
        return -1;
    }
    if (unlink(marker) != 0)
        return error_set(error, "cannot remove %s: %m", marker);
    bundle_file_seal(shipment->fd);
    remove_batch(shipment->node->folder);
    return 0;
}

int shipment_send(const struct probe_node *node, struct error *error)
{
    if (!node_folder_has(node->folder, MARKER_PREFIX)) {
        remove_batch(node->folder);
        if (!node_folder_has(node->folder, ENDED_FILE_PREFIX))
            return 0;
    }
    struct shipment shipment = {
        .node = node,
        .path = g_strconcat(node->results, "/" BUNDLE_FOLDER "/", node->name, BUNDLE_SUFFIX, NULL),
        .fd = -1,
        .writer = bundle_writer_create(node->name),
    };
    int result = append_batch(&shipment, error);
    if (shipment.fd >= 0)
        close(shipment.fd);
    bundle_writer_destroy(shipment.writer);
    g_free(shipment.path);
    return result;
}
