#!/usr/bin/env bash
# Sets the machine up for building, and prints the build folder of the chosen interpreter, which
# holds a virtual environment in venv/. The argument is that of find-python.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-packages.sh ca-certificates ccache cmake doctest-dev g++ git libasmjit-dev \
  libmimalloc-dev ninja-build

python=$(scripts/find-python.sh "${1:-}")
version=$("$python" -I -c 'import platform, sys; print(platform.python_version() + sys.abiflags)')
if [[ $python == /usr/bin/* ]]; then
  # Debian packages the headers and venv apart from the interpreter.
  scripts/install-packages.sh "python${version%.*}-dev" "python${version%.*}-venv"
fi

# Layouts differ between builds of one release, so each interpreter has a folder of its own.
folder=build/$version-$(sha256sum <<<"$python" | cut -c1-6)
if [[ ! -e $folder/venv/ready ]]; then
  echo "ktjit: creating $folder/venv from $python" >&2
  "$python" -m venv --clear "$folder/venv" >&2
  # Dependency groups need this pip.
  "$folder/venv/bin/python" -m pip install --quiet 'pip>=25.1' >&2
  touch "$folder/venv/ready"
fi
echo "$folder"
