#!/bin/bash
# Times every command and output format, in CPU milliseconds (of quick ones, the least of 3): on a tiny
# traced job, on traced runs of the installed Debian applications, and on a made-up job of RANKS.
#
#   [RANKS=100000] contrib/bench/commands.sh
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=contrib/bench/debian_applications.sh
source "$BENCH/debian_applications.sh"

cpu_ms() {
    local TIMEFORMAT='%3U %3S' user system ms least=999999
    for _ in 1 2 3; do
        if ! { time "$@" >/dev/null 2>errors; } 2>usage; then
            cat errors >&2
            echo refused
            return
        fi
        read -r user system <usage
        ms=$((10#${user/./} + 10#${system/./}))
        least=$((ms < least ? ms : least))
        ((ms < 100)) || break
    done
    echo "$least"
}

cell() {
    printf ' %9.9s' "$1"
}

# row LABEL JOBS COMMAND...: JOBS names an array. In the command, JOB, HOST and EXE stand for a
# job's folder, its first node and its executable.
row() {
    local -n jobs=$2
    local job words
    printf '%-30s' "$1"
    for job in "${jobs[@]}"; do
        words=("${@:3}")
        words=("${words[@]/JOB/$job}")
        words=("${words[@]/HOST/${hosts[$job]}}")
        cell "$(cpu_ms "${words[@]/EXE/${executables[$job]}}")"
    done
    echo
}

once() {
    printf '%-30s' "$1"
    cell "$(cpu_ms "${@:2}")"
    echo
}

aggregate() {
    rm -f "$1/report.json.zst"
    mpiprof report "$1"
}

# Its status is that of the machine's Slurm set-up.
doctor() {
    mpiprof doctor || true
}

live() {
    mpiprof run -o running -- mpirun.openmpi -n 2 ./ring 60000 1000 &>/dev/null </dev/null &
    local launcher=$!
    until mpiprof live running 2>/dev/null | grep MPI_ >/dev/null; do
        kill -0 "$launcher"
        sleep 0.1
    done
    once live mpiprof live running
    kill "$launcher"
    wait "$launcher" || true
}

mpicc.openmpi -g -O2 -o ring "$SOURCE_DIR/tests/programs/trace_ring.c"
APPLICATIONS[tiny]="mpirun.openmpi -n 2 ./ring 100"
traced=()
for job in tiny $(printf '%s\n' "${!APPLICATIONS[@]}" | grep -vx tiny | sort); do
    # Spinning ranks crawl on a busy machine.
    # shellcheck disable=SC2086 # a command line
    if timeout 15 mpiprof run -p full,trace -o "$job" -- ${APPLICATIONS[$job]} &>"$job.log" </dev/null; then
        traced+=("$job")
    else
        echo "$job is left out: it failed, or took over 15 s" >&2
    fi
done
"$BUILD_DIR/generate-job" --ranks "${RANKS-100000}" --load skewed wide
all=("${traced[@]}" wide)

declare -A hosts executables events
for job in "${all[@]}"; do
    read -r "hosts[$job]" "executables[$job]" "events[$job]" < <(mpiprof report "$job" --rank 0 --format json |
        jq -r '.runs[0] | "\(.per_rank[0].host) \(.executables[0].name) \(.trace.events // "")"')
done
printf '%-30s' ''
for job in "${all[@]}"; do cell "${job%-*}"; done
printf '\n%-30s' ''
for job in "${all[@]}"; do cell "$([[ $job != *-* ]] || echo "${job#*-}")"; done
printf '\n%-30s' '(events)'
for job in "${traced[@]}"; do cell "${events[$job]}"; done
echo

row 'aggregate, page and text' all aggregate JOB
row report all mpiprof report JOB
for options in --all '--rank 1' '--node HOST' '--exe EXE' '--format json' '--format json --rank 1' \
    '--format json --exe EXE' '--format html' '--format csv' '--format csv --table per_rank'; do
    # shellcheck disable=SC2086 # several words
    row "  ${options/--format /}" all mpiprof report JOB $options
done
row diff all mpiprof diff JOB JOB
row 'export folded' all mpiprof export JOB --format folded
row events traced mpiprof events JOB
row '  --limit 20' traced mpiprof events JOB --limit 20
row 'export chrome' traced mpiprof export JOB --format chrome
row 'export otf2' traced mpiprof export JOB --format otf2 -f -o JOB-otf2
row view traced mpiprof view JOB -f -o JOB.html
row timeline traced mpiprof timeline JOB -f -o JOB.db
row query traced mpiprof query JOB.db --rank 1 --page 10
row '  --call Barrier' traced mpiprof query JOB.db --call Barrier
row sclread traced mpi_adaptive_tool sclread -i JOB
row query_timeline_data traced mpi_adaptive_tool query_timeline_data --path JOB.db

echo
printf 'version: 1\nstore: %s\nscratch: %s\n' "$WORK/store" "$WORK/scratch" >policy.yaml
mkdir -m 1777 store
export MPIPROF_POLICY=$WORK/policy.yaml
once 'a program that does nothing' "$(type -P true)"
once --version mpiprof --version
once 'list, of an empty store' mpiprof list
once counters mpiprof counters
once 'policy check' mpiprof policy check "$SOURCE_DIR/policies/always-on.yaml"
once 'policy ranks -n 1000000' mpiprof policy ranks -n 1000000 -p adaptive
once doctor doctor
live
