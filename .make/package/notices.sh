#!/usr/bin/env bash
# Prints the licence notices of the named packages, as this machine's copies of them give them.
set -euo pipefail
echo "memlog's programs and libraries contain code from the libraries below, under these notices."
for package in "$@"; do
  printf '\n======== %s ========\n\n' "$package"
  notice=/usr/share/doc/$package/copyright
  if [[ -f $notice ]]; then cat "$notice"; else echo "NOT FOUND: $notice"; fi
done
