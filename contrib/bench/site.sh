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
python3 - "$jobs" "$users" "$prefix" <<'END'
import os, random, sys, zlib

jobs, users, prefix = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
draw = random.Random(1).randrange
for job in range(1, jobs + 1):
    folder, application = f"{prefix}.{(job - 1) * users // jobs}", f"app{job % 700}"
    used = draw(1, 10**13)
    cost = [used, used, draw(used)]
    fields = [1, job, f"job {job}", f"account{job % 90}", "batch", "COMPLETED", application, "",
              1700000000 + job * 300, 3600000000, 256, 250000, "", 0, *cost,
              "P", application, "Open MPI v4.1.4", *cost]
    for call in range(25):
        fields += ["C", f"MPI_Call{(job + call) % 120}", draw(10**8), draw(10**9)]
    line = "".join(f"{field}\t" for field in fields).encode()
    os.mkdir(f"{folder}/{job}")
    with open(f"{folder}/.index", "ab") as index:
        index.write(b"%s%08x\n" % (line, zlib.crc32(line)))
END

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
