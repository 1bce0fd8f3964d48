#!/bin/bash
# How much longer a step that is not profiled takes with the plugin than without, on a private Slurm.
#
#   contrib/bench/step-start.sh [SECONDS [KIND...]]     (180; BUILD_DIR names the build)
#
# KIND is where the step runs: sbatch, salloc, or alone, as a job of its own. SET_UPS chooses among
# opt-in and unmatched-rule (the default), excluded-user, excluded-program, fraction, by-name,
# no-plugin-again, empty-plugin and profiled.
#
# Each round runs every set-up once, in shuffled order, on one cluster. A figure is the mean of the
# middle half of the differences from that round's step without a plugin, with its 95% interval.
# shellcheck source=contrib/bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

seconds=${1:-180}
kinds=("${@:2}")
((${#kinds[@]})) || kinds=(sbatch salloc alone)
read -ra names <<<"no-plugin ${SET_UPS:-opt-in unmatched-rule}"

cluster() { "$SOURCE_DIR/contrib/cluster.sh" "$1" "$WORK/cluster" "${@:2}"; }
trap 'cluster down; rm -rf "$WORK"' EXIT
cluster up 1 # more nodes would vie for this machine's cores
eval "$(cluster env)"
mkdir store

# set_up NAME [POLICY_LINE...]: with no line, there is no plugin.
set_up() {
    : >"$1.plugstack"
    (($# > 1)) || return 0
    printf '%s\n' 'version: 1' "store: $WORK/store" "scratch: $WORK/cluster/memory/scratch" "${@:2}" >"$1.yaml"
    echo "optional $PREFIX/lib/mpiprof/spank_mpiprof.so policy=$WORK/$1.yaml" >"$1.plugstack"
}
set_up no-plugin
set_up no-plugin-again
set_up opt-in 'default: "off"'
set_up unmatched-rule 'rules: [{match: {partition: other}, use: adaptive}]'
set_up excluded-user 'default: adaptive' "rules: [{match: {user: $(id -un)}, use: off}]"
set_up excluded-program 'default: adaptive' 'rules: [{match: {executable: date}, use: off}]'
set_up fraction 'rules: [{use: adaptive, fraction: 0.001%}]'
set_up by-name 'rules: [{match: {name: other}, use: adaptive}]'
set_up profiled 'default: adaptive'

echo 'const char plugin_name[] = "empty", plugin_type[] = "spank";
    const unsigned plugin_version = SLURM_VERSION_NUMBER;
    int slurm_spank_init(void) { return 0; }' |
    cc -shared -fPIC -include slurm/slurm_version.h -xc -o empty.so -
echo "optional $WORK/empty.so" >empty-plugin.plugstack

# A job is decided once, so each set-up gets a job of its own, which leaves its environment in a file.
cat >job.sh <<'SCRIPT'
#!/bin/bash
export -p | grep -E '^declare -x (SLURM_|MPIPROF_|LD_PRELOAD)' >"$1.new" && mv "$1.new" "$1.env"
exec sleep infinity
SCRIPT
chmod +x job.sh
for name in "${names[@]}"; do
    cp "$name.plugstack" cluster/plugstack.conf
    for kind in "${kinds[@]}"; do
        case $kind in
        sbatch) sbatch -Q -o /dev/null job.sh "$kind.$name" ;;
        salloc) salloc -Q --kill-command ./job.sh "$kind.$name" 2>/dev/null & ;;
        *) : >"$kind.$name.env" ;;
        esac
        until [[ -e $kind.$name.env ]]; do sleep 0.1; done
    done
done

# Each srun, and the slurmstepd that it starts, reads plugstack.conf anew. A line of KIND.NAME.times
# has the microseconds until the task ran, and until srun ended. The pause lets the node finish
# with one step before the next is timed.
cat >steps.sh <<'SCRIPT'
while ((SECONDS < $1)); do
    for name in $(shuf -e "${@:3}"); do (
        cp "$name.plugstack" cluster/plugstack.conf
        source "./$2.$name.env"
        if [[ $2 == alone ]]; then sleep 0.04; else sleep 0.004; fi
        start=${EPOCHREALTIME/./}
        srun --overlap date +%s%6N >ran
        end=${EPOCHREALTIME/./}
        read -r ran <ran
        echo $((ran - start)) $((end - start)) >>"$2.$name.times"
    ); done
done
SCRIPT

# difference KIND NAME COLUMN. The interval is that of a trimmed mean, from the winsorized variance.
difference() {
    paste "$1.$2.times" "$1.no-plugin.times" | awk -v c="$3" '{ print $c - $(c + 2) }' | sort -g |
        awk -v base="$(cut -d' ' -f"$3" "$1.no-plugin.times" | median)" '{ value[NR] = $1 } END {
            cut = int(NR / 4); kept = NR - 2 * cut
            for (i = 1; i <= NR; i++) {
                v = value[i <= cut ? cut + 1 : i > NR - cut ? NR - cut : i]
                sum += v; squares += v * v
                if (i > cut && i <= NR - cut) middle += v
            }
            error = 1.96 * sqrt((squares - sum * sum / NR) / (kept * (kept - 1)))
            printf "  %+6.2f%% +- %.2f of %5.1f ms", 100 * middle / kept / base, 100 * error / base, base / 1000
        }'
}

for kind in "${kinds[@]}"; do
    LC_ALL=C cluster run bash steps.sh $((seconds / ${#kinds[@]})) "$kind" "${names[@]}"
    printf '%-24s  %-27s  %s\n' "$kind, $(wc -l <"$kind.no-plugin.times") rounds" \
        'until the task runs' 'until srun ends'
    for name in "${names[@]:1}"; do
        printf '  %-22s%s%s\n' "$name" "$(difference "$kind" "$name" 1)" "$(difference "$kind" "$name" 2)"
    done
done
