#!/bin/bash
# Measures what CPU samples cost, and compares their shares with `perf report`.
#
#   contrib/bench/hotspots.sh [rank|collector|shares|lammps]...     (default: all)
#
# Needs Open MPI, jq, perf, and Debian's LAMMPS and its examples.
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"
export OMPI_MCA_rmaps_base_oversubscribe=1

report() {
    mpiprof report results --format json | jq -r ".runs[0] | $1"
}

# 0.3% drowns in the noise of two runs, so the cost of one sample is taken at a high rate, from the
# fastest of many equal pieces of work.
bench_rank() {
    cc -O2 -o fixed -x c - <<'END'
#include <stdio.h>
#include <time.h>
int main(void)
{
    double best = 1e9;
    for (int piece = 0; piece < 100; piece++) {
        struct timespec from, to;
        volatile double value = 1;
        clock_gettime(CLOCK_MONOTONIC, &from);
        for (int i = 0; i < 8000000; i++)
            value = value * 0.5 + 1;
        clock_gettime(CLOCK_MONOTONIC, &to);
        double seconds = (to.tv_sec - from.tv_sec) + 1e-9 * (to.tv_nsec - from.tv_nsec);
        best = piece >= 20 && seconds < best ? seconds : best;
    }
    printf("%.9f\n", best);
}
END
    local plain sampled
    plain=$(mpiprof run -f -o results -p full,hz=0 -- ./fixed 2>/dev/null)
    sampled=$(mpiprof run -f -o results -p full,hz=2000 -- ./fixed 2>/dev/null)
    report ".cpu_profile | (($sampled / $plain - 1) / .hz) as \$cost
        | \"rank: \(\$cost * 1e7 | round / 10) us a sample, so \(\$cost * 1e7 | round / 1000)%\" +
          \" at 100 Hz (target: 0.3%)\""
}

collector_ns() {
    awk '{sum += $1} END {printf "%.0f", sum}' "/proc/$1"/task/*/schedstat
}

# collector_share RANKS SPEC
collector_share() {
    OMPI_MCA_mpi_yield_when_idle=1 mpiprof run -f -o results -p "$2" -- \
        mpirun.openmpi --bind-to none -n "$1" ./busy 2>/dev/null &
    until [[ -e started ]]; do sleep 0.2; done
    sleep 15
    local pid before from
    pid=$(pgrep -f "^$PREFIX/.*mpiprof-collector watch")
    before=$(collector_ns "$pid") from=$(date +%s%N)
    sleep 20
    printf 'collector: %3d ranks, %-14s %.3f%% of a core (target: 0.5%%); ' "$1" "$2" \
        "$(jq -n "($(collector_ns "$pid") - $before) / ($(date +%s%N) - $from) * 100")"
    rm started
    wait
    report '.cpu_profile | if . then "\(.hz | round) Hz, \(.lost_samples) lost" else "no samples" end'
}

# With fewer cores than ranks, the node yields fewer samples than a real one. hz=1000 on two ranks
# gives the cost of one sample.
bench_collector() {
    mpicc.openmpi -g -O2 -o busy -x c - <<'END'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((noipa)) static double descend(int depth, unsigned turns)
{
    volatile double value = 1;
    if (depth > 0)
        return turns & 1 ? descend(depth - 1, turns / 2) + 1 : 2 * descend(depth - 1, turns / 2);
    for (int i = 0; i < 20000; i++)
        value = value * 0.5 + 1;
    return value;
}
int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        fclose(fopen("started", "w"));
    MPI_Barrier(MPI_COMM_WORLD);
    /* The collector should get a core as promptly as with one rank on each. */
    (void)!nice(19);
    while (access("started", F_OK) == 0)
        for (int i = 0; i < 20; i++)
            descend(16, rand() << 10);
    MPI_Finalize();
}
END
    collector_share 2 full,hz=0
    collector_share 2 full
    collector_share 2 full,hz=1000
    collector_share 128 full,hz=0
    collector_share 128 full
}

# against_perf TITLE MODULE COMMAND...: both tools sample one and the same process. perf knows no
# inlined functions, so shares are compared by the outermost function, among those of MODULE.
# Without the variable, the program counts as a rank from its start, and not as perf's child.
against_perf() {
    mpiprof run -f -o results -p full,hz=1000 -- mpirun.openmpi -n 1 \
        perf record -q -e cpu-clock:u -F 997 -o perf.data env -u MPIPROF_RANK_PID "${@:3}" >/dev/null 2>&1
    perf report -i perf.data --stdio -q -n --dsos "$2" --sort sym -t '|' 2>/dev/null |
        awk -F'|' 'NF > 2 {sub(/^\[.\] /, "", $3); sub(/ +$/, "", $3); print $2 "\t" $3}' >perf.tsv
    mpiprof report results --format json |
        jq -r --arg name "$2" '.runs[].hotspots[] | select(.module // "" | contains($name))
            | [.self_seconds, if .inlined then .callers[0].function else .function end] | @tsv' >own.tsv
    echo "$1: self shares by perf and by mpiprof (target: within 2 points)"
    awk -F'\t' 'FILENAME == "perf.tsv" {perf[$2] += $1; all_perf += $1; next}
        {own[$2] += $1; all_own += $1}
        END {for (name in perf) if (perf[name] > all_perf / 100)
            printf "  %5.1f%% %5.1f%%  %s\n", 100 * perf[name] / all_perf, 100 * own[name] / all_own, name}
        ' perf.tsv own.tsv | sort -rn
}

bench_shares() {
    mpicc.openmpi -g -O2 -o hot_shares "$SOURCE_DIR/tests/programs/hot_shares.c"
    against_perf "known shares" hot_shares ./hot_shares 40
}

bench_lammps() {
    sed 's/^run.*/run 3000/' /usr/share/lammps/examples/melt/in.melt >in.melt
    against_perf "LAMMPS melt" liblammps.so.0 lmp -in in.melt -log none
}

(($#)) || set -- rank collector shares lammps
for name; do
    "bench_$name"
done
