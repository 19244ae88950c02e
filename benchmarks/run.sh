#!/usr/bin/env bash
# Installs what is missing, builds the benchmarks, runs them and prints the tables of docs/performance.md.
#
#   benchmarks/run.sh                                   about five minutes; leave the machine alone meanwhile
#   benchmarks/run.sh --quick                           a few seconds, to show that they work
#   benchmarks/run.sh --against REVISION                CPU an event, beside that of another commit
#   benchmarks/run.sh --peers TOKENIZER PROGRAM...      other tools that you have installed, on the same server
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=cmake/prepare.sh
source "$root/cmake/prepare.sh"

case ${1-} in
  "") seconds_each=0.1 ;;
  --quick) seconds_each=0.001 ;;
  --peers | --against) ;;
  *)
    echo "usage: $0 [--quick | --against REVISION | --peers TOKENIZER PROGRAM...]" >&2
    exit 2
    ;;
esac

prepare_build libbenchmark-dev libgtest-dev libgmock-dev python3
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

if [[ $(uname) == Linux ]]; then
  python3 -m end_to_end.measure "$bin" "$@"
else
  echo "The end-to-end benchmark needs Linux." >&2
fi
echo "Micro-benchmarks" >&2
"$bin/micro_benchmarks" --benchmark_min_time="$seconds_each" --benchmark_format=json |
  python3 "$root/benchmarks/micro/table.py"
