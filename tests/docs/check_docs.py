#!/usr/bin/env python3
"""Compile the manual's `cpp` blocks, run its `sh` blocks, and follow its links.

Commands that need a real server or a download are in `console` blocks, which are not run. An `output` block
quotes lines that the page's commands must print. Output that varies between runs goes in a `text` block.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)")
PAGE_SECONDS = 300
UMBRELLA = "#include <speedmatrix/speedmatrix.hpp>"


def blocks(page: Path, language: str) -> list[str]:
    return [text for kind, text in BLOCK.findall(page.read_text(encoding="utf-8")) if kind == language]


def translation_units(pages: list[Path]) -> list[str]:
    """The programs that include every header share one, because those headers take nearly all of its time."""
    programs = [f'#line 1 "{page.name}"\n{source}' for page in pages for source in blocks(page, "cpp")]
    whole = [source.replace("int main(", f"void main_{i}(") for i, source in enumerate(programs) if UMBRELLA in source]
    return ["".join(whole), *(source for source in programs if UMBRELLA not in source)]


def compile_program(source: str) -> str:
    command = ["g++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{ROOT / 'include'}"]
    command += ["-isystem", "/usr/share/include/llhttp", "-DSPEEDMATRIX_SEPARATE_COMPILATION", "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    return f"a program does not compile\n{done.stderr[:4000]}" if done.returncode else ""


def end_group(leader: int) -> bool:
    """Ends what is left of a process group, and says whether anything was."""
    try:
        os.killpg(leader, signal.SIGKILL)
    except ProcessLookupError:
        return False
    return True


def run_script(script: str, folder: str, programs: Path) -> tuple[str, str]:
    """Gives the script's fault, if any, and its output. No server that it started outlives it."""
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-euxo", "pipefail", "-c", script]
    # A pipe would stay open for as long as a server runs.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        shell = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            fault = "a command failed" if shell.wait(PAGE_SECONDS) else ""
        except subprocess.TimeoutExpired:
            fault = f"its commands took over {PAGE_SECONDS} s"
        finally:
            left_running = end_group(shell.pid)
            shell.wait()
        log.seek(0)
        return fault or ("it left a process running" if left_running else ""), log.read()


def run_commands(page: Path, programs: Path) -> str:
    """A page's blocks run in order, in a scratch folder that looks like the repository's root."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("examples", "tests", "benchmarks", "docs", "include"):
            Path(folder, name).symlink_to(ROOT / name)
        Path(folder, "build").mkdir()
        Path(folder, "build/bin").symlink_to(programs)
        fault, output = run_script("".join(blocks(page, "sh")), folder, programs)
    if fault:
        return f"{page.name}: {fault}\n{output[-4000:]}"
    printed = {"", *(line.rstrip() for line in output.splitlines())}
    quoted = "".join(blocks(page, "output")).splitlines()
    return "\n".join(f"{page.name}: no command printed: {line}" for line in quoted if line not in printed)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def follow_links(page: Path) -> str:
    broken = []
    for path, anchor in LINK.findall(BLOCK.sub("", page.read_text(encoding="utf-8"))):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: no {path}#{anchor}")
    return "\n".join(broken)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds speedmatrix")
    programs = parser.parse_args().programs.resolve()

    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(compile_program, source) for source in translation_units(pages)]
        jobs += [pool.submit(run_commands, page, programs) for page in pages if blocks(page, "sh")]
        jobs += [pool.submit(follow_links, page) for page in pages]
        failures = [failure for job in jobs if (failure := job.result())]
    print(*failures, f"docs: {len(jobs) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
