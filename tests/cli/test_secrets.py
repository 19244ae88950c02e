"""The key reaches the server and nothing else."""

from __future__ import annotations

from harness import QUICK, ProgramTest

KEY = "sk-test-4f9a1c77e2"


class Secrets(ProgramTest):
    def test_the_key_comes_from_a_flag_a_file_or_the_environment(self) -> None:
        run = f"speedmatrix run --url {self.serve(key=KEY).url} --dry-run"
        self.assertIn("key", self.refusal(run, 1))
        self.environment["OPENAI_API_KEY"] = KEY
        self.call(run)
        self.environment["OPENAI_API_KEY"] = "another"
        self.call(f"{run} --api-key {KEY}")
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (self.folder / "key").write_bytes(f"{KEY}\r\n".encode(encoding))
            self.call(f"{run} --api-key-file key")

    def test_a_key_file_in_another_encoding_is_told_so(self) -> None:
        (self.folder / "key").write_bytes(f"{KEY}é".encode("latin-1"))
        message = self.refusal("speedmatrix run --simulate --api-key-file key")
        self.assertIn("--api-key-file: line 1 is not UTF-8", message)
        self.assertNotIn(KEY, message)

    def test_a_wrong_key_is_not_repeated(self) -> None:
        message = self.refusal(f"speedmatrix run --url {self.serve(key='other').url} --api-key {KEY}", 1)
        self.assertIn("401", message)
        self.assertNotIn(KEY, message)

    def test_an_echoed_key_reaches_no_output(self) -> None:
        server = self.serve(key=KEY)
        server.failing_prompts = range(200, 300)
        out, err = self.call(
            f"speedmatrix run --url {server.url} {QUICK} --api-key {KEY} --output r.json "
            f"--server-command 'HF_TOKEN=hf_abc serve --auth {KEY} --port 1'",
            status=1,
        )
        everything = out + err + (self.folder / "r.json").read_text(encoding="utf-8")
        self.assertIn("Out of luck", out)
        self.assertNotIn(KEY, everything)
        self.assertEqual(
            self.result()["engine"]["launch_command"], "HF_TOKEN=<redacted> serve --auth <redacted> --port 1"
        )

    def test_a_header_cant_hold_another(self) -> None:
        server = self.serve()
        self.assertNotIn(KEY, self.refusal(f"speedmatrix run --url {server.url} --header 'A: {KEY}\r\nB: c'"))
        self.assertEqual(server.headers_seen, [])
