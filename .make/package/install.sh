#!/usr/bin/env bash
# install.sh install|uninstall, with the settings that install.mk passes. One list of files serves both.
set -euo pipefail
shopt -s globstar
umask 022
action=$1
root=$DESTDIR${PREFIX/#\~\//$HOME/}
root=${root%/}

if [[ ! $LIBDIR =~ ^(lib|lib64|lib/[^/]*-linux-[^/]*)$ ]]; then
  echo "LIBDIR is relative to PREFIX, and must be lib, lib64 or lib/TRIPLET, not $LIBDIR." >&2
  exit 1
fi

# place MODE SOURCE TARGET. A source named *.in has its @NAMES@ filled in.
place() {
  local target=$root/$3
  if [[ $action == uninstall ]]; then
    rm -f "$target"
    # Folders that are named for memlog go too, once empty.
    while [[ ${target#"$root"} == */memlog/* ]]; do
      target=${target%/*}
      rmdir "$target" 2>/dev/null || break
    done
  elif [[ $2 == *.in ]]; then
    # The way back to the prefix is relative, so that an installation can be moved.
    sed -e "s|@VERSION@|$VERSION|g" -e "s|@LIBDIR@|$LIBDIR|g" -e "s|@ANALYSIS_LIBS@|$ANALYSIS_LIBS|g" \
      -e "s|@TO_PREFIX@|$(dirname "$3" | sed 's|[^/]\+|..|g')|g" \
      -e "s|@ANALYSIS_MODULES@|$ANALYSIS_MODULES|g" -e "s|@ANALYSIS_OTHER_LIBS@|$ANALYSIS_OTHER_LIBS|g" "$2" |
      install -D -m "$1" /dev/stdin "$target"
  else
    install -D -m "$1" "$2" "$target"
  fi
}

if [[ $action == install ]] && ! { mkdir -p "$root/bin" 2>/dev/null && [[ -w $root/bin ]]; }; then
  echo "Cannot write to $root. Use sudo, or choose another place: make install PREFIX=~/.local" >&2
  exit 1
fi

for command in memlog memlog-report; do
  place 755 "$BUILD/$command" "bin/$command"
  place 644 "docs/man/$command.1.in" "share/man/man1/$command.1"
  place 644 "src/install/completion.bash" "share/bash-completion/completions/$command"
done
# Debian's zsh looks in site-functions only under /usr/local.
zsh_folder=site-functions
if [[ ${PREFIX%/} == /usr && -e /etc/debian_version ]]; then zsh_folder=vendor-completions; fi
place 644 "src/install/completion.zsh" "share/zsh/$zsh_folder/_memlog"

for library in libmemlog.so libmemlog-analysis.a; do place 644 "$BUILD/$library" "$LIBDIR/$library"; done
for header in {src,analysis}/include/**/*.h; do place 644 "$header" "${header#*/}"; done
for name in memlog.pc memlog-analysis.pc; do place 644 "src/install/$name.in" "$LIBDIR/pkgconfig/$name"; done
for name in memlog-config.cmake memlog-config-version.cmake; do
  place 644 "src/install/$name.in" "$LIBDIR/cmake/memlog/$name"
done
place 644 "$BUILD/notices.txt" share/doc/memlog/copyright

# The loader finds a bare `LD_PRELOAD=libmemlog.so` through its cache. A staged tree is its packager's affair.
[[ -z $DESTDIR ]] || exit 0
PATH+=:/usr/sbin:/sbin
library=$(realpath -m "$root/$LIBDIR/libmemlog.so")
searched=$(ldconfig -N -X -v 2>/dev/null | sed -n 's|^\(/[^:]*\):.*|\1|p' | xargs -rd '\n' realpath -m) || true
preload=$library
if grep -qxF "${library%/*}" <<<"$searched"; then
  if ldconfig -X; then preload=libmemlog.so; else echo "Run ldconfig as root to update the loader's cache." >&2; fi
fi
if [[ $action == install ]]; then
  echo "Installed memlog $VERSION in $root. Trace with: memlog COMMAND, or LD_PRELOAD=$preload COMMAND"
fi
