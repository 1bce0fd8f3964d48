#!/bin/bash
# Builds packages from a release tarball. `make deb` and `make rpm` call it.
#
#   build.sh deb|rpm mpiprof-VERSION.tar.gz OUTPUT_FOLDER [OPTION...]
#
# The options go to dpkg-buildpackage or rpmbuild.
set -euo pipefail

kind=${1:-} tarball=$(readlink -e "${2:?usage: build.sh deb|rpm TARBALL OUTPUT_FOLDER [OPTION...]}")
mkdir -p "${3:?no output folder}"
output=$(readlink -f "$3")
shift 3
name=$(basename "$tarball" .tar.gz)
version=${name#mpiprof-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# A calling make must not pass on its jobs and variables.
unset MAKEFLAGS MAKELEVEL MFLAGS
cd "$work"
tar xf "$tarball"
maintainer=$(sed -n 's/^Maintainer: //p' "$name/contrib/packaging/debian/control")

case $kind in
deb)
    cp "$tarball" "mpiprof_$version.orig.tar.gz"
    cd "$name"
    cp -r contrib/packaging/debian .
    cat >debian/changelog <<END
mpiprof ($version-1) unstable; urgency=medium

  * Package release $version.

 -- $maintainer  $(date -R -r configure)
END
    dpkg-buildpackage --no-sign --build=binary "$@"
    cp ../*.deb "$output"
    ;;
rpm)
    spec=$name/contrib/packaging/mpiprof.spec
    printf '\n%%changelog\n* %s %s - %s-1\n- Package release %s.\n' \
        "$(LC_ALL=C date -r "$name/configure" '+%a %b %d %Y')" "$maintainer" "$version" "$version" >>"$spec"
    rpmbuild -bb --define "_topdir $work/rpm" --define "_sourcedir ${tarball%/*}" \
        --define "mpiprof_version $version" "$@" "$spec"
    cp rpm/RPMS/*/*.rpm "$output"
    ;;
*)
    echo "build.sh: the kind of package is deb or rpm, not '$kind'" >&2
    exit 2
    ;;
esac
