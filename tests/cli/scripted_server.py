"""A plain OpenAI-compatible server on loopback. Unlike `speedmatrix simulate`, it passes for a real one."""

from __future__ import annotations

import contextlib
import json
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class ScriptedServer(ThreadingHTTPServer):
    """A token every 10 ms. A test changes the attributes to script what happens next."""

    request_queue_size = 128

    def __init__(self, key: str = "", models: Sequence[str] = ("toy",), loading: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = key
        self.models = models
        self.loading = loading
        self.failing_prompts: range = range(0)  # By their tokens; these get HTTP 500.
        self.held_prompts: range = range(0)  # These get no token until the range is changed.
        self.repeats = ""  # If set, it is the text of every token.
        self.dead = False
        self.completions: list[dict[str, Any]] = []
        self.held = 0
        self.headers_seen: list[dict[str, str]] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.dead = True
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: ScriptedServer
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def reply(self, status: int, body: object) -> None:
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def refuse(self, status: int, why: str) -> None:
        """Like some real servers, it repeats the key."""
        self.reply(status, {"error": {"message": f"{why} (for {self.headers['Authorization']})"}})

    def admits(self, path: str) -> bool:
        self.server.headers_seen.append(dict(self.headers))
        if self.server.loading:
            self.refuse(503, "Loading model")
        elif self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            self.refuse(401, "Wrong key")
        elif self.path != path:
            self.refuse(404, "Not found")
        else:
            return not self.server.dead
        return False

    def do_GET(self) -> None:
        if self.admits("/v1/models"):
            self.reply(200, {"data": [{"id": name, "max_model_len": 16384} for name in self.server.models]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.admits("/v1/chat/completions"):
            return
        self.server.completions.append(request)
        prompt_tokens = sum(len(message["content"]) for message in request["messages"]) // 4
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        if limit > 16 and prompt_tokens in self.server.failing_prompts:
            self.refuse(500, "Out of luck")
            return
        self.server.held += limit > 16 and prompt_tokens in self.server.held_prompts
        while limit > 16 and prompt_tokens in self.server.held_prompts and not self.server.dead:
            time.sleep(0.01)
        self.stream(prompt_tokens, limit)

    def stream(self, prompt_tokens: int, limit: int) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for count in range(1, limit + 1):
            time.sleep(0.01)
            if self.server.dead:
                return
            text = self.server.repeats or f" w{count}"
            choice = {"delta": {"content": text}, "finish_reason": "length" if count == limit else None}
            event = {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": count}}
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")
