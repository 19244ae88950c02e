"""Tab completion, typed into each shell on a terminal."""

from __future__ import annotations

import os
import pty
import select
import shutil
import subprocess

from harness import PATIENCE, ProgramTest

# What is typed before Tab, and the line that it becomes.
COMPLETED = {
    "speedmatrix rep": "speedmatrix report",
    "speedmatrix --vers": "speedmatrix --version",
    "speedmatrix run --simulate --concu": "speedmatrix run --simulate --concurrency",
    "speedmatrix run --workload ag": "speedmatrix run --workload agent",
    "speedmatrix run --label report --format=ht": "speedmatrix run --label report --format=html",
    "speedmatrix run --plan my": "speedmatrix run --plan my plan.toml",
    "speedmatrix run --duration my": "speedmatrix run --duration my",
    "speedmatrix run --launch": "speedmatrix run --launch",
    "speedmatrix report --format mark": "speedmatrix report --format markdown",
    "speedmatrix report --format=csv my": "speedmatrix report --format=csv my plan.toml",
    "speedmatrix compare a b my": "speedmatrix compare a b my plan.toml",
    "speedmatrix capacity --kv-type q8": "speedmatrix capacity --kv-type q8_0",
    "speedmatrix simulate --profile mi": "speedmatrix simulate --profile ministral",
    "speedmatrix completion z": "speedmatrix completion zsh",
    "lfm_sweep --launch": "lfm_sweep --launch-command",
    "ministral_sweep --prefix di": "ministral_sweep --prefix distinct",
}
HELP_WITH_PUNCTUATION = """a field. For example, '{"stop": ["END"]}'"""


class Completion(ProgramTest):
    def open_shell(self, name: str, *flags: str) -> None:
        shell = shutil.which(name)
        if shell is None:
            self.skipTest(f"{name} is not installed")
        (self.folder / "script").write_text(self.call(f"speedmatrix completion {name}")[0], encoding="utf-8")
        (self.folder / "my plan.toml").touch()
        for program in ("speedmatrix", "lfm_sweep", "ministral_sweep"):  # Stand-ins that show how they were called.
            (self.tools / program).write_text(f'#!/bin/sh\necho "<<""{program} $*>>"\n')
            (self.tools / program).chmod(0o755)
        # Without this folder, fish starts to index the manual pages.
        (self.tools / ".local/share/fish/generated_completions").mkdir(parents=True)
        self.terminal, far_end = pty.openpty()
        environment = {"PATH": f"{self.tools}:{os.defpath}", "HOME": str(self.tools), "TERM": "vt100"}
        process = subprocess.Popen(
            ["setsid", "--ctty", shell, *flags, "-i"],
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
            cwd=self.folder,
            env={**environment, "LANG": "C.UTF-8"},
        )
        os.close(far_end)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        self.addCleanup(os.close, self.terminal)
        self.enter("stty cols 200 rows 50; source ./script; speedmatrix")

    def enter(self, keys: str) -> str:
        """The screen, up to the end of what the stand-in prints."""
        os.write(self.terminal, keys.encode() + b"\n")
        screen = b""
        while b">>" not in screen:
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE / 10)[0], screen)
            screen += os.read(self.terminal, 65536)
        return screen.decode(errors="replace").partition(">>")[0]

    def check_lines(self) -> None:
        for typed, line in COMPLETED.items():
            with self.subTest(typed):
                self.assertEqual(self.enter(typed + "\t").partition("<<")[2], line)

    def test_bash(self) -> None:
        self.open_shell("bash", "--norc")
        self.check_lines()

    def test_zsh(self) -> None:
        self.open_shell("zsh", "-f")
        self.check_lines()
        self.assertIn(HELP_WITH_PUNCTUATION, self.enter("speedmatrix run --e\t"))

    def test_fish(self) -> None:
        self.open_shell("fish")
        self.check_lines()
        self.assertIn(HELP_WITH_PUNCTUATION, self.enter("complete -C 'speedmatrix run --extra'; speedmatrix"))

    def test_another_shell_is_refused(self) -> None:
        self.assertIn("not one of bash, zsh, fish", self.refusal("speedmatrix completion tcsh"))
