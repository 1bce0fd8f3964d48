#!/bin/bash
# Measures traces: bytes an event on LAMMPS, `timeline` against `sqlite3 .import` of the same rows
# with the same indexes, the time for a page, and each command's time and memory, also on made-up
# traces of many ranks.
#
#   contrib/bench/trace.sh [EVENTS]     (default: 10000000; needs about 300 bytes an event in $TMPDIR)
#
# Needs Debian's openmpi-bin, lammps, lammps-examples, sqlite3, jq and time.
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"

events=${1:-10000000}

# measure LABEL COMMAND...
measure() {
    /usr/bin/time -f "$(printf '%-34s' "$1") %e s, %U s user, %S s system, %M KB" "${@:2}" >/dev/null
}

# describe LABEL RESULTS
describe() {
    mpiprof report "$2" --format json | jq -r --arg name "$1" \
        --argjson bytes "$(cat "$2"/nodes/*.trace | wc -c)" '.runs[0].trace |
        "\($name): \(.events) events, \(.lost_calls) lost, \($bytes * 100 / .events | round / 100) bytes an event"'
}

# page LABEL ARGUMENT...: the median of 9.
page() {
    local start
    for _ in {1..9}; do
        start=${EPOCHREALTIME/./}
        mpiprof query ring.db "${@:2}" >/dev/null
        echo $((${EPOCHREALTIME/./} - start))
    done | median | awk -v label="$1" '{ printf "%-34s %6.1f ms\n", label, $1 / 1000 }'
}

sed -E 's/block 0 10 0 10 0 10/block 0 4 0 4 0 4/; s/^run.*/run 30000/; s/^thermo\s.*/thermo 1000/' \
    /usr/share/lammps/examples/melt/in.melt >in.melt
mpiprof run -p full,trace -o lammps -- mpirun.openmpi -n 2 lmp -in in.melt -log none -screen none 2>/dev/null
describe "LAMMPS melt, 256 atoms" lammps

mpicc.openmpi -g -O2 -o ring "$SOURCE_DIR/tests/programs/trace_ring.c"
mpiprof run -p full,trace -o run -- mpirun.openmpi -n 2 ./ring $((events / 6)) 2>/dev/null
describe "A ring with no work between calls" run

measure timeline mpiprof timeline run -o ring.db
{
    echo 'PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;'
    for table in event_rows messages requests; do
        sqlite3 -csv ring.db "SELECT * FROM $table" >"$table.csv"
        sqlite3 ring.db "SELECT sql || ';' FROM sqlite_master WHERE name = '$table'"
        echo ".import --csv $table.csv $table"
    done
    sqlite3 ring.db "SELECT sql || ';' FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"
} >import.sql
measure "sqlite3 .import, and the indexes" sqlite3 imported.db '.read import.sql'
rm ./*.csv imported.db

read -r rows middle < <(sqlite3 -separator ' ' ring.db 'SELECT max(id), max(start_ns) / 2 FROM event_rows')
page "first page"
page "last page" --page $((rows / 20))
page "deep page of a rank" --rank 1 --page $((rows / 50))
page "page by time" --from "${middle}ns"
page "deep page by rank and time" --rank 1 --from "${middle}ns" --page $((rows / 200))

measure events mpiprof events run
measure "export chrome" mpiprof export run --format chrome
measure "export otf2" mpiprof export run --format otf2 -o otf2
measure sclread mpi_adaptive_tool sclread -i run
rm run/report.json.zst
measure "report, with wait states" mpiprof report run

for ranks in 1024 8192; do
    echo "Half a million made-up events of $ranks ranks"
    "$BUILD_DIR/generate-job" --ranks "$ranks" --plan full:trace=1 --tree-nodes 10 \
        --traced-rounds $((65536 / ranks)) "$ranks"
    measure "report, with wait states" mpiprof report "$ranks"
    measure events mpiprof events "$ranks"
    measure timeline mpiprof timeline "$ranks" -f -o wide.db
    measure view mpiprof view "$ranks" -f -o wide.html
    measure "export chrome" mpiprof export "$ranks" --format chrome
    measure "export otf2" mpiprof export "$ranks" --format otf2 -f -o otf2
done
