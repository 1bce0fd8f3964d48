#!/bin/bash
# The collector beside a job that keeps every core busy: what it costs a tight MPI_Allreduce loop,
# its own CPU time, and how far the looks at watched ranks are from the MPI share that the ranks
# timed themselves.
# Needs an idle machine, Open MPI, MPICH, jq and Python.
#
#   contrib/bench/collector.sh [SECONDS_A_RUN [REPEATS]]
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"

seconds=${1:-30}
repeats=${2:-5}
ranks=$(nproc)
for mpi in openmpi mpich; do
    "mpicc.$mpi" -O2 -o "$mpi" "$SOURCE_DIR/tests/programs/collector/timed_share.c"
done

# launch openmpi-spinning|openmpi-yielding|mpich-spinning SECONDS WORK [PREFIX...]
launch() {
    local yield=0
    [[ $1 == *-yielding ]] && yield=1
    local options=(--bind-to hwthread)
    [[ $1 == openmpi-* ]] && options+=(--use-hwthread-cpus)
    OMPI_MCA_mpi_yield_when_idle=$yield "${@:4}" "mpirun.${1%-*}" "${options[@]}" -n "$ranks" \
        "./${1%-*}" "$2" "$3"
}

profiled() {
    mpiprof run --log-level warning -f -o results -p "$@"
}

# The sampler alone: a copy of the installation that has no collector to start.
cp -r "$PREFIX" alone
rm alone/lib/mpiprof/mpiprof-collector

echo "Tight MPI_Allreduce on $ranks ranks: ns an iteration, median of $repeats runs of 3 s"
for ((i = 0; i < repeats; i++)); do
    launch openmpi-spinning 3 0 >>plain
    PATH=$WORK/alone/bin:$PATH launch openmpi-spinning 3 0 profiled ratio=0 -- >>no-collector
    launch openmpi-spinning 3 0 profiled ratio=0 -- >>watched
    launch openmpi-spinning 3 0 profiled full -- >>sampled
done
for name in plain no-collector watched sampled; do
    printf '  %-14s %8.1f\n' "$name" "$(awk '$1 == 0 { print $3 }' "$name" | median)"
done

# Prints the percentage of one core that this benchmark's collector uses in mid-run.
collector_load() {
    local pid before
    sleep 1.5
    pid=$(pgrep -f "^$PREFIX/.*mpiprof-collector watch")
    before=$(cut -d' ' -f1 "/proc/$pid/schedstat")
    sleep 3
    awk -v before="$before" '{ printf "%.3f", ($1 - before) / 3e7 }' "/proc/$pid/schedstat"
}

echo "The collector's CPU time, in percent of one core, spread over $ranks"
for spec in ratio=0 full; do
    launch openmpi-spinning 6 100 profiled "$spec" -- >/dev/null &
    printf '  %-14s %8s\n' "$spec" "$(collector_load)"
    wait
done

# collector_life COMMAND...: prints the CPU milliseconds of the collector that it leaves as an orphan.
collector_life() {
    python3 -c 'import ctypes, os, subprocess, sys
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = os.wait4(-1, 0)[2]
print(1e3 * (usage.ru_utime + usage.ru_stime))' "$@"
}

echo "All of the collector's CPU time in a job that only starts and ends: ms, median of $((5 * repeats))"
mpicc.openmpi -O2 -o fixed_costs "$BENCH/calls/fixed_costs.c"
for spec in ratio=0 full; do
    printf '  %-14s %8.1f\n' "$spec" "$(for ((i = 0; i < 5 * repeats; i++)); do
        collector_life mpiprof run --log-level warning -f -o results -p "$spec" -- \
            mpirun.openmpi --bind-to core -n 2 ./fixed_costs 300000
    done | median)"
done

echo "MPI share of watched ranks, in points, over $seconds s (target: within 3)"
printf '  %-18s %8s %5s %7s %7s %7s %15s\n' MPI work/us rank timed looked error 'standard error'
for kind in openmpi-spinning openmpi-yielding mpich-spinning; do
    for work in 2 100 10000; do
        launch "$kind" "$seconds" "$work" profiled ratio=0 -- | sort -n >timed
        mpiprof report results --format json |
            jq -r '.runs[0].per_rank[] | "\(.mpi_seconds / .seconds) \(.looks)"' |
            paste -d' ' timed - | awk -v kind="$kind" -v work="$work" 'NR <= 2 {
                printf "  %-18s %8d %5d %7.1f %7.1f %+7.1f %15.1f\n", kind, work, $1, 100 * $2,
                    100 * $4, 100 * ($4 - $2), 100 * sqrt($2 * (1 - $2) / $5) }'
    done
done
