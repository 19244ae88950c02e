"""A credential in --extra-body reaches the server and nothing else."""

import json

from harness import QUICK, ProgramTest
from scripted_server import Handler

SECRET = "Zq9madeup"
MASK = "<redacted>"


class ExtraBodyTest(ProgramTest):
    def test_only_the_request_carries_the_secret(self) -> None:
        server = self.serve()
        body = json.dumps({"api_key": SECRET})
        out, err = self.call(f"speedmatrix run --url {server.url} {QUICK} --extra-body '{body}' --output r.json")
        self.assertEqual({request["api_key"] for request in server.completions}, {SECRET})
        self.assertIn(MASK, out)
        self.assertNotIn(SECRET, out + err + json.dumps(self.result()))

    def test_credentials_are_told_from_settings(self) -> None:
        def body(text: str, number: object) -> dict[str, object]:
            return {
                "apiKey": text,
                "hf_token": text,
                "password": number,
                "api_keys": [text, text],
                "extra_headers": {"X-Api-Key": text, "Authorization": text, "X-Team": "blue"},
                "fallbacks": [{"credentials": {"id": text}, "max_tokens": 5}],
                "secret": None,
                "use_auth": True,
                "min_tokens": 3,
                "max_new_token": 7,
                "stop_token_ids": [1, 2],
                "chat_template_kwargs": {"eos_token": "</s>"},
                "prompt_cache_key": "a",
                "guided_json": {"properties": {"password": {"type": "string"}}},
            }

        self.call(f"speedmatrix run --simulate {QUICK} --output r.json --extra-body '{json.dumps(body(SECRET, 4711))}'")
        self.assertEqual(json.loads(self.result()["run"]["settings"]["extra_body"]), body(MASK, MASK))

    def test_an_echo_is_masked(self) -> None:
        class Echo(Handler):
            def refuse(self, status: int, why: str) -> None:
                super().refuse(status, f"{why} with {SECRET if self.command == 'POST' else ''}")

        server = self.serve()
        server.RequestHandlerClass = Echo
        server.failing_prompts = range(200, 300)
        flags = f"--extra-body '{json.dumps({'auth': 'Bearer ' + SECRET})}' --output r.json --requests-output q"
        out, err = self.call(f"speedmatrix run --url {server.url} {QUICK} {flags}", 1)
        self.assertIn(f"Out of luck with {MASK}", json.dumps(self.result()))
        self.assertNotIn(SECRET, out + err + json.dumps(self.result()) + (self.folder / "q").read_text("utf-8"))

    def test_resume_and_compare_work_even_on_a_result_that_holds_the_secret(self) -> None:
        def run(key: str, top_k: int) -> str:
            body = json.dumps({"top_k": top_k, "api_key": key})
            return f"speedmatrix run --simulate {QUICK} --resume --extra-body '{body}' --output"

        self.call(f"{run(SECRET, 1)} r.json")
        (self.folder / "old.json").write_text(json.dumps(self.result()).replace(MASK, SECRET), encoding="utf-8")
        for name in ("text", "markdown", "html", "json"):
            self.assertNotIn(SECRET, self.call(f"speedmatrix report old.json --format {name}")[0])
        self.assertNotIn("api_key", self.call("speedmatrix compare old.json r.json")[0])
        message = self.refusal(f"{run(SECRET, 2)} old.json")
        self.assertIn("extra body was", message)
        self.assertNotIn(SECRET, message)
        self.call(f"{run('another', 1)} r.json")
        self.call(f"{run(SECRET, 1)} old.json")
        self.assertNotIn(SECRET, json.dumps(self.result("old.json")))
