"""One load on several servers."""

from __future__ import annotations

import json

from harness import QUICK, ProgramTest


class Replicas(ProgramTest):
    def test_a_lost_one_is_named_and_the_run_resumes(self) -> None:
        first, second = self.serve(), self.serve()
        with_password = second.url.replace("//", "//ann:hunter2hunter2@")
        line = (
            f"speedmatrix run --replicas '{first.url}, {with_password}' {QUICK} --contexts 256,1024 --concurrency 2 "
            "--workers 2 --max-errors 50% --output r.json --requests-output q.jsonl"
        )
        second.held_prompts = range(900, 1100)
        process = self.start(line)
        self.wait_until(lambda: second.held)
        second.loading = second.dead = True
        out, err = self.finish(process, 1)
        self.assertIn(f"lost 1 replica: {second.url}\n", err)
        self.assertEqual(self.statuses(), ["valid", "failed"])
        kept, failed = self.result()["decode"]
        self.assertIn(f"Replica {second.url}: ", failed["reason"])
        self.assertNotIn("hunter2", out + err + json.dumps(self.result()) + (self.folder / "q.jsonl").read_text())

        second.loading = second.dead = False
        second.held_prompts = range(0)
        self.call(f"{line} --resume")
        self.assertEqual(self.statuses(), ["valid", "valid"])
        self.assertEqual(self.result()["run"]["replicas"], [first.url, second.url])
        self.assertEqual(self.result()["decode"][0], kept)
        parts = [each["total_tokens_per_second"] for each in kept["replicas"]]
        self.assertAlmostEqual(sum(parts), kept["total_tokens_per_second"])
        requests = [json.loads(each) for each in (self.folder / "q.jsonl").read_text().splitlines()]
        self.assertEqual({(each["stream"], each["replica"]) for each in requests}, {(0, 0), (1, 1)})

        self.call(f"speedmatrix run --url {first.url} {QUICK} --concurrency 2 --output one.json")
        compared = self.start("speedmatrix compare one.json r.json --format text").communicate()[0]
        self.assertRegex(compared, "number of replicas +1 → 2")

    def test_refusals(self) -> None:
        url, other = self.serve().url, self.serve(models=["other"]).url
        for flags, message in (
            (f"{url},,{other}", "entry 2 is empty"),
            (f"{url},ftp://{url}", "entry 2: the URL must start with"),
            (f"{url},{url.replace('127.0.0.1', 'localhost')}/v1", "is given twice"),
            (f"{url} --url {url}", "can't go with --"),
            (f"{url} --simulate", "can't go with --"),
        ):
            self.assertIn(message, self.refusal(f"speedmatrix run --replicas {flags}"))
        refusal = self.refusal(f"lfm_sweep --replicas {url} --replicas {other}", 1)
        self.assertIn(f"{url} has toy, and {other} has other", refusal)
