#!/usr/bin/env bash
# Runs a shell command in a copy of the checkout, inside a minimal system that has only `make` added, where
# nothing installed by hand can hide a missing step: bare_root.sh FOLDER SUITE COMMAND
#
# SUITE is a release of this machine's distribution, or empty for its own. FOLDER/SUITE/pristine is made once by
# debootstrap. Each run starts from a new copy of it, FOLDER/SUITE/root, unless BARE_KEEP asks to go on with the
# last one's packages and build.
set -euo pipefail
if ((EUID != 0)); then
  command -v sudo >/dev/null || { echo "debootstrap needs root, and there is no sudo here." >&2 && exit 1; }
  exec sudo --preserve-env=BARE_KEEP,http_proxy,https_proxy,no_proxy bash "$0" "$@"
fi
own_suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
suite=${2:-$own_suite}
mkdir -p "$1/$suite"
folder=$(realpath "$1/$suite")
root=$folder/root
exec 9>"$folder/lock"
flock --nonblock 9 || { echo "Another run is using $folder. Set BARE_FOLDER to run beside it." >&2 && exit 1; }

own_mirror() {
  apt-get indextargets --format '$(REPO_URI)' "Release: $own_suite" 'Component: main' | sed -n 1p
}

if [[ ! -d $folder/pristine ]]; then
  # The same mirror as this machine, whose apt may also know a proxy.
  mirror=$(own_mirror)
  if [[ -z $mirror ]]; then apt-get -qq update || true; mirror=$(own_mirror); fi
  [[ -n $mirror ]] || { echo "apt knows no mirror of $own_suite." >&2 && exit 1; }
  components=main
  if grep -qx ID=ubuntu /etc/os-release; then components+=,universe; fi
  rm -rf --one-file-system "$folder/unfinished"
  eval "$(apt-config shell http_proxy Acquire::http::Proxy)"
  http_proxy=${http_proxy:-} debootstrap --variant=minbase --include=make --components=$components \
    "$suite" "$folder/unfinished" "$mirror"
  rm -rf "$folder"/unfinished/var/lib/apt/lists/*
  mv "$folder/unfinished" "$folder/pristine"
fi

clone=$root/root/memlog
if [[ -z ${BARE_KEEP:-} || ! -d $clone/.git ]]; then
  rm -rf --one-file-system "$root"
  cp -a "$folder/pristine" "$root"
  git init --quiet --initial-branch=main "$clone"
fi
# The copy has uncommitted work too, and nothing that git ignores.
snapshot() { git --git-dir="$folder/snapshot" --work-tree=. -c user.name=memlog -c user.email= "$@"; }
rm -rf "$folder/snapshot"
git init --quiet --bare --initial-branch=main "$folder/snapshot"
snapshot add --all
snapshot commit --quiet --no-verify --no-gpg-sign --message snapshot
git -C "$clone" fetch --quiet "$folder/snapshot" main
git -C "$clone" reset --quiet --hard FETCH_HEAD

# The root reaches its packages the way this machine does.
cp -L /etc/hosts /etc/resolv.conf "$root/etc/"
apt-config dump | { grep -iE '^Acquire::https?::Proxy' || true; } >"$root/etc/apt/apt.conf.d/90proxy"
environment=(HOME=/root LANG=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin)
for name in http_proxy https_proxy no_proxy; do
  if [[ -n ${!name:-} ]]; then environment+=("$name=${!name}"); fi
done
if command -v npm >/dev/null; then environment+=("npm_config_registry=$(npm config get registry)"); fi
if [[ -f /etc/ssl/certs/ca-certificates.crt ]]; then
  cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-certificates.crt"
  environment+=(NODE_EXTRA_CA_CERTS=/etc/host-certificates.crt)
fi
# Installing a server must not start it: the root shares this machine's network.
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"
# Nothing here needs to survive a power cut.
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"

# Mounts and processes end with the namespaces. After chroot, unlike pivot_root, the kernel would refuse the
# user namespaces that some tests make.
exec unshare --mount --pid --fork --kill-child env -i "${environment[@]}" bash -euc '
  mount --bind "$1" "$1" && cd "$1"
  mount -t proc proc proc
  mount --rbind /sys sys
  mount --rbind /dev dev
  pivot_root . mnt && umount --lazy /mnt
  cd /root/memlog
  bash -c "$2" </dev/null 9>&-
  echo "Passed in a bare root: $2"' bare_root "$root" "$3"
