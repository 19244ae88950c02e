"""What the headers cost to compile, beside what their dependencies cost."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import rig
from .targets import Target

ROOT = Path(__file__).resolve().parents[2]
DEPENDENCIES = "#include <asio.hpp>\n#include <nlohmann/json.hpp>\n"
UMBRELLA = "#include <speedmatrix/speedmatrix.hpp>\n"
SEPARATE = "-DSPEEDMATRIX_SEPARATE_COMPILATION"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def compile_cost(source: str, *flags: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.cpp").write_text(source, encoding="utf-8")
        includes = [f"-I{ROOT / 'include'}", "-isystem", "/usr/share/include/llhttp"]
        command = ["g++", "-std=c++20", "-DSPEEDMATRIX_WITH_OPENSSL", *includes, *flags, "-c", "main.cpp"]
        with subprocess.Popen(command, cwd=folder) as compiler:
            _, status, usage = os.wait4(compiler.pid, 0)
    if status != 0:
        raise SystemExit(f"This did not compile with {' '.join(flags)}:\n{source}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def readme_example() -> str:
    examples: list[str] = re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    return examples[0]


def measure_compiling(_programs: Path, quick: bool) -> list[Target]:
    rig.progress("Compiling")
    base = compile_cost(DEPENDENCIES, "-O2")
    costs = {"Asio and nlohmann/json": base}
    targets = []
    if not quick:
        header_only, separate = compile_cost(UMBRELLA, "-O2"), compile_cost(UMBRELLA, "-O2", SEPARATE)
        example, rebuild = compile_cost(readme_example(), "-O2"), compile_cost(readme_example(), "-O2", SEPARATE)
        costs |= {
            "`speedmatrix.hpp`": header_only,
            "`speedmatrix.hpp`, at `-O0`": compile_cost(UMBRELLA, "-O0"),
            "`speedmatrix.hpp`, compiled separately": separate,
            "The README's example": example,
            "The README's example, compiled separately": rebuild,
        }
        over = "over its dependencies"
        targets = [
            Target(f"Including every header, {over}", [header_only.seconds / base.seconds], most=4),
            Target(f"Including every header, compiled separately, {over}", [separate.seconds / base.seconds], most=4),
            Target("The README's example: separate over header-only", [rebuild.seconds / example.seconds], most=0.2),
        ]
    rows = [
        [name, f"{cost.seconds:.1f} s", f"{cost.seconds / base.seconds:.1f}", f"{cost.megabytes:,.0f} MB"]
        for name, cost in costs.items()
    ]
    rig.print_table("Compile time", ["A file with", "CPU time", "Over the first row", "Memory"], rows)
    return targets
