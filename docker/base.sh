#!/usr/bin/env bash
# Makes the image skygossip-base from Debian's packages, where no image can be pulled. Needs root.
set -euo pipefail

if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null; then
  echo "Error: this needs root and debootstrap (apt install debootstrap)." >&2
  exit 2
fi
tree=$(mktemp -d -p /var/tmp) # /tmp often allows no devices.
trap 'rm -rf --one-file-system "$tree"' EXIT
chmod 755 "$tree"

debootstrap --variant=minbase --arch=amd64 bookworm "$tree" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
# Downloads, manuals, and what debootstrap copied from this machine.
rm -rf "$tree"/var/cache/apt/archives/*.deb "$tree"/var/lib/apt/lists/*_* "$tree"/var/log/*.log \
  "$tree"/usr/share/{info,locale,man}/* "$tree"/etc/{hostname,resolv.conf}
tar -C "$tree" -c . | docker import --change 'CMD ["bash"]' - skygossip-base
