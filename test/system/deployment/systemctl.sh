#!/bin/sh
# Stands in for systemd on a test's box: runs the unit's command as a user of its own, who is given its directory.
set -eu
setting() { sed -n "s/^$1=//p" "$(cat ~/unit)"; }

start() {
  chown -R 61234:61234 "/var/lib/$(setting StateDirectory)"
  cd "$(setting WorkingDirectory)"
  : >~/journal
  env -i PATH="$PATH" setpriv --reuid 61234 --regid 61234 --clear-groups $(setting ExecStart) >>~/journal 2>&1 &
  echo $! >~/pid
  # The few seconds that the guide tells its reader to wait.
  until grep -q '"msg":"ready"' ~/journal; do
    kill -0 $! || { cat ~/journal && exit 1; }
    sleep 0.05
  done
}

case "$*" in
'enable --now /'*) echo "$3" >~/unit && start ;;
'start oigy') start ;;
'stop oigy') kill "$(cat ~/pid)" && until grep -q '"msg":"stopped"' ~/journal; do sleep 0.05; done ;;
daemon-reload) ;;
*) echo "systemctl $* is not known here" >&2 && exit 1 ;;
esac
