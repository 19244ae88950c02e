#!/usr/bin/env python3
"""Check that each public header compiles alone, and that all link twice with each compiler, Asio and TLS choice."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
LLHTTP = ["-isystem", "/usr/share/include/llhttp"]
SEPARATE = "-DSPEEDMATRIX_SEPARATE_COMPILATION"
NEED_ASIO = ["speedmatrix.hpp", "net/sse_client.hpp", "net/live_transport.hpp", "sim/loopback_server.hpp"]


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


def compiles_alone(setup: Setup, header: Path, *flags: str) -> str:
    source = f'#include "{header.relative_to(INCLUDE)}"\n'
    return failure_of(setup.command(*flags, "-fsyntax-only", "-xc++", "-"), source)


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
    parser.add_argument("--detail", action="store_true", help="compile each detail header alone too, which is slow")
    arguments = parser.parse_args()
    newer_asio = arguments.newer_asio

    headers = sorted(INCLUDE.glob("speedmatrix/*/**/*.hpp" if arguments.detail else "speedmatrix/*/*.hpp"))
    # Every pair of choices is in one of these, and each sees the headers together. The last sees each alone too.
    setups = [
        Setup("g++-12", None, openssl=True),
        Setup("g++-12", newer_asio, openssl=False),
        Setup("clang++-19", None, openssl=False, flags=("-stdlib=libc++",)),
        Setup("clang++-19", newer_asio, openssl=True),
    ]
    # With separate compilation, a header can't lean on what its definitions include.
    split = [path.parents[1] / f"{path.stem}.hpp" for path in sorted(INCLUDE.rglob("*.ipp"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(links_twice, setup) for setup in setups]
        jobs += [pool.submit(compiles_alone, setups[-1], header) for header in headers]
        jobs += [pool.submit(compiles_alone, setups[-1], header, SEPARATE) for header in split]
        jobs += [pool.submit(refuses, setups[0], header, "C++20", "-std=c++17") for header in NEED_ASIO]
        jobs += [pool.submit(refuses_old_asio, setups[0], header) for header in NEED_ASIO]
        failures = [failure for job in jobs if (failure := job.result())]
    print(*failures, f"headers: {len(jobs) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
