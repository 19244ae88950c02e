"""An https server and a name server on loopback, for a program that runs in an empty root."""

from __future__ import annotations

import random
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from scripted_server import ScriptedServer

HOST = "llm.test"


def make_certificate(path: Path, name: str, issuer: Path | None = None) -> Path:
    """An authority's, or with an issuer a server's. Its key lies beside it."""
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}".split()
    command += ["-out", str(path), "-keyout", str(path.with_suffix(".key"))]
    if issuer:
        command += ["-CA", str(issuer), "-CAkey", str(issuer.with_suffix(".key"))]
        command += ["-addext", f"subjectAltName=DNS:{name},DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, check=True, capture_output=True)
    return path


class HttpsServer(ScriptedServer):
    def __init__(self, certificate: Path) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        super().__init__()
        self.url = f"https://{HOST}:{self.server_port}"

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ssl.SSLError):  # A client that distrusts us, or that leaves mid-reply.
            super().handle_error(request, client_address)


class NameServer(socketserver.UDPServer):
    """Says that every name is 127.0.0.1. resolv.conf can't name a port, so it takes an address of its own."""

    def __init__(self) -> None:
        self.address = f"127.53.{random.randrange(256)}.{random.randrange(1, 255)}"
        self.questions = 0
        super().__init__((self.address, 53), NameHandler)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class NameHandler(socketserver.BaseRequestHandler):
    server: NameServer

    def handle(self) -> None:
        query, channel = self.request
        self.server.questions += 1
        question = query[12 : query.index(0, 12) + 5]
        wants_ipv4 = question.endswith(struct.pack("!HH", 1, 1))
        header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_ipv4, 0, 0)
        answer = struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1) if wants_ipv4 else b""
        channel.sendto(header + question + answer, self.client_address)
