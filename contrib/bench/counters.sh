#!/bin/bash
# What the counters and placement probes cost: the collector's CPU time for a short step and for a
# full node, with counters off and on. On a machine without a PMU, a fake one is tried too.
#
#   contrib/bench/counters.sh [RANKS [SECONDS]]     (128 and 60)
ranks=${1:-128} seconds=${2:-60}
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"

cat >idle.c <<'EOF'
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    usleep(1e6 * atof(argv[1]));
    MPI_Finalize();
}
EOF
mpicc.mpich -o idle idle.c
gcc -shared -fPIC -o fake_pmu.so "$SOURCE_DIR/tests/programs/fake_pmu.c" -ldl
mkdir direct
printf '[processor]\nbackend=perf_event\n' >direct/base.events

collector=$PREFIX/lib/mpiprof/mpiprof-collector
mv "$collector" "$collector-real"
cat >"$collector" <<EOF
#!/bin/bash
[[ \$1 == watch ]] || exec "$collector-real" "\$@"
TIMEFORMAT='%3U %3S'
{ time LD_PRELOAD=\$COLLECTOR_PRELOAD "$collector-real" "\$@"; } 2>>"$WORK/times"
EOF
chmod +x "$collector"

# Prints the collector's milliseconds. The ranks are worlds of one, which start without spinning.
measure() {
    : >"$WORK/times"
    # shellcheck disable=SC2016
    mpiprof run -f -o results -p "full,hz=0,counters=$1" -- \
        bash -c 'for ((i = 0; i < $0; i++)); do ./idle "$1" & done; wait' "$2" "$3" 2>/dev/null
    until [[ -s $WORK/times ]]; do sleep 0.1; done
    awk '{ sum += $1 + $2 } END { print 1000 * sum }' "$WORK/times"
}

row() {
    local short full
    short=$(for _ in 1 2 3 4 5; do measure "$2" 1 0.1; done | median)
    full=$(measure "$2" "$ranks" "$seconds")
    printf '%-24s %14s %22s\n' "$1" "$short" "$full"
}

printf '%-24s %14s %22s\n' "collector CPU, ms" "1 rank, 0.1 s" "$ranks ranks, $seconds s"
row "counters=off" off
row default default
if [[ $(mpiprof counters --format json | jq .not_measured) != null ]]; then
    export COLLECTOR_PRELOAD=$WORK/fake_pmu.so
    row "fake PMU" default
fi
MPIPROF_EVENTS=$WORK/direct row "without PAPI" default
