#!/usr/bin/env bash
# What the scripts of test-hosts share. Each sources this first.
# shellcheck disable=SC2034
set -euo pipefail
cd "$(dirname "$0")/../../.."
host=$(basename "$0")
work=$PWD/build-$host
mkdir -p "$work"
strict=(-DRINGFENCE_TESTS=ON -DRINGFENCE_WERROR=ON)
pytest=(/usr/bin/python3 -m pytest -q)

skip() {
  echo "$host is skipped, because $1"
  exit 77
}

need_root_on_debian() {
  if ((EUID != 0)) || [[ $(uname -m) != x86_64 ]] || ! command -v apt-get > /dev/null; then
    skip "it needs root, on Debian or Ubuntu on x86-64"
  fi
}

debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Usage: from_conda PREFIX PACKAGE...
from_conda() {
  local prefix=$1 channel=(--override-channels --channel conda-forge)
  shift
  [[ $(cat "$prefix/installed" 2> /dev/null) != "$*" ]] || return 0
  command -v micromamba > /dev/null || skip "micromamba is not on PATH"
  micromamba search "${channel[@]}" cxx-compiler 2>&1 | grep -i '^ *version' > /dev/null ||
    skip "micromamba cannot reach conda-forge"
  micromamba create --yes --quiet --prefix "$prefix" "${channel[@]}" "$@"
  echo "$*" > "$prefix/installed"
}
