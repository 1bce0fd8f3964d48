#!/bin/bash
# Real jobs on a private Slurm: a wide one, which is looked at after one run length and after ten,
# and one of many steps. Prints the memory and descriptors of ranks and collectors, and the bytes in
# scratch, all of which should stay flat once the collector's cache of unwind rules, 1.5 MiB, is
# full. Needs Open MPI, jq, and root for nodes of their own.
#
#   contrib/bench/scale.sh [NODES [RANKS [STEPS [SECONDS]]]]      (8 256 1000 10)
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

nodes=${1:-8} ranks=${2:-256} steps=${3:-1000} seconds=${4:-10}
cluster() { "$SOURCE_DIR/contrib/cluster.sh" "$1" "$WORK/cluster" "${@:2}"; }
trap 'cluster down; rm -rf "$WORK"' EXIT
mkdir store
printf '%s\n' 'version: 1' "store: $WORK/store" "scratch: $WORK/cluster/local/scratch" >policy.yaml
cluster up "$nodes" "optional $PREFIX/lib/mpiprof/spank_mpiprof.so policy=$WORK/policy.yaml"
export OMPI_MCA_btl=self,vader,tcp
eval "$(cluster env)"
export MPIPROF_POLICY=$WORK/policy.yaml OMPI_MCA_mpi_yield_when_idle=1

# It rests between rounds, since the ranks may far outnumber the cores.
mpicc.openmpi -g -O2 -o rounds -x c - <<'END'
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    int rank, goes_on = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && argc > 1)
        fclose(fopen(argv[1], "w"));
    while (argc > 1 && goes_on) {
        for (volatile int i = 0; i < 200000; i++)
            ;
        usleep(200000);
        goes_on = access(argv[1], F_OK) == 0;
        MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
END

# largest PATTERN: the number of such processes, and the most KiB (without libraries and other files
# on disk) and descriptors that one has.
largest() {
    local pid descriptors
    for pid in $(pgrep -f "$1"); do
        descriptors=("/proc/$pid"/fd/*)
        awk -v open="${#descriptors[@]}" '/^Rss(Anon|Shmem)/ { kib += $2 } END { print kib, open }' \
            "/proc/$pid/status" 2>/dev/null || true
    done | awk '$1 > kib { kib = $1 } $2 > open { open = $2 } END { printf "%6d %7d %4d", NR, kib, open }'
}

# footprint LABEL
footprint() {
    local scratch
    scratch=$(du -skc cluster/local/scratch cluster/node/*/local/scratch 2>/dev/null | awk 'END { print $1 }') || true
    printf '  %-16s %s %s %12d\n' "$1" "$(largest "^$WORK/rounds lasting")" \
        "$(largest "^$PREFIX/.*mpiprof-collector watch")" "$scratch"
}

# await TEST...: waits for it as long as the job runs.
await() {
    until test "$@"; do
        kill -0 "$launcher" 2>/dev/null || { cat job.log >&2 && exit 1; }
        sleep 0.2
    done
}

# submit TITLE OPTION... COMMAND...: returns once the job's lasting ranks run.
submit() {
    echo "$1"
    printf '  %-16s %6s %7s %4s %6s %7s %4s %12s\n' '' ranks KiB fds watch KiB fds 'scratch KiB'
    sbatch -Q --wait --mpiprof=adaptive -o job.log "${@:2}" &
    launcher=$!
    await -e lasting
}

# conclude JOB
conclude() {
    rm lasting
    wait "$launcher"
    local results
    results=store/$(id -un)/$1
    until [[ -e $results/finished ]]; do sleep 0.2; done
    mpiprof report "$results" --format json | jq -r --arg files "$(find "$results/nodes" -type f | wc -l)" \
        '"  report: \(.runs | length) runs, \([.runs[].ranks] | add) ranks, " +
         "complete: \(.job.complete), from \($files) files"'
}

submit "$ranks ranks on $nodes nodes" -N "$nodes" -n "$ranks" --ntasks-per-node $(((ranks + nodes - 1) / nodes)) \
    --wrap "srun --mpi=pmix $WORK/rounds lasting"
sleep "$seconds"
footprint "after $seconds s"
sleep $((9 * seconds))
footprint "after $((10 * seconds)) s"
conclude 1

# One lasting rank keeps one collector alive through all the steps, which is the hard case.
cat >steps.sh <<END
#!/bin/bash
srun --overlap --mpi=pmix -n1 $WORK/rounds lasting &
for ((step = 1; step <= $steps; step++)); do
    srun --overlap --mpi=pmix -n2 $WORK/rounds
    touch step.\$step
    while [[ -e hold.\$step ]]; do sleep 0.2; done
done
wait
END
marks=($(((steps + 9) / 10)) $(((steps + 1) / 2)) "$steps")
touch "${marks[@]/#/hold.}"
submit "$steps steps beside a lasting one" -N1 -n2 steps.sh
for mark in "${marks[@]}"; do
    await -e "step.$mark"
    sleep 3 # for ended ranks to be shipped
    footprint "after $mark steps"
    rm -f "hold.$mark"
done
conclude 2
