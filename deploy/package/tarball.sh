#!/usr/bin/env bash
# tarball.sh BUILD_DIR OUT_DIR: makes a tarball of the programs that are already built there, with their libraries.
set -euo pipefail
# shellcheck source=deploy/package/contents.sh
source "$(dirname "${BASH_SOURCE[0]}")/contents.sh"

# The host's own C and C++ run-time libraries must be used, since its GPU driver is built for them.
readonly left_to_host='^lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so'
# The Debian source packages whose libraries have been found not to be under the GPL.
readonly may_be_carried=(abseil brotli c-ares cpp-httplib erfa expat fmtlib grpc highway kissfft libdeflate libpng1.6 libzstd
  lz4 onetbb openssl prometheus-cpp protobuf pugixml re2 spdlog sqlite3 tomlplusplus wcslib xxhash zlib)

name=nightjar-$version-linux-$(uname -m)
top=$work/$name
licences=$top/share/doc/nightjar/libraries

carry() {
  local soname=$1 file=$2 package source source_version
  package=$(awk -F ': |/' -v name="$soname" '$NF == name { print $1; exit }' "$work/owners")
  [[ -n $package ]] || { echo "$file is from no Debian package, so its licence is unknown." >&2; exit 1; }
  read -r _ source source_version < <(grep "^$package " "$work/packages")
  if [[ " ${may_be_carried[*]} " != *" $source "* ]]; then
    echo "$soname is from $source. If it is not under the GPL, add that to may_be_carried in $0." >&2
    exit 1
  fi
  cp "$file" "$top/lib/$soname"
  cp "/usr/share/doc/${package%:*}/copyright" "$licences/$source.txt"
  echo "$soname $source $source_version" >> "$licences/SOURCES"
}

install_contents "$top"
install -D -m 644 -t "$top/share/nightjar" "$root/deploy/package/nightjard.toml" "$root/deploy/systemd/nightjard.service"
install -m 644 "$root/deploy/package/tarball-readme.txt" "$top/README"
mkdir "$top/lib" "$top/share/nightjar/profiles" "$licences"
cp /usr/share/common-licenses/{Apache-2.0,MPL-2.0,LGPL-3,GPL-3} "$licences" # the LGPL is an addendum to the last
ldd "$top"/bin/* | awk '$2 == "=>" { print $1, $3 }' | sort -u | grep -Ev "$left_to_host" > "$work/libraries"
# dpkg is asked once, since each question takes it a while. It knows a file under either /lib or /usr/lib.
awk '{ sub("^/usr", "", $2); print $2, "/usr" $2 }' "$work/libraries" | xargs dpkg-query --search > "$work/owners" 2> /dev/null || true
dpkg-query --show --showformat '${binary:Package} ${source:Package} ${source:Version}\n' > "$work/packages"
while read -r soname file; do carry "$soname" "$file"; done < "$work/libraries"

strip "$top"/bin/*
for program in "$top"/bin/*; do
  # RPATH, unlike RUNPATH, also serves the libraries' own needs, so they stay as Debian built them.
  patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$program"
done

tar --create --gzip --file "$out/$name.tar.gz" --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner \
  --mtime="@$SOURCE_DATE_EPOCH" "$name"
echo "$out/$name.tar.gz"
