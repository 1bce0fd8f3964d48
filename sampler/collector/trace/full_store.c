#include "sampler/collector/trace/full_store.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKER "trace-filled-store"
/* For the node's bundle and its share of the report; but never more than half of the trace. */
#define ROOM_BYTES (8 << 20)

bool full_store_was_met(const struct probe_node *node)
{
    g_autofree char *marker = g_build_filename(node->folder, MARKER, NULL);
    return access(marker, F_OK) == 0;
}

/* The start of the first sound frame from `offset` on, or `offset` if there is none. */
static off_t next_frame(const char *path, off_t offset)
{
    struct error damage;
    struct bundle_reader *reader = bundle_reader_create();
    if (bundle_reader_open(reader, path, &damage) == 0) {
        bundle_reader_seek(reader, (uint64_t)offset);
        int id;
        while ((id = bundle_next(reader, &damage)) < 0)
            ;
        if (id > 0)
            offset = (off_t)bundle_reader_frame_offset(reader);
    }
    bundle_reader_destroy(reader);
    return offset;
}

void full_store_make_room(const struct probe_node *node, const char *trace_path)
{
    g_autofree char *marker = g_build_filename(node->folder, MARKER, NULL);
    if (mknod(marker, S_IFREG | 0600, 0) != 0)
        return;
    int fd = open(trace_path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    off_t size = lseek(fd, 0, SEEK_END);
    if (size > 0)
        (void)!ftruncate(fd, next_frame(trace_path, MAX(size / 2, size - ROOM_BYTES)));
    close(fd);
}
