#!/bin/bash
# Installs the Debian packages, runs a Slurm job with them, purges them and checks that nothing is
# left. It all happens on overlays in a private mount namespace, so the machine stays as it is.
#
#   sudo contrib/packaging/try-deb.sh PACKAGES_FOLDER
set -euo pipefail

packages=$(readlink -e "${1:?usage: try-deb.sh PACKAGES_FOLDER}")
if [[ -z ${LAYERS:-} ]]; then
    LAYERS=$(mktemp -d /tmp/mpiprof.XXXXXX)
    trap 'rm -rf "$LAYERS"' EXIT
    LAYERS=$LAYERS unshare --mount --propagation private "$0" "$packages"
    exit
fi

chmod 755 "$LAYERS"
mkdir "$LAYERS/changes" "$LAYERS/tests"
mount -t tmpfs tmpfs "$LAYERS/changes"
mount -t tmpfs tmpfs /run
for folder in usr etc var; do
    mkdir "$LAYERS/changes/$folder" "$LAYERS/changes/$folder.work"
    mount -t overlay overlay "/$folder" \
        -o "lowerdir=/$folder,upperdir=$LAYERS/changes/$folder,workdir=$LAYERS/changes/$folder.work"
done

dpkg --install "$packages"/mpiprof_*.deb "$packages"/mpiprof-node_*.deb
mpiprof policy check /etc/mpiprof/policy.yaml
source_dir=$(readlink -f "$(dirname "$0")/../..")
SOURCE_DIR=$source_dir PREFIX=/usr PACKAGE_PREFIX=/usr MPIPROF_TEST_ROOT=$LAYERS/tests \
    bats --tap --print-output-on-failure --filter-tags package "$source_dir/tests/e2e/packaging.bats"

dpkg --purge mpiprof mpiprof-node
if find "$LAYERS/changes" -mindepth 2 \( -name '*mpiprof*' -o -name 'mpi_adaptive*' \) | grep .; then
    echo "try-deb.sh: purging left those behind" >&2
    exit 1
fi
echo "The packages install, run a job and purge cleanly."
