#!/usr/bin/env bash
# check.sh DEB TARBALL: tries both in a clean Debian 12, booted in a container that has no network. Needs root.
set -euo pipefail
[[ $# == 2 && -f $1 && -f $2 ]] || { echo "Usage: $0 DEB TARBALL" >&2; exit 2; }
((EUID == 0)) || { echo "$0 needs root, for debootstrap and systemd-nspawn." >&2; exit 2; }

lintian --allow-root --fail-on error,warning "$1"

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
system=$work/system
# shellcheck disable=SC2016 # apt's own field
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p)
echo "Making a clean Debian 12"
debootstrap --variant=minbase bookworm "$system" ${mirror:+"$mirror"} > "$work/log" || { tail "$work/log" >&2; exit 1; }
install -D -m 644 "$1" "$system/check/nightjar.deb"
install -m 644 "$2" "$system/check/nightjar.tar.gz"
install "$(dirname "${BASH_SOURCE[0]}")/check_inside.sh" "$system/check/run"

contain() {
  systemd-nspawn --quiet --directory "$system" --register=no --keep-unit --link-journal=no --console=pipe "$@" \
    < /dev/null
}

contain --as-pid2 --private-network /check/run tarball
contain --as-pid2 --resolv-conf=copy-host /check/run install_deb
contain --as-pid2 --private-network /check/run deb_by_hand
contain --as-pid2 --resolv-conf=copy-host /check/run install_systemd
contain --private-network --tmpfs /data --boot > "$work/log"
cat "$system/check/service.log"
[[ -e $system/check/passed ]] || { cat "$work/log" >&2; exit 1; }
echo "The packages passed."
