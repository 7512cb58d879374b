#!/usr/bin/env bash
# Installs those of the given Debian packages that are missing, as root or through sudo.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
  echo "ktjit: no apt-get here, so these packages are taken to be installed: $*" >&2
  exit 0
fi

missing=()
for package in "$@"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null || true)
  grep -qx installed <<<"$status" || missing+=("$package")
done
((${#missing[@]})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
((EUID == 0)) || apt=(sudo "${apt[@]}")

echo "ktjit: installing ${missing[*]}" >&2
# One unreachable source fails the update, though the others may have all that is needed.
"${apt[@]}" update >&2 || true
if ! "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null; then
  echo "ktjit: packages are missing. As root, run: apt-get install ${missing[*]}" >&2
  exit 1
fi
