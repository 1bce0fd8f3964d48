#!/bin/bash
# Builds the packages, installs them, runs a Slurm job with them, removes them and checks that
# nothing is left. They are installed on overlays in a private mount namespace, so the machine stays
# as it is.
#
#   sudo contrib/packaging/try.sh deb|rpm BUILD_FOLDER [PACKAGE_FOLDER]
#
# With a PACKAGE_FOLDER from build.sh, it tries those packages and builds none.
# Both kinds are tried on Debian, where rpm cannot check dependencies.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
kind=${1:-}
build=$(readlink -e "${2:?usage: try.sh deb|rpm BUILD_FOLDER [PACKAGE_FOLDER]}")

# Without the optimiser and the unit tests, which other checks cover, this takes a third of the time.
build_packages() {
    local options=() tarball
    [[ $kind == deb ]] || options=(--nodeps --nocheck --with otf2 --define 'optflags -O0')
    tarball=$build/$("$build/mpiprof" --version | tr ' ' -).tar.gz
    {
        make -s -C "$build" dist &&
            DEB_BUILD_OPTIONS="noopt nocheck noautodbgsym" "$here/build.sh" "$kind" "$tarball" \
                "$LAYERS/packages" "${options[@]}"
    } >"$build/$kind.log" 2>&1 && return
    tail -n 40 "$build/$kind.log" >&2
    return 1
}

mount_overlays() {
    local folder changes=$LAYERS/changes
    mkdir "$changes"
    mount -t tmpfs tmpfs "$changes"
    mount -t tmpfs tmpfs /run
    for folder in usr etc var; do
        mkdir "$changes/$folder" "$changes/$folder.work"
        mount -t overlay overlay "/$folder" \
            -o "lowerdir=/$folder,upperdir=$changes/$folder,workdir=$changes/$folder.work"
    done
}

deb_install() { dpkg --install --no-triggers "$LAYERS"/packages/*.deb; }
deb_remove() { dpkg --purge --no-triggers mpiprof mpiprof-node; }
rpm_install() { rpm --dbpath "$LAYERS/rpm" --force-debian --nodeps --install "$LAYERS"/packages/*.rpm; }
rpm_remove() { rpm --dbpath "$LAYERS/rpm" --force-debian --erase mpiprof mpiprof-node; }

# The tests look in PREFIX/lib, and RPM installs in /usr/lib64.
run_tests() {
    local prefix=$LAYERS/prefix
    mkdir "$prefix" "$LAYERS/tests"
    ln -s /usr/{bin,include,share} "$prefix"
    ln -s "$(dirname /usr/lib*/mpiprof)" "$prefix/lib"
    SOURCE_DIR=$here/../.. PREFIX=$prefix MPIPROF_TEST_ROOT=$LAYERS/tests \
        bats --tap --print-output-on-failure --filter-tags package "$here/../../tests/e2e/packaging.bats"
}

if [[ -z ${LAYERS:-} ]]; then
    LAYERS=$(mktemp -d /tmp/mpiprof.XXXXXX)
    trap 'rm -rf "$LAYERS"' EXIT
    chmod 755 "$LAYERS"
    if [[ -n ${3:-} ]]; then cp -r "$3" "$LAYERS/packages"; else build_packages; fi
    LAYERS=$LAYERS unshare --mount --propagation private "$0" "$kind" "$build"
    exit
fi

umask 022
mount_overlays
"${kind}_install"
mpiprof policy check >/dev/null
PACKAGED=yes run_tests
"${kind}_remove"
if find "$LAYERS"/changes/*/ /run \( -name '*mpiprof*' -o -name 'mpi_adaptive*' \) | grep .; then
    echo "try.sh: removing the packages left those behind" >&2
    exit 1
fi
echo "The $kind packages build, install, run a job and are removed cleanly."
