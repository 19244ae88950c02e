"""A sweep that is started together with a real SGLang of two data-parallel ranks."""

from __future__ import annotations

from sglang_server import SglangTest, clean_run, traffic


class DataParallelTest(SglangTest):
    server_flags = "--dp 2"
    waits_for_server = False

    def test_a_sweep_waits_for_the_start_and_sees_both_ranks(self) -> None:
        flags = "--contexts 1k --skip-prefill --concurrency 4 --warmup 0 --duration 2"

        def sweep() -> None:
            run = self.start(f"speedmatrix run --url {self.server.url} --wait {flags} --output r.json --overwrite")
            self.server.wait_until_healthy()  # It fails at once if the server dies.
            self.finish(run)

        clean_run(sweep, self.result)
        result = self.result()
        log = self.server.log.read_text(errors="replace")
        self.assertLess(log.index("fired up"), log.index("POST /v1/chat/completions"))

        self.assertEqual([result["engine"][key] for key in ("kv_budget", "running_limit")], [2 * 65536, 2 * 8])
        self.assertEqual(self.statuses(), ["valid"])
        self.assertTrue(self.server.is_idle())

        # Its replies count no cached tokens, so the share comes from the metrics of both ranks.
        ideal = traffic.write_block_trace(self.folder / "blocks.json")
        self.call(f"speedmatrix run --url {self.server.url} --trace blocks.json --output r.json --overwrite")
        (cell,) = self.result()["decode"]
        print(f"\ntwo ranks: hit {cell['cache_hit_share']}, ideal {ideal:.3f}", end=" ", flush=True)
        self.assertRegex(str(self.result()["run"]["notes"]), "from the server's metrics.*--enable-cache-report")
        self.assertTrue(0 < cell["cache_hit_share"] < 0.8 * ideal)
        self.assertIn("Each of its 2 replicas", str(cell["warnings"]))
