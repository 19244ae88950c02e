"""A server behind a gateway, over real sockets: its URLs, its refusals and the way to it."""

from __future__ import annotations

import socket
import time
from email.utils import formatdate

from harness import QUICK, ProgramTest
from scripted_server import Handler, ScriptedServer


class GatewayTest(ProgramTest):
    def behind(self, gateway: type[Handler]) -> ScriptedServer:
        server = self.serve()
        server.RequestHandlerClass = gateway
        return server

    def test_an_azure_deployment_gets_the_url_as_given(self) -> None:
        posted: set[str] = set()

        class Azure(Handler):
            def admits(self, path: str) -> bool:
                if self.command == "POST":
                    posted.add(self.path)
                    return True
                self.refuse(403, "Forbidden")
                return False

        base = f"{self.behind(Azure).url}/openai/deployments/big"
        for route in ("", "/", "/chat/completions"):
            url = f"{base}{route}?api-version=2024-10-21"
            self.call(f"speedmatrix run --url {url} --model big {QUICK} --output r.json --overwrite")
        self.assertEqual(posted, {"/openai/deployments/big/chat/completions?api-version=2024-10-21"})

    def test_a_date_in_retry_after_is_waited_for_though_the_reply_has_no_date(self) -> None:
        until: list[int] = []
        early: list[float] = []

        class Limited(Handler):
            def admits(self, path: str) -> bool:
                if until and time.time() < until[0]:
                    early.append(time.time())
                if until or self.command == "GET":
                    return super().admits(path)
                until.append(int(time.time()) + 2)
                self.send_response_only(429)
                self.send_header("Retry-After", formatdate(until[0], usegmt=True))
                self.end_headers()
                return False

        self.call(f"speedmatrix run --url {self.behind(Limited).url} {QUICK} --output r.json")
        self.assertEqual((len(until), early, self.statuses()), (1, [], ["valid", "valid"]))

    def test_max_errors_keeps_a_cell_that_a_refusal_would_fail(self) -> None:
        refused: set[int] = set()

        class Flaky(Handler):
            def stream(self, prompt_tokens: int, limit: int) -> None:
                if limit in (20, 21) and limit not in refused:
                    refused.add(limit)
                    self.refuse(503, "Try later")
                else:
                    super().stream(prompt_tokens, limit)

        run = f"speedmatrix run --url {self.behind(Flaky).url} --contexts 256 --concurrency 1 --request-count 4"
        self.call(f"{run} --skip-prefill --max-tokens 20 --output strict.json", 1)
        self.assertEqual(self.statuses("strict.json"), ["failed"])
        out, _ = self.call(f"{run} --skip-prefill --max-tokens 21 --max-errors 25% --output r.json")
        self.assertIn("1 of 4 requests failed", out)
        self.assertEqual(self.result()["decode"][0]["output_tokens"], 3 * 21)
        self.assertEqual(self.result()["run"]["settings"]["max_errors"]["share"], 0.25)

    def test_a_bad_error_budget_names_the_flag(self) -> None:
        for value in ("-1", "few", "1.5", "100%", "%"):
            self.assertIn("--max-errors", self.refusal(f"speedmatrix run --simulate --max-errors={value}"))

    def test_a_failure_to_connect_says_that_proxies_are_not_used(self) -> None:
        self.environment = {name: value for name, value in self.environment.items() if "proxy" not in name.lower()}
        with socket.socket() as deaf:  # Bound and not listening, so it refuses.
            deaf.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{deaf.getsockname()[1]}"
            run = f"speedmatrix run --url {address}"
            self.assertNotIn("prox", self.refusal(run, 1))
            for name in ("HTTPS_PROXY", "http_proxy", "ALL_PROXY"):
                self.environment[name] = f"http://ann:hunter2@{address}"
                line = self.refusal(run, 1)
                self.assertIn(f"{name} is set, but proxies are not used", line)
                self.assertNotIn("hunter2", line)
                del self.environment[name]
