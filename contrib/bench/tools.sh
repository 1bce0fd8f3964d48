# shellcheck shell=bash
# Sourced by the benchmarks that compare tools. Their arguments are further peers, each given as
# NAME=/path/to/lib.so. MPI (openmpi or mpich) and ROUNDS come from the environment.

declare -A PRELOADS
PEERS=()
for argument; do
    [[ $argument == ?*=* && -f ${argument#*=} ]] || {
        echo "usage: ${0##*/} [NAME=/path/to/lib.so...]" >&2
        exit 2
    }
    PEERS+=("${argument%%=*}")
    PRELOADS[${argument%%=*}]=$(readlink -f "${argument#*=}")
done
MPI=${MPI:-openmpi}

# shellcheck source=contrib/bench/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"mpicc.$MPI" -O2 -shared -fPIC -I"$SOURCE_DIR" -o floor.so "$BENCH/calls/floor.c"
PRELOADS[floor]=$WORK/floor.so

# under TOOL RANKS COMMAND...: runs COMMAND on bound ranks. mpiprof runs whole, with its collector.
under() {
    local -A specs=([watched]="ratio=0" [sampled]=full [stacks]="full,backtrace=10" [trace]="full,trace")
    local tool=$1 launcher=("mpirun.$MPI" --bind-to "${BIND:-core}" -n "$2")
    shift 2
    rm -rf results ./*_trace
    if [[ -n ${specs[$tool]:-} ]]; then
        mpiprof run -o results -p "${specs[$tool]}" -- "${launcher[@]}" "$@"
    elif [[ $tool == EZTrace ]]; then
        "${launcher[@]}" eztrace -t "$MPI" "$@"
    else
        "${launcher[@]}" env "LD_PRELOAD=${PRELOADS[$tool]:-}" "$@"
    fi </dev/null 2>errors.log || echo "$tool failed on ${*: -1}: $(tail -n 1 errors.log)" >&2
}

# table added|percent TOOL...: prints the medians of ./figures ("ROW TOOL VALUE" lines) beside
# those of the tool "none"; with QUANTILE=0, the least values. They are also left in ./medians.
table() {
    sort -k1,2 -k3,3g figures | awk -v quantile="${QUANTILE:-0.5}" '
        { key = $1 " " $2; value[key, count[key]++] = $3 }
        END { for (key in count) print key, value[key, int((count[key] - 1) * quantile)] }' >medians
    awk -v mode="$1" -v tools="${*:2}" '
        NR == FNR { median[$1, $2] = $3; next }
        FNR == 1 { count = split(tools, tool, " "); printf "%-24s %9s", "", "none"
                   for (i = 1; i <= count; i++) printf " %9s", tool[i]
                   print "" }
        !seen[$1]++ { base = median[$1, "none"]; printf "%-24s %9.2f", $1, base
                      for (i = 1; i <= count; i++) {
                          if (!(($1, tool[i]) in median)) printf " %9s", "-"
                          else if (mode == "added") printf " %+9.2f", median[$1, tool[i]] - base
                          else printf " %+8.1f%%", 100 * (median[$1, tool[i]] / base - 1)
                      }
                      print "" }' medians figures
}
