#!/usr/bin/env bash
# Runs a command for which aarch64 programs start under qemu, as they must when one test runs another. That is arranged
# in a user namespace, so it takes no privilege and leaves nothing behind. It needs Linux 6.7.
set -euo pipefail

register() {
  local magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
  local mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  printf '%s' ":aarch64:M::$magic:$mask:$(command -v qemu-aarch64):" >/proc/sys/fs/binfmt_misc/register
}

# PostgreSQL won't run as root, which the first namespace makes everyone.
exec unshare --map-root-user --mount bash -ec "$(declare -f register); register; exec \"\$@\"" - \
  unshare --map-user=nobody --map-group=nogroup "$@"
