#!/usr/bin/env bash
# Builds the sdist, and from it a self-contained wheel for the given Python, into a folder.
#
#   dist.sh PYTHON FOLDER     PYTHON has the `dist` dependency group
set -euo pipefail

python=$1
folder=$2
limit=3000000 # bytes
raw=$(mktemp -d)
trap 'rm -rf "$raw"' EXIT

"$python" -m build --outdir "$raw" "$(dirname "$0")/.."
# This copies mimalloc into the wheel, and tags it with the oldest glibc that it runs on.
PATH=$(dirname "$python"):$PATH "$python" -m auditwheel repair --wheel-dir "$raw/repaired" "$raw"/*.whl
if (($(stat --format=%s "$raw"/repaired/*.whl) >= limit)); then
  echo "ktjit: the wheel is larger than $limit bytes" >&2
  exit 1
fi
mkdir -p "$folder"
mv "$raw"/*.tar.gz "$raw"/repaired/*.whl "$folder"
