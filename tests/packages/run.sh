#!/usr/bin/env bash
# Makes the wheel and the archive, installs them in each documented way outside the checkout, and runs sweeps with them.
# It needs root, for chroot and for a name server on loopback.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=cmake/prepare.sh
source "$root/cmake/prepare.sh"
prepare_build ccache git openssl python3-venv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The builds share their objects, also with CI's build/test. For that each has the same compiler and flags, lies two
# folders below its sources, and has its paths made relative.
export CC=cc CXX=c++ CMAKE_ARGS=-DSPEEDMATRIX_WERROR=ON CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
export CCACHE_DIR=$root/build/ccache CCACHE_STATSLOG=$work/ccache.log PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

CCACHE_BASEDIR=$root "$root/cmake/package.sh" dist
python3 -m venv from_file
from_file/bin/pip install --no-index dist/*.whl

git init -q -b main repository
git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -C "$root" --null --ignore-failed-read -T - -c | tar -C repository -x
git -C repository add .
git -C repository -c user.name=test -c user.email=test@example.invalid commit -qm "Copy the working tree"
python3 -m venv from_git
TMPDIR=$work CCACHE_BASEDIR=$work SKBUILD_BUILD_DIR=../../build/wheel \
  from_git/bin/pip install "git+file://$work/repository#subdirectory=cmake/wheel"
echo "Compiled anew: $(grep -B3 -x cache_miss ccache.log | sed -n 's|^# .*/||p' | xargs)"

SPEEDMATRIX_PACKAGES=$work python3 -B -m unittest discover -s "$root/tests/packages"
