#!/bin/bash
# What each tool adds to a rank's start, end and memory, on bound ranks, and to a process
# without MPI.
#
#   [MPI=mpich] [ROUNDS=41] [RANKS=2] contrib/bench/fixed-costs.sh [NAME=/path/to/lib.so...]

# shellcheck source=contrib/bench/tools.sh
source "$(dirname "$0")/tools.sh"

"mpicc.$MPI" -O2 -o fixed_costs "$BENCH/calls/fixed_costs.c"
tools=(watched sampled trace "${PEERS[@]}")
for ((round = 0; round < ${ROUNDS:-41}; round++)); do
    for tool in $(shuf -e none "${tools[@]}" EZTrace); do
        # shellcheck disable=SC2016 # for the inner shell
        under "$tool" "${RANKS:-2}" bash -c 'STARTED=$EPOCHREALTIME exec ./fixed_costs 300000' |
            awk -v tool="$tool" '/^(start|peak)_/ { print $1, tool, $2 }' >>figures
    done
done
for ((round = 0; round < 5; round++)); do
    for tool in none sampled "${PEERS[@]}"; do
        preload=${PRELOADS[$tool]:-}
        [[ $tool != sampled ]] || preload=$PREFIX/lib/mpiprof/libmpiprof.so
        start=$EPOCHREALTIME
        seq 1000 | LD_PRELOAD=$preload MPIPROF_PLAN=full MPIPROF_SCRATCH=$WORK/scratch PMI_RANK=0 xargs -n1 true >/dev/null
        awk -v tool="$tool" "BEGIN { print \"process_without_MPI_ms\", tool, $EPOCHREALTIME - $start }" >>figures
    done
done
table added "${tools[@]}" EZTrace
