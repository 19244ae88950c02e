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
NEED_ASIO = ["speedmatrix.hpp", "net/sse_client.hpp", "net/live_transport.hpp", "sim/loopback_server.hpp"]
BASES = [INCLUDE / "speedmatrix" / name for name in PRECOMPILED]


@dataclass(frozen=True)
class Setup:
    compiler: str
    asio: Path | None  # None for the system's.
    openssl: bool
    flags: tuple[str, ...] = ()

    def command(self, *arguments: str) -> list[str]:
        asio = ["-isystem", str(self.asio)] if self.asio else []
        tls = ["-DSPEEDMATRIX_WITH_OPENSSL"] if self.openssl else []
        return [self.compiler, "-std=c++20", *self.flags, *WARNINGS, f"-I{INCLUDE}", *LLHTTP, *asio, *tls, *arguments]


def failure_of(command: list[str], source: str = "") -> str:
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    return f"{' '.join(command)}\n{source}{done.stderr[:4000]}" if done.returncode else ""


@functools.cache
def reached_from(header: Path) -> frozenset[Path]:
    included = re.findall(r'^#include "(.+)"', header.read_text(encoding="utf-8"), re.MULTILINE)
    if header.suffix == ".ipp":  # It and its own header include each other.
        included.remove(f"speedmatrix/{header.parts[-3]}/{header.stem}.hpp")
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


def declares_alone(setup: Setup, header: Path) -> str:
    """With separate compilation, a header can't lean on what its definitions include."""
    source = f'#include "{header.relative_to(INCLUDE)}"\n'
    return failure_of(setup.command("-DSPEEDMATRIX_SEPARATE_COMPILATION", "-fsyntax-only", "-xc++", "-"), source)


def refuses(setup: Setup, header: str, reason: str, *flags: str) -> str:
    """The first error is the plain reason."""
    source = f'#include "speedmatrix/{header}"\n'
    said = failure_of(setup.command(*flags, "-Wfatal-errors", "-fsyntax-only", "-xc++", "-"), source)
    return "" if f'#error "speedmatrix needs {reason}' in said else f"{header} does not ask for {reason}:\n{said}"


def refuses_old_asio(setup: Setup, header: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "asio").mkdir()
        Path(folder, "asio/version.hpp").write_text("#define ASIO_VERSION 101801\n", encoding="utf-8")
        Path(folder, "asio/any_io_executor.hpp").write_text("#error reached too early\n", encoding="utf-8")
        return refuses(setup, header, "standalone Asio 1.22", f"-I{folder}")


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
        Setup("clang++-19", None, openssl=False, flags=("-stdlib=libc++",)),
        Setup("clang++-19", newer_asio, openssl=True),
    ]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(precompile, setups[-1], header, Path(folder)) for header in BASES]
        wait(jobs)
        jobs += [pool.submit(links_twice, setup) for setup in setups]
        jobs += [pool.submit(compiles_alone, setups[-1], header, Path(folder)) for header in headers]
        split = [path.parents[1] / f"{path.stem}.hpp" for path in sorted(INCLUDE.rglob("*.ipp"))]
        jobs += [pool.submit(declares_alone, setups[-1], header) for header in split]
        jobs += [pool.submit(refuses, setups[0], header, "C++20", "-std=c++17") for header in NEED_ASIO]
        jobs += [pool.submit(refuses_old_asio, setups[0], header) for header in NEED_ASIO]
        failures = [failure for job in jobs if (failure := job.result())]
    print(*failures, f"headers: {len(jobs) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
