#!/usr/bin/env python3
"""Loads speedmatrix's HTML pages in headless Chromium and checks what they show.

usage: check_page.py PATH_OF_SPEEDMATRIX
"""

import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "tests/data/results"
PUBLISHED = ROOT / "examples/published"
HOSTILE = '"></title></style><script>document.title="run"</script><img src=x>&amp;'
PATIENCE_SECONDS = 120
NARROW_WIDTHS = (320, 360, 768)
PRINT_WIDTH = 700  # A4 less the page's margins, in CSS pixels.
CLIPPED = """[...document.querySelectorAll('.scroll, td, th, dd, li, p, pre')]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 60))"""
CARDS_ARE_LABELLED = """[...document.querySelectorAll('.cards td')]
    .every(e => !e.offsetWidth || getComputedStyle(e, '::before').content.length > 2)"""


class Tab:
    """One tab, driven through the DevTools protocol: JSON messages that end in NUL, over two pipes."""

    def __init__(self, commands: int, replies: int) -> None:
        self.commands, self.replies = commands, replies
        self.unread = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Network.enable")

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            ready, _, _ = select.select([self.replies], [], [], PATIENCE_SECONDS)
            chunk = os.read(self.replies, 1 << 20) if ready else b""
            if not chunk:
                sys.exit("Chromium stopped answering")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> Any:
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        if "error" in reply:
            sys.exit(f"{method}: {reply['error']}")
        return reply["result"]

    def value(self, expression: str) -> Any:
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def show(self, width: int = 1280, scheme: str = "light", media: str = "screen") -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.call(
            "Emulation.setEmulatedMedia", media=media, features=[{"name": "prefers-color-scheme", "value": scheme}]
        )

    def load(self, page: Path) -> None:
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.value(f"location.href == {json.dumps(page.as_uri())} && document.readyState == 'complete'"):
            pass

    def requests(self) -> list[str]:
        return [e["params"]["request"]["url"] for e in self.events if e["method"] == "Network.requestWillBeSent"]

    def texts(self, selector: str) -> list[str]:
        found = self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.innerText ?? '')")
        return [str(text) for text in found]


@contextmanager
def open_tab(profile: Path) -> Iterator[Tab]:
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        sys.exit("Chromium is not on PATH")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
    # Chromium wants its two pipes as descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", chromium, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        assert browser.stdin and browser.stdout
        try:
            tab = Tab(browser.stdin.fileno(), browser.stdout.fileno())
            yield tab
            tab.session = {}
            tab.call("Browser.close")
            browser.wait(PATIENCE_SECONDS)
        finally:
            browser.kill()


def expect(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")


def check_any_page(tab: Tab, page: Path) -> None:
    """What holds for every page. Leaves it loaded at desktop width."""
    tab.load(page)
    expect(tab.requests() == [page.as_uri()], f"{page.name} requests nothing else: {tab.requests()}")
    expect(not tab.texts("script, img, link, iframe"), f"{page.name} has no script and no outside resource")
    expect(tab.value("document.querySelector('h1 + .answer')?.innerText ?? ''"), f"{page.name} opens with its answer")
    for width in NARROW_WIDTHS:
        tab.show(width=width)
        expect(tab.value("document.documentElement.scrollWidth <= innerWidth"), f"{page.name} fits {width} pixels")
        clipped = tab.value(CLIPPED)
        expect(not clipped, f"{page.name} clips nothing at {width} pixels: {clipped}")
        expect(tab.value(CARDS_ARE_LABELLED), f"{page.name} labels each figure at {width} pixels")
    tab.show(width=PRINT_WIDTH, media="print")
    expect(tab.value("document.documentElement.scrollWidth <= innerWidth"), f"{page.name} fits on paper")
    inks = []
    for scheme in ("dark", "light"):
        tab.show(scheme=scheme)
        inks.append(tab.value("+getComputedStyle(document.body).color.match(/\\d+/)[0]"))
    expect(inks[0] > 200 and inks[1] < 50, f"{page.name} follows the dark and light schemes")


def check_published(tab: Tab, name: str) -> None:
    shown = {" ".join(row.split()) for row in tab.texts("tbody tr")}
    for row in (RESULTS / f"{name}_rows.txt").read_text(encoding="utf-8").splitlines():
        expect(" ".join(row.replace("|", " ").replace("<br>", " ").split()) in shown, f"{name} shows {row}")
    expect({"Hardware", "Engine", "Run", "Launch command"} <= set(tab.texts("h2")), f"{name} has its blocks")
    expect(len(tab.texts("svg.chart")) == 4 and tab.texts("td.heat"), f"{name} has its charts and heat map")
    expect(not tab.texts(".banner"), f"{name} has no banner")


def check_troubled_run(tab: Tab) -> None:
    text = tab.texts("body")[0]
    for words in ("SIMULATED", "INCOMPLETE", "CUDA out of memory", "queued 4 of the 16", "TTFT percentiles", HOSTILE):
        expect(words in text, f"the troubled run shows {words}")
    expect(HOSTILE in tab.value("document.title"), "outside text stays text in the title")
    expect(len(tab.texts("svg.trend")) == 9, "each valid cell shows its rate over the window")


def check_target(tab: Tab) -> None:
    expect("carries between 4 and 15 users" in tab.texts(".answer")[0], "the answer is the load carried")
    expect("1,180" not in tab.texts("header")[0], "the peak of a cell that missed is no headline")
    for style, mark in (("good", "✓"), ("bad", "✗")):
        cells = tab.texts(f".matrix td.{style}:has(small)")
        expect(cells and all(cell.startswith(mark) for cell in cells), f"{style} cells have a mark beside their colour")
    judged = "[...document.querySelectorAll('.matrix td:has(small):is(.good, .bad)')]"
    fills = tab.value(f"new Set({judged}.map(e => getComputedStyle(e).backgroundColor)).size")
    expect(fills == 2, "met and missed cells have a colour each")


def check_traffic(tab: Tab, mode: str) -> None:
    timeline = {"Arrivals", "Requests in flight", "Total speed"}
    columns, charts = {
        "trace": ({"2× speed", "Ideal cache hits", "Skipped"}, timeline),
        "conversation": ({"4 users", "Time to first token, later turns"}, {"First prompt 2K"}),
        "interference": ({"4 streams", "First token when idle"}, timeline),
    }[mode]
    expect(columns <= set(tab.texts("thead th")), f"the {mode} page has its columns")
    drawn = tab.value(
        "[...document.querySelectorAll('svg.chart')]"
        ".filter(e => e.querySelector('.line').getBBox().width > 100).map(e => e.ariaLabel)"
    )
    expect(charts <= set(drawn), f"the {mode} page draws its charts: {drawn}")


def write_traffic(path: Path, mode: str) -> None:
    run = json.loads((RESULTS / "traffic.json").read_text(encoding="utf-8"))
    run["decode"] = [cell for cell in run["decode"] if cell["mode"] == mode]
    run["run"]["settings"]["prompt_lengths"] = None
    run["run"]["settings"]["trace"]["recording"]["name"] = HOSTILE
    path.write_text(json.dumps(run), encoding="utf-8")


def write_troubled_run(path: Path) -> None:
    """The version 1 fixture, with markup wherever a server could put it."""
    run = json.loads((RESULTS / "version_1.json").read_text(encoding="utf-8"))
    run["engine"].update(model=HOSTILE + "/", version=HOSTILE, launch_command=HOSTILE)
    run["hardware"]["gpu"] = HOSTILE
    run["run"]["notes"] = [HOSTILE, "unbroken" * 100]
    run["decode"][7].update(reason=HOSTILE, warnings=[{"code": HOSTILE, "message": HOSTILE}])
    path.write_text(json.dumps(run), encoding="utf-8")


def write_slower_lfm(path: Path) -> None:
    run = json.loads((PUBLISHED / "lfm.json").read_text(encoding="utf-8"))
    run["engine"]["version"] = HOSTILE
    run["decode"][0]["total_tokens_per_second"] /= 2
    path.write_text(json.dumps(run), encoding="utf-8")


def write_labelled_runs(folder: Path) -> list[Path]:
    """Two files each of a baseline, a run that is clearly slower, and one that may be."""
    run = json.loads((PUBLISHED / "lfm.json").read_text(encoding="utf-8"))
    paths: list[Path] = []
    for label, speed in (("fp16", 1), (HOSTILE, 0.7), ("a-long-label-" * 4, 0.93)):
        for drift in (0.97, 1.03):
            cells = [dict(cell) for cell in run["decode"] if cell["status"] == "valid"]
            for cell in cells:
                cell["total_tokens_per_second"] *= speed * drift
            paths.append(folder / f"run{len(paths)}.json")
            paths[-1].write_text(json.dumps({**run, "run": {**run["run"], "label": label}, "decode": cells}), "utf-8")
    return paths


def check_gate(tab: Tab, folder: Path) -> None:
    page = folder / "gate.html"
    command = [sys.argv[1], "compare", *write_labelled_runs(folder), "--max-regression", "5", "--output", page]
    expect(subprocess.run([str(word) for word in command], check=False).returncode == 1, "the gate fails")
    check_any_page(tab, page)
    expect(tab.texts(".answer")[0].startswith("Regression. "), "the page opens with the verdict")
    verdicts = [text.split(":")[0] for text in tab.texts(".banner")]
    expect(verdicts == ["REGRESSION", "INCONCLUSIVE"], f"each later run has its verdict: {verdicts}")
    lines = tab.value("document.querySelector('svg.chart').querySelectorAll('.line').length")
    expect(lines == 3, "six files give a curve for each of three labels")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, open_tab(Path(folder) / "profile") as tab:
        changed = Path(folder) / "changed.json"

        def open_page(name: str, *arguments: str | Path) -> None:
            page = Path(folder) / f"{name}.html"
            page.write_bytes(subprocess.check_output([sys.argv[1], *arguments, "--format", "html"]))
            check_any_page(tab, page)

        for name in ("lfm", "ministral"):
            open_page(name, "report", PUBLISHED / f"{name}.json")
            check_published(tab, name)
        check_gate(tab, Path(folder))

        write_troubled_run(changed)
        open_page("troubled", "report", changed)
        check_troubled_run(tab)
        check_target(tab)

        for mode in ("trace", "conversation", "interference"):
            write_traffic(changed, mode)
            open_page(mode, "report", changed)
            check_traffic(tab, mode)

        write_slower_lfm(changed)
        open_page("comparison", "compare", PUBLISHED / "lfm.json", changed)
        expect(tab.texts(".matrix td")[0].split() == ["-50.0%", "slower", "?"], "the comparison shows the change")
        expect(any(HOSTILE in text for text in tab.texts("dd")), "the comparison names the setting that differs")

        open_page("three runs", "compare", PUBLISHED / "lfm.json", changed, PUBLISHED / "ministral.json")
        overlay = "document.querySelector('svg.chart').querySelectorAll('.line').length"
        expect(tab.value(overlay) == 3, "a comparison of three runs overlays their curves")
    print("The pages show what they should.")


if __name__ == "__main__":
    main()
