# shellcheck shell=bash
# What the .deb and the tarball have in common. Their scripts source this, with the arguments BUILD_DIR OUT_DIR.

if [[ $# != 2 || ! -x $1/bin/nightjard ]]; then
  echo "Usage: $0 BUILD_DIR OUT_DIR, where BUILD_DIR has bin/nightjar and bin/nightjard" >&2
  exit 2
fi
umask 022
root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
build=$(readlink -f "$1")
mkdir -p "$2"
# shellcheck disable=SC2034 # for the scripts
out=$(readlink -f "$2")
version=$("$build/bin/nightjard" --version)
version=${version##* }
# Files are dated by the last commit, so that the same programs give the same packages.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$root" log -1 --format=%ct 2> /dev/null || date +%s)}
export SOURCE_DATE_EPOCH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install_contents() {
  local prefix=$1 documents=$1/share/doc/nightjar
  cmake --install "$build" --component programs --prefix "$prefix" > /dev/null
  install -D -m 644 -t "$prefix/share/nightjar/prometheus" "$root"/deploy/prometheus/{prometheus,targets,alerts}.yml
  install -D -m 644 -t "$prefix/share/nightjar/grafana" "$root/deploy/grafana/nightjar.json"
  install -D -m 644 -t "$documents" "$root/README.md"
  cp -r --no-preserve=mode "$root/docs" "$documents"
  # What the manual links to.
  install -D -m 644 -t "$documents/proto/nightjar/v1" "$root"/proto/nightjar/v1/*.proto
  install -D -m 644 -t "$documents/deploy/haproxy" "$root"/deploy/haproxy/*.{cfg,map}
  cat "$root/LICENSE" <(echo) "$root/deploy/package/notices.txt" "$root/server/web/page/licences.txt" \
    > "$documents/copyright"
}
