#include "tests/unit/collector/fake_node.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/environment.h"
#include "common/results.h"

#define FILE_BYTES (512 << 10)
#define RING_EVENTS 16
#define ROUND_UP(size) (((size) + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT)

struct fake_node fake_node;

void fake_node_setup(void)
{
    fake_node.root = g_strdup("/dev/shm/mpiprof-test.XXXXXX");
    ck_assert_ptr_nonnull(g_mkdtemp(fake_node.root));
    fake_node.folder = g_build_filename(fake_node.root, "scratch", "node", NULL);
    fake_node.results = g_build_filename(fake_node.root, "results", NULL);
    fake_node.bundle = g_build_filename(fake_node.results, "nodes", "node.bundle", NULL);
    ck_assert_int_eq(g_mkdir_with_parents(fake_node.results, 0700), 0);
    plan_init(&fake_node.plan);
    fake_node.plan.mode = PLAN_FULL;
    fake_node.plan.cpu_samples_hz = 0;
    g_strlcpy(fake_node.plan.counters, "off", sizeof fake_node.plan.counters);
}

void fake_node_probe_everything(void)
{
    g_autofree char *events =
        g_build_filename(g_getenv("SOURCE_DIR"), "sampler/collector/counters/events", NULL);
    g_setenv("MPIPROF_EVENTS", events, TRUE);
    fake_node.plan.cpu_samples_hz = 1000;
    fake_node.plan.counters[0] = '\0';
    fake_node.plan.trace = true;
}

void fake_node_teardown(void)
{
    path_remove(fake_node.root, NULL);
    g_free(fake_node.root);
    g_free(fake_node.folder);
    g_free(fake_node.results);
    g_free(fake_node.bundle);
}

void *fake_rank_add_row(struct fake_rank *rank, enum row_type type, size_t size)
{
    struct row_head *head = (void *)((char *)rank->header + rank->header->used);
    ck_assert_uint_le(rank->header->used + ROUND_UP(size), FILE_BYTES);
    *head = (struct row_head){ROUND_UP(size), type};
    __atomic_add_fetch(&rank->header->used, head->size, __ATOMIC_RELEASE);
    return head;
}

row_ref fake_rank_ref(const struct fake_rank *rank, const void *row)
{
    return (row_ref)((const char *)row - (const char *)rank->header);
}

static struct rank_header *map_new_file(const char *path)
{
    int fd = -1;
    while (fd < 0) { /* a packer may remove the folder just as it is made */
        g_mkdir_with_parents(fake_node.folder, 0700);
        fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    ck_assert(ftruncate(fd, FILE_BYTES) == 0 && flock(fd, LOCK_SH) == 0);
    void *mapping = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert(mapping != MAP_FAILED && madvise(mapping, FILE_BYTES, MADV_DONTFORK) == 0);
    close(fd);
    return mapping;
}

static void add_plan(struct fake_rank *rank)
{
    struct plan_row *row = fake_rank_add_row(rank, ROW_PLAN, 1024);
    ck_assert_int_ge(plan_format(&fake_node.plan, row->text, 1024 - sizeof *row), 0);
}

struct fake_rank fake_rank_start(int number)
{
    g_autofree char *draft = g_strdup_printf("%s/.draft.%d", fake_node.folder, number);
    struct fake_rank rank = {
        .header = map_new_file(draft),
        .path = g_strdup_printf("%s/" RANK_FILE_PREFIX "%d", fake_node.folder, number),
    };
    struct clock_anchor now = clock_anchor_take(CLOCK_KIND_MONOTONIC);
    *rank.header = (struct rank_header){
        .magic = RANK_FILE_MAGIC,
        .version = RANK_FILE_VERSION,
        .calls_checksum = calls_checksum(),
        .first_row = ROUND_UP(sizeof(struct rank_header)),
        .used = ROUND_UP(sizeof(struct rank_header)),
        .state = RANK_RUNNING,
        .pid = getpid(),
        .rank = number,
        .size = 4096,
        .world_key = 42,
        .started = now,
        .init_entered = now.ticks,
        .init_returned = now.ticks,
        .executable = "/bin/app",
    };
    if (fake_node.plan.trace) {
        rank.header->flags = RANK_SAMPLED;
        ck_assert_int_gt(
            readlink("/proc/self/exe", rank.header->executable, sizeof rank.header->executable - 1),
            0);
    }
    add_plan(&rank);
    rank.lane = fake_rank_add_row(&rank, ROW_LANE, sizeof *rank.lane);
    rank.lane->thread_id = getpid();
    rank.lane->counts[call_id_of("MPI_Barrier")] = number + 1;
    ck_assert_int_eq(rename(draft, rank.path), 0);
    return rank;
}

static void fill_sites(struct fake_rank *rank, const struct module_row *module)
{
    struct region_row *outer = fake_rank_add_row(rank, ROW_REGION, sizeof *outer);
    struct region_row *inner = fake_rank_add_row(rank, ROW_REGION, sizeof *inner);
    *inner = (struct region_row){inner->head, fake_rank_ref(rank, outer), 3, 700, "solve"};
    struct stack_row *stack = fake_rank_add_row(rank, ROW_STACK, sizeof *stack + 16);
    stack->depth = 2;
    stack->addresses[0] = 0x5123;
    stack->addresses[1] = 0x9000;
    struct site_row *site = fake_rank_add_row(rank, ROW_SITE, sizeof *site);
    site->figures = (struct site_figures){5, 600, UINT64_C(3) << 30, 8, 200, 1, 2.5};
    site->address = 0x5123;
    site->call = call_id_of("MPI_Send");
    site->module = fake_rank_ref(rank, module);
    site->region = fake_rank_ref(rank, inner);
    site->stack = fake_rank_ref(rank, stack);
}

void fake_rank_fill_tables(struct fake_rank *rank)
{
    struct module_row *module = fake_rank_add_row(rank, ROW_MODULE, sizeof *module + 16);
    *module = (struct module_row){module->head, 0x5000, 0x6000, 0x4000, 2, {0xab, 0x01}};
    g_strlcpy(module->path, "/bin/app", 16);
    fill_sites(rank, module);
    struct pair_row *pair = fake_rank_add_row(rank, ROW_PAIR, sizeof *pair);
    *pair = (struct pair_row){pair->head, 7, 1, 2, 3, 4};
    struct sizes_row *sizes = fake_rank_add_row(rank, ROW_SIZES, sizeof *sizes);
    sizes->call = call_id_of("MPI_Send");
    sizes->bins[SIZE_BINS - 1] = 5;
    struct comm_row *comm = fake_rank_add_row(rank, ROW_COMM, sizeof *comm);
    *comm = (struct comm_row){comm->head, 99, 4, 0, 1, 0, call_id_of("MPI_Comm_split"), "rows"};
    for (int lane = 0; lane < 2; lane++) {
        struct comm_use_row *use = fake_rank_add_row(rank, ROW_COMM_USE, sizeof *use);
        *use = (struct comm_use_row){use->head, fake_rank_ref(rank, comm), 10, 20, 30, 40};
    }
    struct other_row *other = fake_rank_add_row(rank, ROW_OTHER, sizeof *other);
    other->sites[call_id_of("MPI_Recv")] = (struct site_figures){.count = 11, .ticks = 12};
}

struct trace_ring_row *fake_rank_add_ring(struct fake_rank *rank)
{
    struct trace_ring_row *ring = fake_rank_add_row(
        rank, ROW_TRACE_RING, sizeof *ring + RING_EVENTS * sizeof(struct trace_event));
    ring->lane = fake_rank_ref(rank, rank->lane);
    ring->capacity = RING_EVENTS;
    return ring;
}

bool fake_ring_record(struct trace_ring_row *ring)
{
    if (ring->written - __atomic_load_n(&ring->taken, __ATOMIC_ACQUIRE) == RING_EVENTS)
        return false;
    uint64_t now = clock_monotonic_ns();
    ring->events[ring->written % RING_EVENTS] = (struct trace_event){
        now, now + 1, .count = 1, .site = ring->lane, .peer = 1, .call = call_id_of("MPI_Send")};
    __atomic_add_fetch(&ring->written, 1, __ATOMIC_RELEASE);
    return true;
}

/* Most of a file is zeros that nothing reads, so the words that are in use get most changes. */
void scribble(void *memory, size_t size, GRand *random)
{
    uint32_t *words = memory;
    int count = (int)(size / sizeof *words);
    for (int changes = g_rand_int_range(random, 1, 12); changes > 0; changes--) {
        int at = g_rand_int_range(random, 0, count);
        for (int tries = g_rand_int_range(random, 0, 2000); tries > 0 && words[at] == 0; tries--)
            at = g_rand_int_range(random, 0, count);
        const uint32_t values[] = {0, UINT32_MAX, g_rand_int(random), words[at] + ROW_ALIGNMENT,
                                   g_rand_int(random) % 16};
        words[at] = values[g_rand_int_range(random, 0, G_N_ELEMENTS(values))];
    }
}

void fake_lane_enter(struct lane_row *lane, const char *call, int32_t peer)
{
    lane->counts[call_id_of(call)]++;
    lane->open = (uint64_t)(uint32_t)peer << 32 | call_id_of(call);
}

void fake_rank_finalize(struct fake_rank *rank)
{
    struct rank_header *header = rank->header;
    header->finalize_entered = header->finalize_returned = header->exited = clock_monotonic_ns();
    header->state = RANK_FINALIZED;
}

void fake_rank_end(struct fake_rank *rank)
{
    munmap(rank->header, FILE_BYTES);
    g_clear_pointer(&rank->path, g_free);
}

static int take_record(struct shipped *shipped, int id)
{
    static struct bundle_calls calls;
    struct bundle_site site;
    struct bundle_note note;
    if (id == BUNDLE_RANK)
        g_ptr_array_add(shipped->ranks, g_new0(struct shipped_rank, 1));
    static struct shipped_rank nobody;
    struct shipped_rank *rank =
        shipped->ranks->len > 0 ? shipped->ranks->pdata[shipped->ranks->len - 1] : &nobody;
    const struct {
        const struct bundle_type *type;
        void *record;
    } targets[] = {
        {&bundle_rank_type, &rank->rank},      {&bundle_calls_type, &calls},
        {&bundle_looks_type, &rank->looks},    {&bundle_region_type, &rank->region},
        {&bundle_stack_type, &rank->stack},    {&bundle_site_type, &site},
        {&bundle_pair_type, &rank->pair},      {&bundle_sizes_type, &rank->sizes},
        {&bundle_comm_type, &rank->comm},      {&bundle_note_type, &note},
        {&bundle_open_call_type, &rank->open}, {&placement_record_type, &rank->placement},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        if (targets[i].type->id != (uint32_t)id)
            continue;
        if (bundle_decode(shipped->reader, targets[i].type, targets[i].record, &shipped->failure))
            return -1;
        if (targets[i].record == &site)
            rank->sites[site.kind] = site;
    }
    for (uint32_t i = 0; id == BUNDLE_CALLS && i < calls.length; i++) {
        if (g_str_equal(calls.calls[i].call->name, "MPI_Barrier"))
            rank->barriers = calls.calls[i].count;
    }
    shipped->notes += id == BUNDLE_NOTE;
    return 0;
}

struct shipped shipped_read(const char *path)
{
    struct shipped shipped = {.reader = bundle_reader_create(),
                              .ranks = g_ptr_array_new_with_free_func(g_free)};
    bundle_reader_open(shipped.reader, path, NULL);
    for (int id; (id = bundle_next(shipped.reader, &shipped.failure)) != 0;)
        shipped.failures += id < 0 || take_record(&shipped, id) != 0;
    return shipped;
}

void shipped_clear(struct shipped *shipped)
{
    g_ptr_array_unref(shipped->ranks);
    bundle_reader_destroy(shipped->reader);
}

const struct shipped_rank *shipped_rank(const struct shipped *shipped, int number)
{
    const struct shipped_rank *found = NULL;
    unsigned copies = 0;
    for (unsigned i = 0; i < shipped->ranks->len; i++) {
        const struct shipped_rank *rank = shipped->ranks->pdata[i];
        copies += rank->rank.rank == number;
        found = rank->rank.rank == number ? rank : found;
    }
    ck_assert_msg(copies == 1, "rank %d is there %u times", number, copies);
    return found;
}

void assert_all_shipped(unsigned count)
{
    SHIPPED shipped = shipped_read(fake_node.bundle);
    ck_assert_msg(shipped.failures == 0, "%s", shipped.failure.text);
    ck_assert_uint_eq(shipped.notes, 0);
    ck_assert_uint_eq(shipped.ranks->len, count);
    for (unsigned number = 0; number < count; number++)
        ck_assert_uint_eq(shipped_rank(&shipped, (int)number)->barriers, number + 1);
    ck_assert(!g_file_test(fake_node.folder, G_FILE_TEST_EXISTS));
}
