#!/bin/bash
# Measures report.html for a made-up job, and the timeline viewer on a real trace: the time to
# write each, its size, and in headless Chromium the time to open it and to draw a frame.
#
#   contrib/bench/pages.sh [RANKS [EVENTS]]     (default: 100000 1000000)
#
# Needs Debian's openmpi-bin, chromium, nodejs and time.
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"

ranks=${1:-100000}
events=${2:-1000000}

# measure PAGE COMMAND...: COMMAND writes PAGE.
measure() {
    /usr/bin/time -f "$1: written in %e s (%U s user, %S s system), with %M KB" "${@:2}" -o "$1"
    echo "$1: $(wc -c <"$1") bytes"
    node "$BENCH/pages.mjs" "$1"
}

"$BUILD_DIR/generate-job" --ranks "$ranks" --load skewed large
mpiprof report large >/dev/null
measure report.html mpiprof report large --format html

# Each of the 2 ranks makes 4 calls a round.
mpicc.openmpi -g -O2 -pthread -I"$SOURCE_DIR/sampler/include" -o shown "$SOURCE_DIR/tests/programs/shown.c"
mpiprof run -p full,trace,hz=0 -o traced -- mpirun.openmpi -n 2 ./shown $((events / 8 - 1)) 1
measure timeline.html mpiprof view traced
