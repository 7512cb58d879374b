#!/usr/bin/env bash
# Builds a wheel on the first and on the newest micro release of a series, and tests each on the
# other interpreters of that series.
#
#   test-micro.sh 3.14 [PYTHON...]
#
# The two come from conda-forge, whose interpreter is static. The others are that newest one linked
# to its shared library, pyenv's, the system's, and those of the arguments that are of the series.
set -euo pipefail
cd "$(dirname "$0")/.."

series=$1
work=$PWD/build/micro/$series
tests=(tests/test_{cases,releases,layouts,bytecodes,heap,generators,resuming,tables,library}.py)

# Prints the interpreter of the environment named $1, which has the conda-forge versions $2.
conda_python() {
  [[ -e $work/$1/bin/python ]] ||
    micromamba create --yes --quiet --prefix "$work/$1" --override-channels \
      --channel conda-forge "python=$2=*_cp${series/./}" >&2
  echo "$work/$1/bin/python"
}

# Prints a twin of the interpreter $1 that uses libpython.
shared_python() {
  local prefix=${1%/bin/*}
  if [[ ! -e $prefix/lib/libpython$series.so ]]; then
    echo "ktjit: $prefix has no libpython, so no shared build of it is tested" >&2
    return
  fi
  echo 'int Py_BytesMain(int, char**); int main(int c, char** v) { return Py_BytesMain(c, v); }' |
    cc -x c - -o "$work/python-shared" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -l"python$series"
  echo "$work/python-shared"
}

is_of_series() {
  "$1" -I -c 'import sys, sysconfig; assert sysconfig.get_python_version() + sys.abiflags == sys.argv[1]' \
    "$series" 2>/dev/null
}

# Tests the wheel in the folder $1 on the interpreter $2.
check() {
  local venv=$work/venv version only=
  version=$("$2" -I -c 'import platform; print(platform.python_version())')
  echo "==> the wheel of the $(basename "$1") release on $version, $2"
  # The incremental collector of these releases breaks the bounds of three tests without ktjit too.
  [[ $version != 3.14.[0-4] ]] || only='not (time_without_any or large_buffers or tuned_thresholds)'
  # Debian's patches move the collector's fields, so a wheel from elsewhere leaves it alone.
  [[ $version != 3.13.5 ]] || only='not (time_without_any or allocator_is_found)'
  "$2" -m venv --clear --without-pip "$venv"
  "$newest" -m pip --quiet --python "$venv/bin/python" install pytest "$1"/*.whl
  "$venv/bin/python" -m pytest --quiet --tb=short -k "$only" "${tests[@]}" || failed=1
}

first=$(conda_python first "$series.0")
newest=$(conda_python newest "$series.*")
for name in first newest; do
  rm -rf "$work/wheels/$name"
  make --no-print-directory wheel PYTHON="${!name}" DIST="$work/wheels/$name" >"$work/$name.log"
done

failed=0
check "$work/wheels/first" "$newest"
for python in "$first" "$(shared_python "$newest")" "/usr/bin/python$series" \
  "${PYENV_ROOT:-$HOME/.pyenv}/versions/$series".*/bin/python3 "${@:2}"; do
  if is_of_series "$python"; then check "$work/wheels/newest" "$python"; fi
done
exit $failed
