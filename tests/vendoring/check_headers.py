#!/usr/bin/env python3
"""Check that each header compiles alone, and that all link from two files with each compiler, Asio and TLS choice."""

import argparse
import functools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
LLHTTP = ["-isystem", "/usr/share/include/llhttp"]
# Compiled once, for the headers that include them anyway. The heaviest come first.
PRECOMPILED = [
    "sweep/detail/probes.hpp",
    "sweep/detail/endpoint.hpp",
    "report/detail/record_json.hpp",
    "json/detail/read.hpp",
    "report/detail/row_labels.hpp",
    "measure/detail/load_log.hpp",
]
BASES = [INCLUDE / "speedmatrix" / name for name in PRECOMPILED]


@dataclass(frozen=True)
class Setup:
    compiler: str
    asio: Path | None  # None for the system's.
    openssl: bool

    def command(self, *arguments: str) -> list[str]:
        asio = ["-isystem", str(self.asio)] if self.asio else []
        tls = ["-DSPEEDMATRIX_WITH_OPENSSL"] if self.openssl else []
        return [self.compiler, "-std=c++20", *WARNINGS, f"-I{INCLUDE}", *LLHTTP, *asio, *tls, *arguments]


def failure_of(command: list[str], source: str = "") -> str:
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    return f"{' '.join(command)}\n{source}{done.stderr[:4000]}" if done.returncode else ""


@functools.cache
def reached_from(header: Path) -> frozenset[Path]:
    included = re.findall(r'^#include "(.+)"', header.read_text(encoding="utf-8"), re.MULTILINE)
    return frozenset([header]).union(*(reached_from(INCLUDE / name) for name in included))


def precompile(setup: Setup, header: Path, folder: Path) -> str:
    source = folder / header.name
    source.write_text(f'#include "{header.relative_to(INCLUDE)}"\n', encoding="utf-8")
    return failure_of(setup.command("-fpch-instantiate-templates", str(source), "-o", f"{source}.pch"))


def compiles_alone(setup: Setup, header: Path, precompiled: Path) -> str:
    reached = [base for base in BASES if base in reached_from(header)]
    start = ["-include-pch", f"{precompiled}/{reached[0].name}.pch"] if reached else []
    source = f'#include "{header.relative_to(INCLUDE)}"\n'
    return failure_of(setup.command(*start, "-fsyntax-only", "-xc++", "-"), source)


def links_twice(setup: Setup) -> str:
    """A definition that lacks `inline` clashes with itself."""
    with tempfile.TemporaryDirectory() as folder:
        unit = f"{folder}/unit.o"
        source = '#include "speedmatrix/speedmatrix.hpp"\n'
        return failure_of(setup.command("-fPIC", "-c", "-o", unit, "-xc++", "-"), source) or failure_of(
            [setup.compiler, "-shared", unit, unit, "-o", f"{folder}/both.so"]
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("newer_asio", type=Path, help="the include folder of a second Asio")
    newer_asio = parser.parse_args().newer_asio

    headers = sorted(INCLUDE.rglob("*.hpp"))
    # Every pair of choices is in one of these, and each sees the headers together. The last sees each alone too.
    setups = [
        Setup("g++-12", None, openssl=True),
        Setup("g++-12", newer_asio, openssl=False),
        Setup("clang++-19", None, openssl=False),
        Setup("clang++-19", newer_asio, openssl=True),
    ]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(precompile, setups[-1], header, Path(folder)) for header in BASES]
        wait(jobs)
        jobs += [pool.submit(links_twice, setup) for setup in setups]
        jobs += [pool.submit(compiles_alone, setups[-1], header, Path(folder)) for header in headers]
        failures = [failure for job in jobs if (failure := job.result())]
    print(*failures, f"headers: {len(jobs) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
