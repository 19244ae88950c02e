#!/usr/bin/env python3
"""Check that each header compiles alone, and that all link from two files with any compiler, Asio and TLS choice."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
COMPILERS = ["g++-12", "clang++-19"]
LLHTTP = ["-isystem", "/usr/share/include/llhttp"]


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


def compiles_alone(setup: Setup, header: Path) -> str:
    return failure_of(setup.command("-fsyntax-only", "-xc++", "-"), f'#include "{header.relative_to(INCLUDE)}"\n')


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
    setups = [Setup(*choice) for choice in itertools.product(COMPILERS, [None, newer_asio], [True, False])]
    # All eight combinations see the headers together. One sees each alone, and its opposite the public ones too.
    public = [header for header in headers if header.parent.name != "detail"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(links_twice, setup) for setup in setups]
        jobs += [pool.submit(compiles_alone, setups[-1], header) for header in headers]
        jobs += [pool.submit(compiles_alone, setups[0], header) for header in public]
        failures = [failure for job in jobs if (failure := job.result())]
    print(*failures, f"headers: {len(jobs) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
