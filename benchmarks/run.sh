#!/usr/bin/env bash
# Installs what is missing, builds the benchmarks, runs them and prints the tables of docs/performance.md.
#
#   benchmarks/run.sh                                   about 15 minutes; leave the machine alone meanwhile
#   benchmarks/run.sh PART...                           only those of `all_parts`, below
#   benchmarks/run.sh --quick [PART...]                 some seconds and no peer, to show that they work
#   benchmarks/run.sh --against REVISION                CPU an event, beside that of another commit
#   benchmarks/run.sh --peers TOKENIZER PROGRAM...      Python tools that you have installed, on the same server
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=cmake/prepare.sh
source "$root/cmake/prepare.sh"

all_parts=(bulk paced ttft workers memory start-up records traffic compile micro)
parts=() quick=
if [[ ${1-} != --peers && ${1-} != --against ]]; then
  for word in "$@"; do
    if [[ $word == --quick ]]; then
      quick=yes
    elif [[ $word != *" "* && " ${all_parts[*]} " == *" $word "* ]]; then
      parts+=("$word")
    else
      echo "usage: $0 [--quick] [PART...] | --against REVISION | --peers TOKENIZER PROGRAM..." >&2
      echo "'$word' is not one of the parts: ${all_parts[*]}" >&2
      exit 2
    fi
  done
  ((${#parts[@]})) || parts=("${all_parts[@]}")
fi

prepare_build libbenchmark-dev libgtest-dev libgmock-dev python3 openssl
[[ $quick ]] || python3 -m pip --version &>/dev/null || install_missing python3-pip || true
build_preset benchmark build/test speedmatrix_cli benchmarks

bin=$root/build/test/bin
export PYTHONPATH=$root/benchmarks PYTHONDONTWRITEBYTECODE=1
[[ ${1-} == --peers ]] && exec python3 -m peers.compare "$bin" "${@:2}"

if [[ ${1-} == --against ]]; then
  commit=$(git -C "$root" rev-parse --short --verify "${2:?name a revision}^{commit}")
  other=$root/build/against/$commit
  mkdir -p "$other"
  git -C "$root" archive "$commit" | tar -x -C "$other"
  cmake -S "$other" -B "$other/build" -DCMAKE_BUILD_TYPE=Release >/dev/null
  cmake --build "$other/build" --target speedmatrix_cli >&2
  cp "$bin/token_server" "$other/build/bin"
  exec python3 -m end_to_end.against "$bin" "$other/build/bin" "$commit"
fi

end_to_end=()
for part in "${parts[@]}"; do [[ $part == micro ]] || end_to_end+=("$part"); done
if ((${#end_to_end[@]})) && [[ $(uname) != Linux ]]; then
  echo "All parts but micro need Linux." >&2
elif ((${#end_to_end[@]})); then
  python3 -m end_to_end.measure "$bin" "${end_to_end[@]}" ${quick:+--quick}
fi
if [[ " ${parts[*]} " == *" micro "* ]]; then
  echo "Micro-benchmarks" >&2
  if [[ $quick ]]; then seconds_each=0.001; else seconds_each=0.1; fi
  "$bin/micro_benchmarks" --benchmark_min_time="$seconds_each" --benchmark_format=json --benchmark_filter=-^workers/ |
    python3 "$root/benchmarks/micro/table.py"
fi
