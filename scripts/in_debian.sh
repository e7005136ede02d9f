#!/usr/bin/env bash
# in_debian.sh RELEASE ROOT COMMAND..
# Runs a command on this source tree in a minimal Debian, which it first unpacks into the folder ROOT. That system has
# a build folder of its own. It needs root.
set -euo pipefail
release=$1 root=$(realpath -m "$2")
shift 2

if [[ ! -d $root ]]; then
  rm -rf "$root.partial"
  mkdir -p "$root.partial"
  debootstrap --variant=minbase "$release" "$root.partial" >/dev/null
  mv "$root.partial" "$root"
fi
mkdir -p build "$root"/{weft,var/build}
cp /etc/{hosts,resolv.conf} "$root/etc/"

# The mounts go with the namespace, so none is left in ROOT when that is deleted.
# shellcheck disable=SC2016  # the inner shell expands them
exec unshare --mount bash -ec '
  mount --bind "$0" "$0"
  for folder in proc sys dev; do mount --rbind "/$folder" "$0/$folder"; done
  mount --bind . "$0/weft"
  mount --bind "$0/var/build" "$0/weft/build"
  exec chroot "$0" env -i --chdir=/weft PATH=/usr/sbin:/usr/bin HOME=/root CI=1 WEFT_WERROR=ON "$@"' "$root" "$@"
