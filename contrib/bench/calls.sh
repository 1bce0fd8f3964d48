#!/bin/bash
# The nanoseconds that each tool adds to a call, for every family of calls, in interleaved rounds.
#
#   [MPI=mpich] [ROUNDS=9] contrib/bench/calls.sh [NAME=/path/to/lib.so...]

# shellcheck source=contrib/bench/tools.sh
source "$(dirname "$0")/tools.sh"

"mpicc.$MPI" -g -O2 -pthread -o calls "$BENCH/calls/calls.c" 2>/dev/null
"mpif90.$MPI" -g -O2 -o fortran "$BENCH/calls/calls.F90"
"mpif90.$MPI" -g -O2 -DF08 -o f08 "$BENCH/calls/calls.F90"

# record TOOL SUFFIX COMMAND...
record() {
    under "$1" 1 "${@:3}" | awk -v tool="$1" -v suffix="$2" '/^[a-z_0-9]+ [0-9.]+$/ { print $1 suffix, tool, $2 }' >>figures
    if [[ $1 == trace ]]; then
        mpiprof report results --format json | jq '[.runs[].trace.lost_calls] | add' >>lost
    fi
}

tools=(floor watched sampled stacks trace EZTrace "${PEERS[@]}")
for ((round = 0; round < ${ROUNDS:-9}; round++)); do
    for tool in none "${tools[@]}"; do
        # It crashes in the tests of requests.
        if [[ $tool == EZTrace ]]; then
            record "$tool" "" ./calls null_send failed_probe irecv_send_wait waitall_window derived_type allreduce
            continue
        fi
        if [[ $tool == trace ]]; then export BENCH_PAUSE=1; else unset BENCH_PAUSE; fi
        record "$tool" "" ./calls
        record "$tool" /threads ./calls --threads null_send testany_1 irecv_send_wait waitall_window
        # A peer need not be safe for threads, and the second thread never rests for a trace.
        [[ " ${PEERS[*]} trace " == *" $tool "* ]] || BIND=none record "$tool" /two-threads ./calls --rival null_send irecv_send_wait
        record "$tool" "" ./fortran
        record "$tool" "" ./f08
    done
done

echo "Nanoseconds a call under $MPI, and what each tool adds:"
# A virtual machine's neighbours slow whole runs down by more than a tool adds, so the best run counts.
QUANTILE=0 table added "${tools[@]}"
awk '$1 == "null_send" { ns[$2] = $3 }
     END { floor = ns["floor"] - ns["none"]
           printf "\nNull send: watched adds %.1f ns (target 3); sampled adds %.2f times the floor (target 1.35).\n",
               ns["watched"] - ns["none"], (ns["sampled"] - ns["none"]) / floor }' medians
awk '{ lost += $1 } END { print "Calls that the traces lost to a full ring:", lost }' lost
