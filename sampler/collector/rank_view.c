#include "sampler/collector/rank_view.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policies/quantity.h"

#define SHORTEST_BASELINE_NS 1000000
/* A row that stays unfinished for this many refreshes is taken to be a hole. */
#define HOLE_PATIENCE 200

struct open_rank {
    struct rank_view view;
    char *path;
    uint32_t first_row;
    enum clock_kind clock;
    row_ref settled; /* every row before this one is in the lists below */
    unsigned waited;
    GPtrArray *lanes;
    GPtrArray *modules;
    GHashTable *module_at; /* row_ref -> struct rank_module */
};

static struct open_rank *whole(const struct rank_view *rank)
{
    return (struct open_rank *)rank;
}

static struct row_head head_at(const struct rank_view *rank, row_ref ref)
{
    struct row_head *live = (void *)((char *)rank->header + ref);
    struct row_head head = {.type = __atomic_load_n(&live->type, __ATOMIC_ACQUIRE)};
    head.size = __atomic_load_n(&live->size, __ATOMIC_RELAXED);
    if (head.size == 0 || head.size % ROW_ALIGNMENT != 0 || head.size > rank->size - ref)
        return (struct row_head){.size = ROW_ALIGNMENT};
    return head;
}

void *rank_view_row(const struct rank_view *rank, row_ref ref, enum row_type type, size_t size)
{
    if (ref < whole(rank)->first_row || ref >= rank->size || ref % ROW_ALIGNMENT != 0)
        return NULL;
    struct row_head head = head_at(rank, ref);
    return head.type == type && head.size >= size ? (char *)rank->header + ref : NULL;
}

void *rank_view_next(const struct rank_view *rank, row_ref *ref, enum row_type type, size_t size)
{
    if (*ref >= rank->size)
        return NULL;
    row_ref at = *ref == 0 ? whole(rank)->first_row : *ref + head_at(rank, *ref).size;
    while (at < rank->size) {
        struct row_head head = head_at(rank, at);
        if (head.type == type && head.size >= size) {
            *ref = at;
            return (char *)rank->header + at;
        }
        at += head.size;
    }
    return NULL;
}

static void free_module(void *pointer)
{
    struct rank_module *module = pointer;
    g_free((char *)module->file.path);
    g_free((char *)module->file.build_id);
    g_free(module);
}

static void add_module(struct open_rank *rank, row_ref ref, uint32_t size)
{
    if (size <= sizeof(struct module_row) ||
        g_hash_table_contains(rank->module_at, GUINT_TO_POINTER(ref)))
        return;
    const struct module_row *row = (void *)((char *)rank->view.header + ref);
    struct rank_module *module = g_new(struct rank_module, 1);
    *module = (struct rank_module){.start = row->start, .end = row->end, .bias = row->bias};
    module->file.path = g_strndup(row->path, size - offsetof(struct module_row, path));
    module->file.build_id =
        build_id_as_text(row->build_id, MIN(row->build_id_size, sizeof row->build_id));
    g_ptr_array_add(rank->modules, module);
    g_hash_table_insert(rank->module_at, GUINT_TO_POINTER(ref), module);
}

/* A thread may still be filling a row while later ones are whole, so the walk comes back to it. */
static void index_rows(struct open_rank *rank)
{
    char *base = (char *)rank->view.header;
    GPtrArray *lanes = rank->lanes;
    while (lanes->len > 0 && (char *)lanes->pdata[lanes->len - 1] >= base + rank->settled)
        g_ptr_array_set_size(lanes, (gint)lanes->len - 1);

    bool all_whole = true;
    for (row_ref at = rank->settled; at < rank->view.size;) {
        struct row_head head = head_at(&rank->view, at);
        if (head.type == ROW_LANE && head.size >= sizeof(struct lane_row))
            g_ptr_array_add(lanes, base + at);
        else if (head.type == ROW_MODULE)
            add_module(rank, at, head.size);
        all_whole &= head.type != 0 || rank->waited > HOLE_PATIENCE;
        at += head.size;
        if (all_whole)
            rank->settled = at;
    }
    rank->waited = all_whole ? 0 : rank->waited + 1;
}

static void take_size(struct open_rank *rank, uint32_t used, off_t file_size)
{
    uint32_t size = MIN(MIN(used, file_size), RANK_FILE_MAX_BYTES);
    rank->view.size = MAX(rank->view.size, size - size % ROW_ALIGNMENT);
}

bool rank_view_refresh(struct rank_view *view)
{
    struct open_rank *rank = whole(view);
    uint32_t used = __atomic_load_n(&view->header->used, __ATOMIC_ACQUIRE);
    struct stat status;
    if (used > view->size && stat(rank->path, &status) == 0)
        take_size(rank, used, status.st_size);
    if (rank->settled >= view->size)
        return false;
    index_rows(rank);
    return true;
}

void rank_view_prefetch(const struct rank_view *rank)
{
    const GPtrArray *lanes = whole(rank)->lanes;
    __builtin_prefetch(&rank->header->state);
    __builtin_prefetch(&rank->header->init_returned);
    __builtin_prefetch(&rank->header->paused_since);
    __builtin_prefetch(&rank->ns_per_tick);
    if (lanes->len > 0)
        __builtin_prefetch(lanes->pdata[0]);
}

const struct lane_row *const *rank_view_lanes(const struct rank_view *rank, unsigned *count)
{
    *count = whole(rank)->lanes->len;
    return (const struct lane_row *const *)whole(rank)->lanes->pdata;
}

void rank_view_add_module(struct rank_view *rank, const struct rank_module *module)
{
    struct rank_module *copy = g_new(struct rank_module, 1);
    *copy = *module;
    copy->file.path = g_strdup(module->file.path);
    copy->file.build_id = g_strdup(module->file.build_id);
    g_ptr_array_insert(whole(rank)->modules, 0, copy);
}

static const struct rank_module *module_holding(const struct rank_view *rank, uint64_t address)
{
    const GPtrArray *modules = whole(rank)->modules;
    for (unsigned i = modules->len; i-- > 0;) {
        const struct rank_module *module = modules->pdata[i];
        if (address >= module->start && address < module->end)
            return module;
    }
    return NULL;
}

bool rank_view_knows(const struct rank_view *rank, uint64_t address)
{
    return module_holding(rank, address) != NULL;
}

static struct bundle_location locate_in(const struct rank_module *module, uint64_t address)
{
    if (module == NULL || module->file.path == NULL)
        return (struct bundle_location){NULL, address};
    return (struct bundle_location){&module->file, address - module->bias};
}

struct bundle_location rank_view_locate(struct rank_view *rank, uint64_t address)
{
    return locate_in(module_holding(rank, address), address);
}

struct bundle_location rank_view_locate_site(struct rank_view *rank, const struct site_row *site)
{
    return locate_in(g_hash_table_lookup(whole(rank)->module_at, GUINT_TO_POINTER(site->module)),
                     site->address);
}

static void take_rate(struct rank_view *rank, struct clock_anchor from, struct clock_anchor to)
{
    if (whole(rank)->clock == CLOCK_KIND_CYCLES)
        rank->ns_per_tick =
            (double)(to.monotonic_ns - from.monotonic_ns) / (double)MAX(to.ticks - from.ticks, 1);
}

static bool is_later(struct clock_anchor start, struct clock_anchor anchor)
{
    return anchor.ticks > start.ticks && anchor.monotonic_ns > start.monotonic_ns &&
           anchor.monotonic_ns - start.monotonic_ns >= SHORTEST_BASELINE_NS;
}

void rank_view_calibrate(struct rank_view *rank, struct clock_anchor later)
{
    struct clock_anchor started = rank->header->started;
    if (!is_later(started, later))
        return;
    rank->latest = later;
    take_rate(rank, started, later);
}

/* After a reboot, or in another time namespace, the rank's anchor and ours make no pair. */
static void calibrate_now(struct open_rank *rank)
{
    struct clock_anchor started = rank->view.header->started;
    struct clock_anchor now = clock_anchor_take(rank->clock);
    uint64_t shift =
        (now.realtime_ns - started.realtime_ns) - (now.monotonic_ns - started.monotonic_ns);
    rank->view.latest = started;
    rank->view.ns_per_tick = 1;
    if (is_later(started, now) && shift + NS_PER_SECOND < 2 * NS_PER_SECOND) {
        rank_view_calibrate(&rank->view, now);
    } else if (rank->clock == CLOCK_KIND_CYCLES) {
        g_usleep(SHORTEST_BASELINE_NS / 1000);
        take_rate(&rank->view, now, clock_anchor_take(rank->clock));
    }
}

uint64_t rank_view_ns(const struct rank_view *rank, uint64_t ticks)
{
    double ns = (double)ticks * rank->ns_per_tick + 0.5;
    return ns < 0x1p62 ? (uint64_t)ns : UINT64_C(1) << 62;
}

uint64_t rank_view_instant(const struct rank_view *rank, uint64_t ticks)
{
    struct clock_anchor started = rank->header->started;
    if (ticks == 0)
        return 0;
    if (ticks < started.ticks)
        return started.monotonic_ns - rank_view_ns(rank, started.ticks - ticks);
    return started.monotonic_ns + rank_view_ns(rank, ticks - started.ticks);
}

static int refuse(struct error *error, const char *path, const char *why)
{
    errno = EBADMSG;
    return error_set(error, "%s %s", path, why);
}

static int check_header(struct open_rank *rank, off_t file_size, struct error *error)
{
    const struct rank_header *header = rank->view.header;
    if (header->magic != RANK_FILE_MAGIC)
        return refuse(error, rank->path, "is not a rank file");
    if (header->version != RANK_FILE_VERSION || header->calls_checksum != calls_checksum())
        return refuse(error, rank->path, "was written by another build of mpiprof");
    rank->settled = rank->first_row = header->first_row;
    rank->clock = header->clock;
    if (rank->first_row < sizeof *header || rank->first_row % ROW_ALIGNMENT != 0 ||
        rank->first_row > header->used || rank->clock > CLOCK_KIND_CYCLES ||
        header->state > RANK_FINALIZED)
        return refuse(error, rank->path, "has a damaged header");
    /* A live rank may have grown its file since it was measured. */
    uint32_t used = __atomic_load_n(&header->used, __ATOMIC_ACQUIRE);
    struct stat status;
    if (used > file_size && stat(rank->path, &status) == 0)
        file_size = status.st_size;
    if (used > file_size)
        return refuse(error, rank->path, "is cut short");
    take_size(rank, used, file_size);
    return 0;
}

/* Maps the most that the file can grow to, so that pointers into it stay good. */
static int map_file(struct open_rank *rank, struct error *error)
{
    struct stat status;
    int result = -1;
    int fd = open(rank->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 && (errno == ELOOP || errno == EISDIR))
        return refuse(error, rank->path, "is not a regular file");
    if (fd < 0 || fstat(fd, &status) != 0) {
        error_set(error, "cannot open %s: %m", rank->path);
    } else if (!S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof(struct rank_header)) {
        refuse(error, rank->path, "is cut short, or not a regular file");
    } else {
        void *mapping = mmap(NULL, RANK_FILE_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        rank->view.header = mapping == MAP_FAILED ? NULL : mapping;
        result = mapping == MAP_FAILED ? error_set(error, "cannot map %s: %m", rank->path)
                                       : check_header(rank, status.st_size, error);
    }
    if (fd >= 0)
        close(fd);
    return result;
}

static void read_plan(struct rank_view *rank)
{
    row_ref ref = 0;
    const struct plan_row *row = rank_view_next(rank, &ref, ROW_PLAN, sizeof *row + 1);
    size_t room = row == NULL ? 0 : head_at(rank, ref).size - sizeof *row;
    char *text = g_strndup(row == NULL ? "" : row->text, room);
    if (plan_parse(text, &rank->plan, NULL) != 0) {
        plan_init(&rank->plan);
        text[0] = '\0';
    }
    rank->plan_text = text;
}

struct rank_view *rank_view_open(const char *path, struct error *error)
{
    struct open_rank *rank = g_new0(struct open_rank, 1);
    rank->path = g_strdup(path);
    const char *name = strrchr(rank->path, '/');
    const char *dot = strchr(name == NULL ? rank->path : name, '.');
    rank->view.id = dot == NULL ? "" : dot + 1;
    rank->lanes = g_ptr_array_new();
    rank->modules = g_ptr_array_new_with_free_func(free_module);
    rank->module_at = g_hash_table_new(NULL, NULL);
    if (map_file(rank, error) != 0) {
        rank_view_close(&rank->view);
        return NULL;
    }
    index_rows(rank);
    read_plan(&rank->view);
    calibrate_now(rank);
    return &rank->view;
}

void rank_view_close(struct rank_view *view)
{
    if (view == NULL)
        return;
    int saved_errno = errno;
    struct open_rank *rank = whole(view);
    if (view->header != NULL)
        munmap(view->header, RANK_FILE_MAX_BYTES);
    g_hash_table_unref(rank->module_at);
    g_ptr_array_unref(rank->modules);
    g_ptr_array_unref(rank->lanes);
    g_free((char *)view->plan_text);
    g_free(rank->path);
    g_free(rank);
    errno = saved_errno;
}

bool rank_file_has_ended(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT || errno == ELOOP;
    /* Another process may be making this test, and only then is a shared lock refused too. */
    bool ended = flock(fd, LOCK_EX | LOCK_NB) == 0 || flock(fd, LOCK_SH | LOCK_NB) != 0 ||
                 flock(fd, LOCK_EX | LOCK_NB) == 0;
    close(fd);
    return ended;
}

bool rank_view_has_ended(const struct rank_view *rank)
{
    return rank_file_has_ended(whole(rank)->path);
}
