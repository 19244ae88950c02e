"""A real llama-server and a real nginx on loopback, for one test each.

Nothing here may depend on speed: the tests assert counts, statuses and what the server itself counted.
"""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from harness import ProgramTest

T = TypeVar("T")
FAULTS = {"reused_prompts", "request_errors", "hidden_reasoning"}
STALLS = {"starved_stream", "server_paused", "uncertain_tokens"}  # In a stall, two counts can also drift apart.

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4; scgi_temp_path t5;
  server {{
    listen 127.0.0.1:{port} {ssl};
    ssl_certificate ca.pem; ssl_certificate_key key.pem;
    location /llm/ {{ proxy_pass {upstream}/; {settings} }}
  }}
}}
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def get(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as reply:
        return str(reply.read().decode())


def warnings(cell: Any) -> list[str]:
    return [warning["code"] for warning in cell["warnings"]]


def clean_run(run: Callable[[], T], result_of: Callable[[], Any]) -> T:
    """The outcome of `run`, a sweep of a healthy server, whose result must blame the server for nothing.

    On a busy machine a server does stall now and then. So that counts only if three runs say it of the same row.
    """
    stalls: list[set[tuple[int, str]]] = []
    while len(stalls) < 3:
        outcome = run()
        result = result_of()
        rows = result["prefill"] + result["decode"]
        found = {(number, code) for number, row in enumerate(rows) for code in warnings(row)}
        if any(code in FAULTS for _, code in found):
            break
        stalls.append({(number, code) for number, code in found if code in STALLS})
        if not set.intersection(*stalls):
            return outcome
    raise AssertionError(f"A healthy server was blamed: {[row['warnings'] for row in rows]}")


class LiveTest(ProgramTest):
    def launch(self, *command: str) -> subprocess.Popen[bytes]:
        with (self.tools / "servers.log").open("ab") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def await_port(self, process: subprocess.Popen[bytes], port: int) -> None:
        def listens() -> bool:
            self.assertIsNone(process.poll(), (self.tools / "servers.log").read_text(errors="replace"))
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        self.wait_until(listens)

    def llama(self, flags: str = "-c 4096 -np 4") -> str:
        """The address of a new llama-server. By default it has four slots of 1,024 tokens."""
        port = free_port()
        flags += f" --host 127.0.0.1 --port {port} -t 1 -tb 1 --metrics --offline --no-ui"
        self.server = self.launch(os.environ["LLAMA_SERVER"], "-m", os.environ["TINY_GGUF"], *flags.split())
        self.await_port(self.server, port)
        self.url = f"http://127.0.0.1:{port}"

        def is_loaded() -> bool:
            try:
                return "ok" in get(f"{self.url}/health")
            except OSError:
                return False

        self.wait_until(is_loaded)
        return self.url

    def nginx(self, upstream: str, settings: str, *, tls: bool = True) -> str:
        """The address of a new proxy, with its path prefix. Its certificate is `self.ca_file`."""
        port = free_port()
        home = self.tools / f"nginx-{port}"
        home.mkdir()
        self.ca_file = home / "ca.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
        request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
        subprocess.run(request.split(), cwd=home, check=True, capture_output=True)
        config = NGINX_CONFIG.format(port=port, ssl="ssl" if tls else "", upstream=upstream, settings=settings)
        (home / "nginx.conf").write_text(config)
        self.await_port(self.launch("nginx", "-p", str(home), "-c", "nginx.conf", "-e", "stderr"), port)
        return f"{'https' if tls else 'http'}://127.0.0.1:{port}/llm"

    def counter(self, name: str) -> int:
        """One of the llama-server's own metrics."""
        lines = (line.split() for line in get(f"{self.url}/metrics").splitlines())
        return next(round(float(words[1])) for words in lines if words[0] == f"llamacpp:{name}")

    def sweep(self, url: str, flags: str, status: int = 0) -> Any:
        """The result of a run, which is saved as r.json."""
        self.call(f"speedmatrix run --url {url} --output r.json --overwrite {flags}", status)
        return self.result()

    def clean_sweep(self, url: str, flags: str) -> Any:
        return clean_run(lambda: self.sweep(url, flags), self.result)
