"""examples/composed_sweep.cpp, which joins the six components by hand."""

from __future__ import annotations

import re
import socket

from harness import ProgramTest

ONE_CELL = 1024 + 4096  # The KV budget of one stream in the first row.


def cells(table: str) -> list[list[str]]:
    """The first line of each row, without its label."""
    return [re.split(r" {2,}", line)[1:] for line in table.splitlines() if re.match(r"[\d,]+ ", line)]


class ComposedSweepTest(ProgramTest):
    def test_it_measures_what_fits_and_sends_nothing_for_the_rest(self) -> None:
        server = self.serve()
        table, _ = self.call(f"example_composed_sweep {server.url} toy {4 * ONE_CELL - 1}")
        (measured, *skipped), second_row = cells(table)
        self.assertEqual(skipped + second_row, ["Over capacity"] * 3)
        self.assertEqual([(each["model"], each["max_tokens"]) for each in server.completions], [("toy", 4096)])
        self.assertEqual(server.completions[0]["messages"][0]["content"].count(" word"), 1024)
        # The server sleeps 10 ms or more before each token. A late reader can add the warm-up's tokens to the window.
        self.assertTrue(0 < float(measured.removesuffix(" tok/s")) <= 100 * (1 + 5) / 5, measured)
        (ttft,) = re.findall(r"TTFT ([\d,]+) ms, gap [\d,.]+ ms", table)
        self.assertGreaterEqual(int(ttft.replace(",", "")), 10)

    def test_a_looped_cell_has_no_figure_and_the_sweep_goes_on(self) -> None:
        server = self.serve()
        server.repeats = "and so on, " * 100
        table, _ = self.call(f"example_composed_sweep {server.url} toy {4 * ONE_CELL}")
        self.assertEqual(cells(table), [["Looped", "Looped"], ["Looped", "Over capacity"]])
        self.assertNotIn("tok/s", table)

    def test_a_refusal_is_a_failed_cell(self) -> None:
        table, _ = self.call(f"example_composed_sweep {self.serve(loading=True).url} toy {ONE_CELL}", 1)
        self.assertEqual(cells(table)[0][0], "Failed")
        self.assertIn("HTTP 503", table)

    def test_an_unreachable_server_is_named(self) -> None:
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{deaf.getsockname()[1]}"
            table, _ = self.call(f"example_composed_sweep {address} toy {ONE_CELL}", 1)
        self.assertEqual(cells(table)[0][0], "Failed")
        self.assertIn(address, table)
        self.assertIn("refused", table)

    def test_bad_arguments_get_the_usage(self) -> None:
        for arguments in ("", "URL toy", "URL toy plenty"):
            self.assertIn("usage: ", self.refusal(f"example_composed_sweep {arguments}"))
