"""--plan reads flags from a file."""

from __future__ import annotations

from harness import QUICK, ProgramTest

PLAN = """
contexts = ["1k", "2k"]
concurrency = [1, 2]
duration = 0.5
warmup = 0
max_tokens = 32
skip-prefill = true
respect-eos = false
wait = true
slo = "ttft=2s,tps=20"
extra-body = '{"stop": ["#", "a, b"]}'
"""
FLAGS = """--contexts 1k,2k --concurrency 1,2 --duration 0.5 --warmup 0 --max-tokens 32 --skip-prefill --wait
--slo ttft=2s,tps=20 --extra-body '{"stop": ["#", "a, b"]}'"""


class PlanFile(ProgramTest):
    def write(self, text: str, encoding: str = "utf-8") -> None:
        (self.folder / "p.toml").write_bytes(text.encode(encoding))

    def plan_of(self, line: str) -> object:
        self.call(f"{line} --simulate --output r.json --overwrite")
        return self.result()["run"]["settings"]

    def test_gives_the_plan_of_the_same_flags(self) -> None:
        self.write(PLAN.replace("\n", "\r\n"), "utf-16")
        for program in ("speedmatrix run", "lfm_sweep"):
            self.assertEqual(self.plan_of(f"{program} --plan p.toml"), self.plan_of(f"{program} {FLAGS}"))

    def test_typed_flags_win_wherever_they_stand(self) -> None:
        self.write(PLAN + "request-count = 3\ndecode-warmup-seconds = 9")
        typed = "--concurrency 3 --request-count 0 --warmup 0.1"
        expected = self.plan_of(f"speedmatrix run {FLAGS} {typed}")
        self.assertEqual(self.plan_of(f"speedmatrix run {typed} --plan p.toml"), expected)
        self.assertEqual(self.plan_of(f"speedmatrix run --plan=p.toml {typed}"), expected)

    def test_a_boolean_a_quoted_word_and_a_path_from_home(self) -> None:
        self.write(PLAN + "prompt_cache = false\nlabel = 'false'\nmodel-path = '~/m'\noutput = '~/r.json'", "utf-8-sig")
        self.environment["HOME"] = ""
        self.assertIn("HOME is not set", self.refusal("speedmatrix run --simulate --plan p.toml"))
        self.environment["HOME"] = str(self.tools)
        self.call("speedmatrix run --simulate --plan p.toml")
        saved = self.result(str(self.tools / "r.json"))
        self.assertIs(saved["engine"]["prompt_cache"], False)
        self.assertEqual([saved["run"]["label"], saved["engine"]["model"]], ["false", "~/m"])

    def test_a_misplaced_plan_points_to_the_flag(self) -> None:
        for words in ("p.toml", "--simulate p.TOML", "--config p.toml", "--config=p.toml"):
            self.assertIn("after --plan", self.refusal(f"speedmatrix run {words}"))

    def test_each_header_reaches_the_server(self) -> None:
        server = self.serve()
        self.write(f'url = "{server.url}"\nheader = ["X-A: 1, 2", "X-B: #3"]\nheader = "X-C: 4"')
        self.call(f"speedmatrix run --plan p.toml {QUICK} --dry-run")
        self.assertEqual([server.headers_seen[-1][name] for name in ("X-A", "X-B", "X-C")], ["1, 2", "#3", "4"])

    def test_an_error_names_the_file_the_line_and_the_key_but_no_secret(self) -> None:
        for line, message in {
            "max_token = 5": "p.toml, line 2: unknown key max-token; did you mean max-tokens?",
            "api-key-secret = 1": "p.toml, line 2: unknown key api-key…;",
            "max_tokens = 'many'": "p.toml, line 2: max_tokens: ",
            "seed = 2": "p.toml, line 2: seed: it is set twice",
            "strict = 'yes'": "p.toml, line 2: strict: it takes true or false",
            "output = false": "p.toml, line 2: output: it takes a path in quotes;",
            "output = none": "p.toml, line 2: output: it takes a path in quotes;",
            "label = false": "p.toml, line 2: label: it takes a value, not false;",
            "model = null": "p.toml, line 2: model: it takes a value, not null;",
            "api-key = ['secret', 'secret']": "p.toml, line 2: api-key: it takes one value",
            "header = 'Bearer secret'": "p.toml, line 2: header: write it as",
            "replicas = 'me:secret@127.0.0.1:1'": "it names all the servers (p.toml, line 2: replicas)",
            "search = true": "--search requires --slo (p.toml, line 2: search)",
            "extra-body = 'secret'": "(p.toml, line 2: extra-body)",
            "plan = 'p.toml'": "p.toml, line 2: plan: a plan can't name another plan",
        }.items():
            with self.subTest(line):
                self.write(f"seed = 1\n{line}\n")
                refusal = self.refusal("speedmatrix run --simulate --plan p.toml")
                self.assertIn(message, refusal)
                self.assertNotIn("secret", refusal)
        for nothing in ("", "\ufeff\r\n"):
            self.write(nothing)
            self.assertIn("p.toml is empty", self.refusal("speedmatrix run --simulate --plan p.toml"))
        self.assertIn("larger than", self.refusal("speedmatrix run --simulate --plan /dev/zero"))

    def test_no_output_replaces_it(self) -> None:
        for key in ("output", "requests-output"):
            text = f"{key} = './p.toml'\noverwrite = true\n"
            self.write(text)
            self.assertIn("different files", self.refusal("speedmatrix run --simulate --plan p.toml"))
            self.assertEqual((self.folder / "p.toml").read_text(), text)
