#!/usr/bin/env bash
# Builds FOLDER/memlog_VERSION_ARCH.deb, with the settings that install.mk passes: deb.sh FOLDER
set -euo pipefail
umask 022
if grep '^NOT FOUND' "$BUILD/notices.txt" >&2; then
  echo "A package must carry the notices of the libraries in it." >&2
  exit 1
fi
architecture=$(dpkg --print-architecture)
package=$1/memlog_${VERSION}_$architecture.deb
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# dpkg-shlibdeps insists on the layout of a source package.
stage=$work/debian/memlog
libdir=lib/$(dpkg-architecture -q DEB_HOST_MULTIARCH)

DESTDIR=$stage PREFIX=/usr LIBDIR=$libdir bash "$(dirname "$0")/install.sh" install
strip --strip-unneeded "$stage"/usr/bin/*
strip --strip-debug --enable-deterministic-archives "$stage/usr/$libdir"/libmemlog*
gzip -9n "$stage"/usr/share/man/man1/*

mkdir "$stage/DEBIAN"
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O "$stage"/usr/bin/* "$stage/usr/$libdir/libmemlog.so")
# Only a client of the static analysis library needs the development packages of what it links with.
archives=()
for flag in $ANALYSIS_LIBS; do
  for file in "/usr/$libdir/lib${flag#-l}".{so,a}; do
    if [[ -e $file ]]; then archives+=("$file"); fi
  done
done
recommends=$(dpkg-query -S "${archives[@]}" | cut -d: -f1 | sort -u | paste -sd,)

cat >"$stage/DEBIAN/control" <<CONTROL
Package: memlog
Version: $VERSION
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The memlog project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk --apparent-size "$stage/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: ${recommends//,/, }
Suggests: libdebuginfod1 | libdebuginfod1t64, libjemalloc2, libtcmalloc-minimal4t64 | libtcmalloc-minimal4, libmimalloc-dev
Section: devel
Priority: optional
Description: heap tracer and memory profiler
 memlog records every allocation of an unmodified program and its children,
 and reports which part of the program held how much memory, and when.
 .
 This package has the tracer, the launcher, the analyzer, and the headers and
 static library for programs that use them.
CONTROL
echo "activate-noawait ldconfig" >"$stage/DEBIAN/triggers"
(cd "$stage" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zxz -z1 --build "$stage" "$package" >/dev/null
echo "Built $package"
