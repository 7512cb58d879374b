#!/usr/bin/env bash
# Prints the path of a CPython that the engine runs on, and gets one if the machine has none.
#
#   find-python.sh          3.15, 3.14 or 3.13, whichever is there
#   find-python.sh 3.13     that release
#   find-python.sh PYTHON   that command or path, after checking it
set -euo pipefail

scripts=$(dirname "$0")
downloads=${XDG_CACHE_HOME:-$HOME/.cache}/ktjit
releases=(3.15 3.14 3.13)

# Prints the real interpreter behind $1 (a shim or a virtual environment's, perhaps) if it is a
# build with the GIL of one of the releases that follow.
resolve() {
  "$1" -I -c '
import os, sys, sysconfig
assert sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert sysconfig.get_python_version() in sys.argv[1:]
print(os.path.realpath(sys._base_executable))' "${@:2}" 2>/dev/null
}

# Prints the places where release $1 may be, best first.
candidates() {
  type -ap "python$1" python3 || true
  printf '%s\n' "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python3 | sort --version-sort -r
  printf '%s\n' "$downloads/conda-$1/bin/python3" "$downloads/uv/cpython-$1".*/bin/python3
}

find_installed() {
  local release candidate
  for release in "${releases[@]}"; do
    while read -r candidate; do
      resolve "$candidate" "$release" && return
    done < <(candidates "$release")
  done
  return 1
}

get_with_apt() {
  local release
  for release in "${releases[@]}"; do
    if grep -qxF "python$release" <(apt-cache pkgnames "python$release" 2>/dev/null); then
      "$scripts/install-packages.sh" "python$release" && return
    fi
  done
  return 1
}

get_with_micromamba() {
  command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --prefix "$downloads/conda-$1" \
      --override-channels --channel conda-forge "python=$1.*=*_cp${1/./}"
}

get_with_uv() {
  local uv
  if ! uv=$(command -v uv); then
    uv=$downloads/uv-tool/bin/uv
    "$scripts/install-packages.sh" ca-certificates python3-venv &&
      /usr/bin/python3 -m venv "$downloads/uv-tool" &&
      "$downloads/uv-tool/bin/pip" install --quiet uv || return
  fi
  UV_PYTHON_INSTALL_BIN=0 "$uv" python install --install-dir "$downloads/uv" "$1"
}

request=${1:-}
case $request in
  "") ;;
  3.13 | 3.14 | 3.15) releases=("$request") ;;
  *)
    resolve "$request" "${releases[@]}" && exit
    echo "ktjit: $request is not a working CPython 3.13, 3.14 or 3.15 with the GIL" >&2
    exit 1
    ;;
esac

find_installed && exit
get_with_apt && find_installed && exit
release=${releases[0]}
echo "ktjit: getting Python $release, into $downloads" >&2
{ get_with_micromamba "$release" || get_with_uv "$release"; } >&2 && find_installed && exit
echo "ktjit: could not get Python $release. Install it, then run: make PYTHON=/path/to/python" >&2
exit 1
