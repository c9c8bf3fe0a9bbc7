#!/bin/sh
# Runs a Windows program with the Wine that install.sh unpacked. Usage: wine.sh FOLDER PROGRAM...
# That Wine needs Debian 13's libraries, which take the place of /usr in a private mount namespace.
set -eu
top=$(realpath "$1")
shift
export WINEPREFIX="$top/wine" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe,winewayland.drv,winex11.drv='
export LANG=C.UTF-8 DENO_DIR='C:\deno'
exec unshare --map-root-user --mount sh -c '
  mount --bind "$0/debian/usr" /usr
  [ -d "$WINEPREFIX" ] || /usr/lib/wine/wine64 wineboot --init >/dev/null 2>&1
  /usr/lib/wine/wine64 "$@"
  code=$?
  /usr/lib/wine/wineserver64 --wait
  exit $code' "$top" "$@"
