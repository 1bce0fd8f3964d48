#include "tests/generator/synthetic_job.h"

#include <glib.h>
#include <math.h>
#include <unistd.h>

#include "policies/draw.h"
#include "policies/rank_choice.h"
#include "tests/generator/synthetic_trace.h"

#define NS(seconds) ((uint64_t)((seconds)*1e9))
#define INIT_NS NS(0.3)
#define STEPS 1000
#define NEIGHBOURS 6
#define HEAVY_LOAD 1.5

const struct synthetic_job synthetic_job_defaults = {
    .ranks = 1000,
    .ranks_per_node = 128,
    .runs = 1,
    .plan = "adaptive",
    .domain = "",
    .seed = 1,
    .seconds = 60,
    .looks = 400,
    .look_odds = 1,
    .executable = "/opt/apps/stencil",
    .first_site = 0x1000,
    .site_spacing = 0x40,
    .started_realtime_ns = NS(1.7e9),
};

enum {
    ALLREDUCE,
    WAITALL,
    ISEND
};

static const struct {
    const char *name;
    uint32_t count, sites;
    double weight; /* its part of the time in MPI */
    double bytes_sent, bytes_received;
} program[] = {
    [ALLREDUCE] = {"MPI_Allreduce", 3 * STEPS, 12, 0.5, 8, 8},
    [WAITALL] = {"MPI_Waitall", 2 * STEPS, 8, 0.3, 0, 0},
    [ISEND] = {"MPI_Isend", 2 * NEIGHBOURS *STEPS, 24, 0.06, 32768, 0},
    {"MPI_Irecv", 2 * NEIGHBOURS *STEPS, 24, 0.02, 0, 32768},
    {"MPI_Bcast", STEPS / 10, 20, 0.05, 0, 4096},
    {"MPI_Alltoallv", STEPS / 50, 2, 0.03, 1 << 20, 1 << 20},
    {"MPI_Barrier", STEPS / 20, 5, 0.02, 0, 0},
    {"MPI_Reduce", STEPS / 10, 10, 0.01, 64, 0},
    {"MPI_File_write_at_all", 10, 1, 0.008, 8 << 20, 0},
    {"MPI_Gather", 10, 2, 0.001, 512, 0},
    {"MPI_Comm_split", 2, 2, 0.0009, 0, 0},
    {"MPI_Type_commit", 6, 6, 0.0001, 0, 0},
};
#define CALLS G_N_ELEMENTS(program)

struct generator {
    const struct synthetic_job *job;
    struct plan plan;
    struct rank_choice choice;
    const struct call_info *calls[CALLS], *init, *finalize;
    struct bundle_module module;
    struct bundle_writer *writer;
    struct synthetic_truth truth;
    uint64_t stream, position; /* of the random numbers */
};

struct synthetic_rank {
    uint32_t rank, run;
    bool sampled, is_coupler;
    double mpi_seconds, size_factor;
    uint64_t counts[CALLS];
    double seconds[CALLS];
};

static double uniform_at(uint64_t stream, uint64_t position)
{
    return ((double)(draw_hash(stream, position) >> 11) + 0.5) * 0x1p-53;
}

static double uniform(struct generator *generator)
{
    return uniform_at(generator->stream, generator->position++);
}

static double log_normal(struct generator *generator, double deviation)
{
    double radius = sqrt(-2 * log(uniform(generator)));
    return exp(deviation * radius * cos(2 * G_PI * uniform(generator)));
}

static double compute_share(struct generator *generator, const struct synthetic_rank *rank)
{
    const struct synthetic_job *job = generator->job;
    uint32_t slow = generator->truth.slow_rank;
    if (rank->is_coupler)
        return 0.05;
    if (job->load == LOAD_SKEWED)
        return 1 - fmin(0.95, 0.1 * log_normal(generator, 0.8));
    bool is_heavy = job->load == LOAD_EVEN || (job->load == LOAD_HALVES && rank->rank % 2 == 1) ||
                    (job->load == LOAD_ONE_SLOW && rank->rank == slow) ||
                    (job->load == LOAD_SLOW_NODE &&
                     rank->rank / job->ranks_per_node == slow / job->ranks_per_node);
    return (is_heavy ? 0.85 : 0.85 / HEAVY_LOAD) * log_normal(generator, 0.002);
}

static struct synthetic_rank make_rank(struct generator *generator, uint32_t run, uint32_t number)
{
    const struct synthetic_job *job = generator->job;
    bool skewed = job->load == LOAD_SKEWED;
    struct synthetic_rank rank = {
        .rank = number,
        .run = run,
        .sampled = rank_choice_prepared_reason(&generator->choice, number) != RANK_NOT_CHOSEN,
        .is_coupler = number >= job->ranks - job->coupler_ranks,
        .size_factor = log_normal(generator, skewed ? 0.8 : 0.05),
    };
    rank.mpi_seconds = job->seconds * (1 - compute_share(generator, &rank));
    double weights = 0;
    for (size_t call = 0; call < CALLS; call++) {
        rank.seconds[call] = program[call].weight * log_normal(generator, skewed ? 0.5 : 0.1);
        weights += rank.seconds[call];
        double extra = call == ISEND ? STEPS * uniform(generator) : 0;
        rank.counts[call] = program[call].count + (uint64_t)extra;
    }
    for (size_t call = 0; call < CALLS; call++)
        rank.seconds[call] *= rank.mpi_seconds / weights;
    return rank;
}

static uint64_t run_start(const struct synthetic_job *job, uint32_t run)
{
    return NS(100 + run * (job->seconds + 2));
}

static struct bundle_rank write_identity(struct generator *generator,
                                         const struct synthetic_rank *rank)
{
    const struct synthetic_job *job = generator->job;
    uint64_t start = run_start(job, rank->run), end = start + INIT_NS + NS(job->seconds);
    struct bundle_rank record = {
        .world_key = rank->run + 1,
        .rank = (int32_t)rank->rank,
        .size = (int32_t)job->ranks,
        .launcher_rank = (int32_t)rank->rank,
        .launcher_size = (int32_t)job->ranks,
        .pid = (int32_t)(1000 + rank->rank % job->ranks_per_node),
        .step_id = rank->run,
        .state = job->hung ? RANK_RUNNING : RANK_FINALIZED,
        .flags = RANK_LINKS_MPI | (rank->sampled ? RANK_SAMPLED : 0),
        .abi = ABI_OPEN_MPI,
        .lanes = 1,
        .watch = WATCH_WHOLE,
        .end = job->hung ? END_SEEN : END_EXITED,
        .executable = rank->is_coupler ? "/opt/apps/coupler" : job->executable,
        .library = "Open MPI v4.1.4, synthetic",
        .plan = job->plan,
        .started_realtime_ns = job->started_realtime_ns + start,
        .started_at = start,
        .init_entered_at = start + (uint64_t)(1e7 * uniform(generator)) + 1,
        .init_returned_at = start + INIT_NS,
        .finalize_entered_at = job->hung ? 0 : end,
        .finalize_returned_at = job->hung ? 0 : end + NS(0.05 * uniform(generator)),
        .ended_at = job->hung ? end : end + NS(0.06),
        .idle_ns = job->hung ? NS(job->seconds / 2) : 0,
        .idle_known = job->hung,
        .cpu_ns = job->hung ? 0 : NS(job->seconds * (1 - 0.01 * uniform(generator))),
        .peak_memory_bytes = job->hung ? 0 : (uint64_t)(rank->size_factor * 0x1p28),
    };
    bundle_write(generator->writer, &bundle_rank_type, &record);
    return record;
}

/* The call that a look finds the rank in, or CALLS. */
static size_t look_at(struct generator *generator, const struct synthetic_rank *rank, uint32_t look)
{
    const struct synthetic_job *job = generator->job;
    uint64_t node_stream = generator->stream + 1 + rank->rank / job->ranks_per_node;
    bool is_shared = job->looks_shared > 0 && uniform_at(node_stream, 2 * look) < job->looks_shared;
    double phase = is_shared ? uniform_at(node_stream, 2 * look + 1) : uniform(generator);
    double moment =
        phase * (job->seconds / job->look_odds + rank->mpi_seconds * (1 - 1 / job->look_odds));
    size_t call = moment < rank->mpi_seconds ? 0 : CALLS;
    while (call < CALLS && (moment -= rank->seconds[call]) >= 0)
        call++;
    return call;
}

static void write_calls_and_looks(struct generator *generator, const struct synthetic_rank *rank)
{
    const struct synthetic_job *job = generator->job;
    uint64_t found[CALLS + 1] = {0}, look_ns = NS(job->seconds) / MAX(job->looks, 1);
    struct bundle_looks looks = {.looks = job->looks,
                                 .effective_looks = job->looks,
                                 .looked_ns = look_ns * job->looks,
                                 .bins = MIN(job->looks, 50)};
    for (uint32_t bin = 0, look = 0; bin < looks.bins; bin++) {
        uint32_t first = look, inside = 0;
        for (; look < (bin + 1) * job->looks / looks.bins; look++) {
            size_t call = look_at(generator, rank, look);
            found[call]++;
            inside += call < CALLS;
        }
        looks.percent_inside[bin] = (uint8_t)(100 * inside / MAX(look - first, 1));
        looks.looks_inside += inside;
    }
    looks.inside_ns = looks.looks_inside * look_ns;
    looks.bin_ns = NS(job->seconds) / MAX(looks.bins, 1);
    looks.late_looks = job->look_odds > 1 ? job->looks / 2 : 0;

    static struct bundle_calls calls;
    calls.length = 0;
    calls.calls[calls.length++] = (struct bundle_call_count){generator->init, 1, 0};
    for (size_t call = 0; call < CALLS; call++)
        calls.calls[calls.length++] = (struct bundle_call_count){
            generator->calls[call], rank->counts[call], found[call] * look_ns};
    if (!job->hung)
        calls.calls[calls.length++] = (struct bundle_call_count){generator->finalize, 1, 0};
    bundle_write(generator->writer, &bundle_calls_type, &calls);
    if (job->looks > 0)
        bundle_write(generator->writer, &bundle_looks_type, &looks);
}

/* A call's first site takes half of it, the next half of the rest, and so on. */
static double site_share(size_t call, uint32_t site)
{
    return exp2(-(double)MIN(site + 1, program[call].sites - 1));
}

static struct bundle_location site_location(const struct generator *generator, uint32_t number)
{
    const struct synthetic_job *job = generator->job;
    return (struct bundle_location){&generator->module,
                                    job->first_site + number * job->site_spacing};
}

static void write_sites(struct generator *generator, const struct synthetic_rank *rank)
{
    uint32_t number = 0;
    for (size_t call = 0; call < CALLS; call++) {
        uint32_t sites = program[call].sites;
        for (uint32_t site = 0; site < sites; site++) {
            uint64_t count =
                rank->counts[call] / sites + (site == 0 ? rank->counts[call] % sites : 0);
            uint64_t ns = NS(rank->seconds[call] * site_share(call, site));
            double size = (double)count * rank->size_factor;
            struct bundle_site record = {
                .call = generator->calls[call],
                .where = site_location(generator, number++),
                .count = count,
                .ns = ns,
                .max_ns = (uint64_t)((double)ns / sqrt((double)count)),
                .bytes_sent = (uint64_t)(size * program[call].bytes_sent),
                .bytes_received = (uint64_t)(size * program[call].bytes_received),
            };
            bundle_write(generator->writer, &bundle_site_type, &record);
        }
    }
}

static void write_traffic(struct generator *generator, const struct synthetic_rank *rank)
{
    int64_t ranks = generator->job->ranks, side = (int64_t)cbrt((double)ranks) + 1;
    const int64_t strides[NEIGHBOURS] = {1, -1, side, -side, side * side, -side * side};
    uint64_t messages = rank->counts[ISEND] / NEIGHBOURS;
    uint64_t bytes = (uint64_t)((double)messages * program[ISEND].bytes_sent * rank->size_factor);
    for (int i = 0; i < NEIGHBOURS; i++) {
        int32_t peer = (int32_t)(((rank->rank + strides[i]) % ranks + ranks) % ranks);
        bundle_write(generator->writer, &bundle_pair_type,
                     &(struct bundle_pair){peer, messages, bytes, messages, bytes});
    }
    struct bundle_comm world = {
        .id = 1, .size = (int32_t)ranks, .rank = (int32_t)rank->rank, .name = "MPI_COMM_WORLD"};
    for (size_t call = 0; call < CALLS; call++) {
        double size = (program[call].bytes_sent + program[call].bytes_received) * rank->size_factor;
        struct bundle_sizes sizes = {.call = generator->calls[call]};
        sizes.bins[g_bit_storage((gulong)size)] = rank->counts[call];
        if (size > 0)
            bundle_write(generator->writer, &bundle_sizes_type, &sizes);
        if (call == WAITALL)
            continue;
        world.calls += rank->counts[call];
        world.ns += NS(rank->seconds[call]);
        world.bytes_sent += (uint64_t)(size * (double)rank->counts[call]);
    }
    bundle_write(generator->writer, &bundle_comm_type, &world);
}

/* All wait for the slow rank, which is outside MPI. */
static void write_open_call(struct generator *generator, const struct synthetic_rank *rank)
{
    bool waits = rank->rank != generator->truth.slow_rank;
    struct bundle_open_call record = {.call = waits ? generator->calls[ALLREDUCE] : NULL,
                                      .peer = PEER_NONE,
                                      .where = site_location(generator, waits ? 0 : 12),
                                      .for_ns = NS(generator->job->seconds / 2),
                                      .for_known = true};
    bundle_write(generator->writer, &bundle_open_call_type, &record);
}

static void add_to_truth(struct generator *generator, const struct synthetic_rank *rank)
{
    struct synthetic_truth *truth = &generator->truth;
    truth->mpi_seconds += rank->mpi_seconds;
    truth->last_rank_mpi_seconds = rank->mpi_seconds;
    truth->longest_compute_seconds =
        MAX(truth->longest_compute_seconds, generator->job->seconds - rank->mpi_seconds);
    truth->isend_count += rank->counts[ISEND];
    truth->isend_bytes +=
        (double)rank->counts[ISEND] * program[ISEND].bytes_sent * rank->size_factor;
    truth->allreduce_seconds += rank->seconds[ALLREDUCE];
    truth->costliest_allreduce_site_seconds += rank->seconds[ALLREDUCE] * site_share(ALLREDUCE, 0);
}

static struct bundle_rank write_rank(struct generator *generator, uint32_t run, uint32_t number)
{
    struct synthetic_rank rank = make_rank(generator, run, number);
    struct bundle_rank identity = write_identity(generator, &rank);
    write_calls_and_looks(generator, &rank);
    if (rank.sampled) {
        write_sites(generator, &rank);
        write_traffic(generator, &rank);
    }
    if (generator->job->hung)
        write_open_call(generator, &rank);
    if (generator->job->write_probes != NULL)
        generator->job->write_probes(generator->job, generator->writer, number, rank.sampled,
                                     generator->job->seconds - rank.mpi_seconds);
    if (run == generator->job->runs - 1)
        add_to_truth(generator, &rank);
    return identity;
}

static int write_node(struct generator *generator, const char *folder, uint32_t node,
                      struct error *error)
{
    const struct synthetic_job *job = generator->job;
    g_autofree char *name = g_strdup_printf("node%u%s", node, job->domain);
    g_autofree char *path = g_strconcat(folder, "/", name, BUNDLE_SUFFIX, NULL);
    unlink(path);
    int fd = bundle_file_open(path, error), status = 0;
    if (fd < 0)
        return -1;
    generator->writer = bundle_writer_create(name);
    uint32_t first = node * job->ranks_per_node, end = MIN(first + job->ranks_per_node, job->ranks);
    for (uint32_t run = 0; status == 0 && run < job->runs; run++) {
        for (uint32_t rank = first; status == 0 && rank < end; rank++) {
            struct bundle_rank written = write_rank(generator, run, rank);
            if (job->traced_rounds > 0 && (written.flags & RANK_SAMPLED))
                status = synthetic_trace_write(folder, name, &written, job->traced_rounds, error);
        }
        if (status == 0)
            status = bundle_writer_flush(generator->writer, fd, error);
    }
    bundle_writer_destroy(generator->writer);
    bundle_file_seal(fd);
    close(fd);
    return status;
}

int synthetic_job_write(const struct synthetic_job *job, const char *results,
                        struct synthetic_truth *truth, struct error *error)
{
    g_autofree struct generator *generator = g_new0(struct generator, 1);
    generator->job = job;
    generator->stream = draw_hash(job->seed, 0);
    generator->module = (struct bundle_module){.path = job->executable, .build_id = ""};
    generator->truth.slow_rank = (uint32_t)(uniform(generator) * (job->ranks - job->coupler_ranks));
    generator->init = call_info(call_id_of("MPI_Init"));
    generator->finalize = call_info(call_id_of("MPI_Finalize"));
    for (size_t call = 0; call < CALLS; call++)
        generator->calls[call] = call_info(call_id_of(program[call].name));
    if (plan_parse(job->plan, &generator->plan, error) < 0)
        return -1;
    rank_choice_prepare(&generator->choice, &generator->plan, job->ranks);

    g_autofree char *folder = g_build_filename(results, BUNDLE_FOLDER, NULL);
    if (g_mkdir_with_parents(folder, 0755) < 0)
        return error_set(error, "cannot make %s: %m", folder);
    for (uint32_t node = 0; node * job->ranks_per_node < job->ranks; node++) {
        if (write_node(generator, folder, node, error) < 0)
            return -1;
    }
    if (truth != NULL)
        *truth = generator->truth;
    return 0;
}
