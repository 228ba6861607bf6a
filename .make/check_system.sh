#!/usr/bin/env bash
# Fails with a plain reason where the tracer could not be built or run: check_system.sh COMPILER [FLAG...]
set -euo pipefail

refuse() {
  echo "memlog needs $1." >&2
  exit 1
}

require_version() {
  printf '%s\n' "$3" "$2" | sort --check=quiet --version-sort ||
    refuse "$1 $3 or later, and this system has $2"
}

macros=$("$@" -std=c++20 -E -dM -x c++ - <<<'#include <version>') ||
  refuse "a C++20 compiler, such as GCC 11 or Clang 14"
macro() { sed -n "s/^#define $1 //p" <<<"$macros"; }

[[ -n $(macro __x86_64__)$(macro __aarch64__) ]] || refuse "an x86-64 or AArch64 processor"
[[ -n $(macro __GLIBC__) ]] || refuse "Linux with glibc"
require_version glibc "$(macro __GLIBC__).$(macro __GLIBC_MINOR__)" 2.35 # _dl_find_object
require_version Linux "$(uname -r)" 4.14                                 # MADV_WIPEONFORK
