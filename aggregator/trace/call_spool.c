#include "aggregator/trace/call_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "aggregator/trace/replay.h"

#define BLOCK_BYTES 65536

struct spooled_call {
    struct timeline_event event;
    size_t part_count;
    struct timeline_part parts[];
};

struct block {
    off_t offset;
    guint size;
};

struct pile {
    GArray *blocks;   /* in the file */
    GByteArray *rest; /* the calls after those */
};

struct call_spool {
    char *folder;
    FILE *file;
    off_t size;
    guint pile_count;
    struct pile piles[];
};

struct call_spool *call_spool_create(const char *folder, guint piles)
{
    struct call_spool *spool = g_malloc0(sizeof *spool + piles * sizeof(struct pile));
    spool->folder = g_strdup(folder);
    spool->pile_count = piles;
    for (guint i = 0; i < piles; i++)
        spool->piles[i] =
            (struct pile){g_array_new(FALSE, FALSE, sizeof(struct block)), g_byte_array_new()};
    return spool;
}

void call_spool_destroy(struct call_spool *spool)
{
    for (guint i = 0; i < spool->pile_count; i++) {
        g_array_unref(spool->piles[i].blocks);
        g_byte_array_unref(spool->piles[i].rest);
    }
    if (spool->file != NULL)
        fclose(spool->file);
    g_free(spool->folder);
    g_free(spool);
}

static FILE *open_nameless(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, ".spool-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    unlink(path);
    return fdopen(fd, "w+");
}

int call_spool_add(struct call_spool *spool, guint pile, const struct timeline_event *event,
                   const struct timeline_part *parts, size_t part_count, struct error *error)
{
    GByteArray *rest = spool->piles[pile].rest;
    const struct spooled_call call = {*event, part_count};
    g_byte_array_append(rest, (const guint8 *)&call, sizeof call);
    if (part_count > 0)
        g_byte_array_append(rest, (const guint8 *)parts, part_count * sizeof *parts);
    if (rest->len < BLOCK_BYTES)
        return 0;
    if ((spool->file == NULL && (spool->file = open_nameless(spool->folder)) == NULL) ||
        fwrite(rest->data, rest->len, 1, spool->file) != 1 || fflush(spool->file) != 0)
        return error_set(error, "cannot write a temporary file in %s: %m", spool->folder);
    const struct block block = {spool->size, rest->len};
    g_array_append_val(spool->piles[pile].blocks, block);
    spool->size += block.size;
    g_byte_array_set_size(rest, 0);
    return 0;
}

static void play_calls(const GByteArray *calls, const struct trace_visitor *visitor)
{
    for (size_t at = 0; at < calls->len;) {
        const struct spooled_call *call = (const void *)(calls->data + at);
        visitor->call(visitor->context, &call->event, call->parts, call->part_count);
        at += sizeof *call + call->part_count * sizeof *call->parts;
    }
}

int call_spool_play(struct call_spool *spool, guint pile, const struct trace_visitor *visitor,
                    struct error *error)
{
    const GArray *blocks = spool->piles[pile].blocks;
    g_autoptr(GByteArray) calls = g_byte_array_new();
    for (guint i = 0; i < blocks->len; i++) {
        const struct block *block = &g_array_index(blocks, struct block, i);
        g_byte_array_set_size(calls, block->size);
        errno = EIO;
        if (pread(fileno(spool->file), calls->data, calls->len, block->offset) != calls->len)
            return error_set(error, "cannot read a temporary file in %s: %m", spool->folder);
        play_calls(calls, visitor);
    }
    play_calls(spool->piles[pile].rest, visitor);
    return 0;
}
