#!/usr/bin/env bash
# Takes speedmatrix into a project outside the checkout in each documented way, and reaches a server from it.
#
#   tests/vendoring/run.sh BUILD_FOLDER
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(realpath "$1")
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT
cd "$work"

mkdir vendored
cp -r "$root"/{CMakeLists.txt,cmake,include,examples,tests,benchmarks} vendored
git -C vendored init -q -b main
git -C vendored add .
git -C vendored -c user.name=test -c user.email=test@example.invalid commit -qm "Vendor speedmatrix"
cmake --install "$build" --prefix installed >/dev/null
mv installed moved
cpack --config "$build/CPackConfig.cmake" -B packed >/dev/null
mkdir unpacked
tar -xf packed/speedmatrix-*.tar.gz -C unpacked --strip-components 1
cp -r "$root/tests/vendoring/consumer" .
cp "$root"/examples/{embedded_sweep,components/{sse_client,matrix_table}}.cpp consumer

# with_cmake WAY SOURCE PROGRAM [compiled]
with_cmake() {
  cmake -S consumer -B "$1" -DWAY="$1" -DSOURCE="$work/$2" -DHOST="$3" -DLIBRARY="${4-speedmatrix}" \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON >/dev/null
  cmake --build "$1" >"$1.log" || { cat "$1.log" && false; }
  local leaked
  leaked=$(grep '"command".*\.cpp' "$1/compile_commands.json" | grep -v /speedmatrix/impl/ | grep -oE ' -[DWOf][^ ]*' |
    grep -vx -e ' -DSPEEDMATRIX_WITH_OPENSSL' -e "${4:+ -DSPEEDMATRIX_SEPARATE_COMPILATION}" || true)
  [[ -z $leaked ]] || { echo "$1 leaked flags: $leaked" && false; }
  "$1/table" >/dev/null
}

# The compiler lines are those in the manual.
by_hand() {
  mkdir by_hand
  cp -r "$root/include" by_hand
  cp consumer/embedded_sweep.cpp by_hand/main.cpp
  (cd by_hand && bash -c "$(sed -n 's/^\$ \(gcc .*main\.cpp.*\)/\1/p' "$root/docs/vendoring.md")")
}

with_pkg_config() {
  mkdir pkg_config
  cp consumer/sse_client.cpp pkg_config/main.cpp
  local folder
  folder=$(dirname "$(find "$work/moved" -name speedmatrix.pc)")
  (cd pkg_config && PKG_CONFIG_PATH=$folder bash -c "$(sed -n 's/^\$ \(g++ .*pkg-config.*\)/\1/p' "$root/docs/vendoring.md")")
}

# A sweep is slow to compile, so one way builds it header-only, one separately, and the rest build the client alone.
{
  by_hand
  with_cmake add_subdirectory vendored sse_client
  with_cmake FetchContent vendored sse_client
  with_cmake find_package moved sse_client
} &
first_half=$!
with_cmake archive unpacked embedded_sweep compiled
with_pkg_config

for component in fixed_duration_scheduler latency_accumulator kv_capacity repetition_detector matrix_table; do
  g++ -std=c++20 -I by_hand/include "$root/examples/components/$component.cpp" -o component
  [[ -n $(./component) ]]
done
echo "ok: five components with -I include alone"
wait "$first_half"

# The archive's own program is the server that every way measures.
exec 3< <(exec unpacked/bin/speedmatrix simulate --profile ministral --port 0 2>/dev/null)
server=$!
read -r url <&3

for host in {add_subdirectory,FetchContent,find_package}/host pkg_config/main; do
  "$host" "$url/v1/completions" '{"model": "mistral", "prompt": "Hi", "max_tokens": 2, "stream": true}' >events.txt
  grep -qF '[DONE]' events.txt
  echo "ok: $host read a stream"
done

for host in archive/host by_hand/main; do
  "$host" "$url" 600 >report.txt
  [[ $(grep -cE '^Sustained decode +1K +[124] +Valid' report.txt) == 3 ]] || { cat report.txt && false; }
  echo "ok: $host measured a server"
done

archive/host "$url" 1.5 >stopped.txt 2>&1 || true
grep -qi interrupted stopped.txt
echo "ok: a host stops a sweep from outside"
