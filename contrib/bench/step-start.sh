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

echo 'const char plugin_name[] = "empty", plugin_type[] = "spank";
    const unsigned plugin_version = SLURM_VERSION_NUMBER;
    int slurm_spank_init(void) { return 0; }' |
    cc -shared -fPIC -include slurm/slurm_version.h -xc -o empty.so -
echo "optional $WORK/empty.so" >empty-plugin.plugstack
names=(no-plugin no-plugin-again empty-plugin opt-in unmatched-rule profiled)

# A job is decided once, so each set-up gets a job of its own, which leaves its environment in a file.
cat >job.sh <<'SCRIPT'
#!/bin/bash
export -p >"$1.new" && mv "$1.new" "$1.env"
exec sleep infinity
SCRIPT
chmod +x job.sh
for name in "${names[@]}"; do
    cp "$name.plugstack" cluster/plugstack.conf
    sbatch -Q -N2 -o /dev/null job.sh "sbatch.$name"
    salloc -Q -N2 --kill-command ./job.sh "salloc.$name" 2>/dev/null &
    until [[ -e sbatch.$name.env && -e salloc.$name.env ]]; do sleep 0.1; done
done

# Each srun, and the slurmstepd that it starts, reads plugstack.conf anew.
cat >steps.sh <<'SCRIPT'
for ((round = 0; round < $1; round++)); do
    for job in $(printf '%s\n' *.env | shuf); do (
        name=${job#*.}
        cp "${name%.env}.plugstack" cluster/plugstack.conf
        path=$PATH
        source "./$job"
        PATH=$path start=${EPOCHREALTIME/./}
        srun --overlap true
        echo $((${EPOCHREALTIME/./} - start)) >>"${job%.env}.times"
    ); done
done
SCRIPT
LC_ALL=C cluster run bash steps.sh "$rounds"

for kind in sbatch salloc; do
    base=$(median <"$kind.no-plugin.times")
    echo "srun true on 2 nodes under $kind, median of $rounds:"
    for name in "${names[@]}"; do
        median <"$kind.$name.times" |
            awk -v name="$name" -v base="$base" '{ printf "%-16s %7.2f ms %+6.1f%%\n", name, $1 / 1000, 100 * ($1 / base - 1) }'
    done
done
