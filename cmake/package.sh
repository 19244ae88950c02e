#!/usr/bin/env bash
# Makes the wheel and the portable archive, from one static build of the programs. It runs on Debian 12.
#
#   cmake/package.sh [FOLDER]    writes both there, by default in build/dist, and prints their paths
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=cmake/prepare.sh
source "$root/cmake/prepare.sh"
out=${1:-$root/build/dist}
work=$root/build/package

if [[ $# -gt 1 || $out == -* ]]; then
  echo "Usage: $0 [FOLDER]    writes the wheel and the portable archive there, by default in build/dist" >&2
  exit 2
fi
if ! grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
  echo "The packages are made on Debian 12, from its static libraries and their licence files. Use a debian:12" \
    "container, or install for this machine alone: pip install $root/cmake/wheel" >&2
  exit 1
fi
prepare_build python3-venv
export CC=/usr/bin/cc CXX=/usr/bin/c++ # Debian's own, whose libraries the notices name.
machine=$(uname -m)

# The licence of everything that is linked in, with its version, and the full texts that those files refer to.
notices=$work/third-party
rm -rf "$notices" "$work/stage"
rm -rf "${work:?}/bin" # Link again: the files of an upgraded library can be older than the last build.
mkdir -p "$notices" "$out"
linked=(libasio-dev libcli11-dev node-llhttp nlohmann-json3-dev libssl-dev libc6-dev libstdc++-12-dev libgcc-12-dev)
for package in "${linked[@]}"; do cp "/usr/share/doc/$package/copyright" "$notices/$package.txt"; done
cp /usr/share/common-licenses/{Apache-2.0,GPL-3,LGPL-2.1} "$notices"
{
  echo "The programs contain code from these Debian packages. 'apt-get source NAME=VERSION' gets each one's source."
  dpkg-query --show "${linked[@]}"
  echo "To link them with another glibc, run cmake/package.sh in speedmatrix's source."
} >"$notices/README.txt"

# A static program needs no C library, so the tags of both kinds are true of it.
python3 -m venv "$work/python"
"$work/python/bin/pip" wheel --disable-pip-version-check --wheel-dir "$work/stage" "$root/cmake/wheel" \
  --config-settings build-dir="$work" \
  --config-settings cmake.define.SPEEDMATRIX_PORTABLE=ON \
  --config-settings cmake.define.SPEEDMATRIX_OPENSSL=ON \
  --config-settings cmake.define.OPENSSL_USE_STATIC_LIBS=ON \
  --config-settings wheel.force-include."$notices"="\${SKBUILD_METADATA_DIR}/licenses/third-party" \
  --config-settings wheel.tags="py3-none-manylinux_2_17_$machine;py3-none-musllinux_1_1_$machine" >&2

name=speedmatrix-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$work/CMakeCache.txt")-linux-$machine
cmake --install "$work" --component archive --strip --prefix "$work/stage/$name" >/dev/null
cp -r "$notices" "$work/stage/$name"
tar --create --gzip --owner 0 --group 0 --sort name --file "$work/stage/$name.tar.gz" --directory "$work/stage" "$name"

for package in "$work"/stage/*.{whl,tar.gz}; do
  mv "$package" "$out"
  echo "$out/${package##*/}"
done
