#!/usr/bin/env bash
# Checks or installs groups of packages.txt: packages.sh check|install GROUP...
set -euo pipefail
action=$1
shift
groups=" $* "
read -ra compiler <<<"${CXX:-g++} ${CPPFLAGS:-}"

has_sign() {
  case $1 in
    '') false ;;
    '$CXX') command -v "${compiler[0]}" >/dev/null ;;
    '<'*) printf '#if !__has_include(%s)\n#error\n#endif\n' "$1" | "${compiler[@]}" -E -x c++ - &>/dev/null ;;
    /*) [[ -e $1 ]] ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

is_installed() {
  local statuses
  # shellcheck disable=SC2086 # One word per alternative.
  statuses=$(dpkg-query -W -f '${db:Status-Status}\n' ${1//|/ } 2>/dev/null) || true
  grep -qx installed <<<"$statuses"
}

first_available() {
  local name
  for name in ${1//|/ }; do
    if [[ $(LC_ALL=C apt-cache policy "$name" 2>/dev/null) =~ Candidate:\ [0-9] ]]; then
      echo "$name"
      return
    fi
  done
  echo "${1%%|*}"
}

missing=()
while read -r group package sign; do
  [[ $groups == *" $group "* ]] || continue
  has_sign "$sign" || is_installed "$package" || missing+=("$package")
done < <(grep '^[a-z]' "$(dirname "$0")/packages.txt")
((${#missing[@]})) || exit 0

choose_names() {
  names=()
  for package in "${missing[@]}"; do
    if [[ $package == *'|'* ]]; then package=$(first_available "$package"); fi
    names+=("$package")
  done
}

give_up() {
  choose_names
  echo "$1 Missing: ${names[*]}" >&2
  echo "On Debian or Ubuntu: sudo apt-get install ${names[*]}" >&2
  exit 1
}

[[ $action == install ]] || give_up "memlog needs packages that are not installed."
command -v apt-get >/dev/null || give_up "There is no apt-get here to install packages with."
as_root=()
if ((EUID != 0)); then
  command -v sudo >/dev/null || give_up "Installing packages takes root, and there is no sudo here."
  as_root=(sudo)
fi

apt_get() {
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" </dev/null
}

echo "Installing missing packages${as_root:+ with sudo}: ${missing[*]}"
# The lists may be absent or stale. One unreachable repository is no reason to stop: it may not be ours.
apt_get update || true
choose_names
apt_get install -y --no-install-recommends "${names[@]}" || give_up "apt-get failed."
