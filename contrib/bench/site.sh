#!/bin/bash
# Times `mpiprof site`, `list` and `policy` on a store of many jobs.
#
#   contrib/bench/site.sh [JOBS [USERS]]     (default: 100000 jobs of 200 users)
#
# Each job has a folder and an index line with 25 MPI calls. The files are in the page cache.
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"

jobs=${1:-100000} users=${2:-200}
printf 'version: 1\nstore: %s\n' "$WORK/store" >policy.yaml
export MPIPROF_POLICY=$WORK/policy.yaml

# Every folder is the caller's, so `list` reads all the jobs too.
prefix=store/$(id -un)
seq 0 $((users - 1)) | sed "s|^|$prefix.|" | xargs mkdir -p
awk -v jobs="$jobs" -v users="$users" -v prefix="$prefix" 'BEGIN {
    srand(1)
    for (job = 1; job <= jobs; job++) {
        folder = prefix "." int((job - 1) * users / jobs)
        if (folder != last) close(last "/.index")
        last = folder
        used = int(rand() * 1e13)
        cost = sprintf("%.0f\t%.0f\t%.0f", used, used, int(used * rand()))
        line = sprintf("1\t%d\tjob %d\taccount%d\tbatch\tCOMPLETED\tapp%d\t\t%d\t3600000000\t256" \
            "\t250000\t\t%s\tP\tapp%d\tOpen MPI v4.1.4\t%s", job, job, job % 90, job % 700,
            1700000000 + job * 300, cost, job % 700, cost)
        for (call = 0; call < 25; call++)
            line = line sprintf("\tC\tMPI_Call%d\t%d\t%d", (job + call) % 120, rand() * 1e8, rand() * 1e9)
        print line "\t." >(folder "/.index")
        print folder "/" job
    }
}' | xargs mkdir

measure() {
    local TIMEFORMAT="%3R s wall, %3U + %3S s CPU: mpiprof $*"
    time mpiprof "$@" >output
}

measure site
head -1 output
for format in csv json html; do measure site --format "$format"; done
measure list
measure list --all --format csv
measure policy check
measure policy ranks -n 10000000 -p adaptive
