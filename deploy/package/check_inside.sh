#!/usr/bin/env bash
# The steps of check.sh, which copies this into its container as /check/run. It is not for a system that you keep.
set -Eeuo pipefail
[[ $0 == /check/run ]] || { echo "This purges Nightjar, so only check.sh may run it." >&2; exit 2; }
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
export DEBIAN_FRONTEND=noninteractive
unset NOTIFY_SOCKET # systemd-nspawn's own
readonly config=/etc/nightjar/nightjard.toml

as() { runuser -u "$1" -- "${@:2}"; }
main_process() { systemctl show --property MainPID --value nightjard; }
query() { promtool query instant http://127.0.0.1:9090 "$1" 2> /dev/null || true; }
stored_files() { find /var/lib/nightjar/{spool,stacks} -type f -exec sha256sum {} + | sort; }

apt_install() {
  apt-get install -qq -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@" > /check/apt.log 2>&1 ||
    { cat /check/apt.log >&2; return 1; }
}

# from_manual PAGE TEXT: runs the installed page's block of commands that has that text.
from_manual() {
  local block
  block=$(awk -v RS='```' -v text="$2" 'sub(/^sh\n/, "") && index($0, text)' "/usr/share/doc/nightjar/docs/$1")
  [[ -n $block ]]
  bash -ec "$block" > /dev/null
}

# reduce_a_night USER PROGRAM [OPTION]...
reduce_a_night() {
  local folder
  folder=$(as "$1" mktemp -d)
  as "$1" "$2" simulate --size 256 --out "$folder/night" > /dev/null
  as "$1" "$2" reduce "$folder/night" --out "$folder/result" "${@:3}" > /dev/null
  [[ $(grep -c '"status": *"stacked"' "$folder/result/report.json") == 9 ]]
  test -s "$folder"/result/stacks/*.fits
}

tarball() {
  mkdir "/opt/any where"
  tar --extract --file /check/nightjar.tar.gz --directory "/opt/any where" --strip-components 1
  ln -s "/opt/any where/bin/nightjar" /tmp/nightjar
  reduce_a_night nobody /tmp/nightjar
  rm -r "/opt/any where"
  echo "ok: the tarball reduces a night with nothing else installed"
}

install_deb() {
  apt-get update -qq
  apt_install /check/nightjar.deb
  echo "ok: the .deb installs"
}

deb_by_hand() {
  setpriv --reuid nightjar --regid nightjar --init-groups nightjard --config $config > /dev/null &
  reduce_a_night nightjar nightjar --server 127.0.0.1:7470
  kill $!
  wait $!
  echo "ok: with its Depends alone, its user and its configuration, the daemon reduces a night"
}

install_systemd() {
  apt_install systemd prometheus curl
  cat > /etc/systemd/system/check.service <<'END'
[Unit]
After=nightjard.service prometheus.service
SuccessAction=poweroff
FailureAction=poweroff
[Service]
ExecStart=/check/run service
RuntimeMaxSec=600
StandardOutput=file:/check/service.log
[Install]
WantedBy=multi-user.target
END
  systemctl --quiet enable check.service
}

service() {
  trap '[[ -e /check/passed ]] || journalctl --no-pager --unit nightjard' EXIT
  local before files
  systemctl --quiet is-active nightjard
  [[ $(stat --format %U "/proc/$(main_process)") == nightjar ]]
  grep -q '^Seccomp:.2' "/proc/$(main_process)/status"
  reduce_a_night nobody nightjar --server 127.0.0.1:7470
  echo "ok: the service starts at boot, confined, and reduces another user's night"

  as nobody nightjar simulate --size 512 --object Kept --frames 20 --rate 10 > /dev/null &
  until grep -q memfd: "/proc/$(main_process)/maps"; do
    kill -0 $!
    sleep 0.05
  done
  wait $!
  echo "ok: frames reach it through shared memory"

  from_manual monitoring.md promtool
  until [[ $(query 'nightjar_healthy{job="nightjar"}') == *'=> 1 '* ]]; do sleep 1; done
  [[ $(curl -fs 127.0.0.1:9090/api/v1/rules) == *NightjarDown* ]]
  echo "ok: set up as in the manual, Debian's Prometheus scrapes it and has the alerts"

  from_manual installing.md journalctl
  before=$(main_process)
  systemctl reload nightjard
  echo 'no-such-key = 1' >> $config
  if systemctl reload nightjard 2> /dev/null; then false; fi
  sed -i '$d' $config
  [[ $(main_process) == "$before" ]]
  echo "ok: it reloads, and outlives a reload of a bad file"

  systemctl kill --signal KILL nightjard
  until [[ $(main_process) != @(0|"$before") ]]; do sleep 0.2; done
  nightjar finish Kept > /dev/null
  [[ $(nightjar status Kept | grep -c '^stacked') == 20 ]]
  echo "ok: it comes back after SIGKILL, with every frame"

  before=$(main_process)
  files=$(stored_files)
  [[ -n $files ]]
  echo 'keep-days = 30' >> $config
  dpkg-deb --raw-extract /check/nightjar.deb /check/newer
  sed -i 's/^Version: .*/&+newer/' /check/newer/DEBIAN/control
  dpkg-deb -Znone --build /check/newer > /dev/null
  apt_install /check/newer.deb
  systemctl --quiet is-active nightjard
  [[ $(main_process) != "$before" && $(tail -1 $config) == 'keep-days = 30' && $(stored_files) == "$files" ]]
  echo "ok: an upgrade restarts it, and keeps the configuration and the frames"

  dpkg --remove nightjar > /dev/null
  [[ $(main_process) == 0 && ! -e /usr/bin/nightjard && -e $config && $(stored_files) == "$files" ]]
  dpkg --purge nightjar > /dev/null
  [[ ! -e /etc/nightjar && ! -e /var/cache/nightjar && $(stored_files) == "$files" ]]
  apt_install /check/nightjar.deb
  nightjar fetch Kept --out /check/kept.fits > /dev/null
  echo "ok: removing stops it, purging keeps the frames, and a new installation serves them"

  from_manual installing.md ReadWritePaths
  as nobody nightjar simulate --size 256 --object Elsewhere > /dev/null
  nightjar finish Elsewhere > /dev/null
  [[ -n $(find /data/nightjar/stacks -name '*.fits') && $(stored_files) == "$files" ]]
  echo "ok: with the manual's drop-in, it keeps its frames on another disk"
  touch /check/passed
}

"$1"
