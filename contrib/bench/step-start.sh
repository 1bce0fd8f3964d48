#!/bin/bash
# How much longer a step that is not profiled takes with the plugin than without, on a private Slurm.
# The set-ups take turns on one cluster, so that drift hits all alike.
#
#   contrib/bench/step-start.sh [ROUNDS]      (300; BUILD_DIR names the build)
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

rounds=${1:-300}
cluster() { "$SOURCE_DIR/contrib/cluster.sh" "$1" "$WORK/cluster" "${@:2}"; }
trap 'cluster down; rm -rf "$WORK"' EXIT
cluster up 2
eval "$(cluster env)"
mkdir store

# set_up NAME [POLICY_LINE]: with no line, there is no plugin.
set_up() {
    : >"$1.plugstack"
    (($# > 1)) || return 0
    printf '%s\n' 'version: 1' "store: $WORK/store" "scratch: $WORK/cluster/local/scratch" "$2" >"$1.yaml"
    echo "optional $PREFIX/lib/mpiprof/spank_mpiprof.so policy=$WORK/$1.yaml" >"$1.plugstack"
}
set_up no-plugin
set_up no-plugin-again
set_up opt-in 'default: "off"'
set_up unmatched-rule 'rules: [{match: {partition: other}, use: adaptive}]'
set_up profiled 'default: adaptive'

# Each srun, and the slurmstepd that it starts, reads plugstack.conf anew.
cat >steps.sh <<'SCRIPT'
for ((round = 0; round < $1; round++)); do
    for name in $(printf '%s\n' *.plugstack | shuf); do
        cp "$name" cluster/plugstack.conf
        start=${EPOCHREALTIME/./}
        srun --overlap true
        echo $((${EPOCHREALTIME/./} - start)) >>"${name%.*}.times"
    done
done
SCRIPT
LC_ALL=C salloc -Q -N2 bash steps.sh "$rounds"

base=$(median <no-plugin.times)
echo "srun true on 2 nodes inside an allocation, median of $rounds:"
for name in no-plugin no-plugin-again opt-in unmatched-rule profiled; do
    median <"$name.times" |
        awk -v name="$name" -v base="$base" '{ printf "%-16s %7.2f ms %+6.1f%%\n", name, $1 / 1000, 100 * ($1 / base - 1) }'
done
