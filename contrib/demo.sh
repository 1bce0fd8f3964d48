#!/bin/bash
# From a fresh Debian to a report: installs what is needed, builds, starts a private two-node Slurm,
# runs contrib/imbalance.c under `srun --mpiprof=adaptive`, prints the report and cleans up.
set -euo pipefail
# shellcheck source=contrib/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

install_packages demo
# shellcheck disable=SC2119
build || die "the build failed"

demo=$(mktemp -d /tmp/mpiprof-demo.XXXXXX)
cluster() { "$SOURCE_DIR/contrib/cluster.sh" "$1" "$demo/cluster" "${@:2}"; }
trap 'cluster down; rm -rf "$demo"' EXIT
chmod 755 "$demo"
cd "$demo"

make -s -C "$BUILD_DIR" install DESTDIR="$demo/root" >install.log
PATH=$(dirname "$(find "$demo/root" -path '*/bin/mpiprof')"):$PATH
mpicc.openmpi -g -O2 -o imbalance "$SOURCE_DIR/contrib/imbalance.c"

export MPIPROF_POLICY=$demo/policy.yaml
mkdir store
printf '%s\n' 'version: 1' "store: $demo/store" "scratch: $demo/cluster/local/scratch" >policy.yaml

echo "Starting a private Slurm"
cluster up 2 "optional $(find "$demo/root" -name spank_mpiprof.so) policy=$MPIPROF_POLICY"
eval "$(cluster env)"
export OMPI_MCA_pml=ob1

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}
show srun --mpiprof=adaptive --mpi=pmix --nodes=2 --ntasks-per-node=2 ./imbalance
show mpiprof report

cp "$demo"/store/*/*/report.html "$BUILD_DIR/demo-report.html"
printf '\nThe same report as a page: %s\n' "$BUILD_DIR/demo-report.html"
