"""What run.sh has made and installed, used as a user would."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path

from named_server import HOST, HttpsServer, NameServer, make_certificate

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/cli"))
from harness import PATIENCE, QUICK  # noqa: E402
from scripted_server import ScriptedServer  # noqa: E402

WORK = Path(os.environ["SPEEDMATRIX_PACKAGES"])
VERSION = re.findall(r'version = "(.+)"', (ROOT / "include/speedmatrix/core/version.hpp").read_text())[0]
MACHINE = platform.machine()
WHEEL = WORK / f"dist/speedmatrix-{VERSION}-py3-none-manylinux_2_17_{MACHINE}.musllinux_1_1_{MACHINE}.whl"
ARCHIVE = f"speedmatrix-{VERSION}-linux-{MACHINE}"
PROGRAMS = ("lfm_sweep", "ministral_sweep", "speedmatrix")
BUNDLES = {
    "Debian": "etc/ssl/certs/ca-certificates.crt",
    "Fedora": "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "RHEL": "etc/pki/tls/certs/ca-bundle.crt",
    "SUSE": "etc/ssl/ca-bundle.pem",
    "Alpine": "etc/ssl/cert.pem",
}


class PackageTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        keys = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.authority = make_certificate(keys / "authority.pem", "authority")
        self.stranger = make_certificate(keys / "stranger.pem", "stranger")
        self.server = HttpsServer(make_certificate(keys / "server.pem", HOST, self.authority))
        self.addCleanup(self.server.close)

    def call(self, command: list[str], status: int = 0, **environment: str) -> str:
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, timeout=PATIENCE)
        self.assertEqual(done.returncode, status, done.stderr.decode())
        return (done.stderr if status else done.stdout).decode()

    def assert_measured(self) -> None:
        result = self.folder / "r.json"
        cells = json.loads(result.read_text())["decode"]
        result.unlink()
        self.assertEqual([cell["concurrency"] for cell in cells], [1, 2])
        for cell in cells:
            self.assertGreater(cell["total_tokens_per_second"], 0)


class Wheel(PackageTest):
    def test_it_holds_the_programs_and_the_licences_and_no_more(self) -> None:
        with zipfile.ZipFile(WHEEL) as wheel:
            info = f"speedmatrix-{VERSION}.dist-info"
            payload = sorted(name for name in wheel.namelist() if not name.startswith(info))
            self.assertEqual(payload, [f"speedmatrix-{VERSION}.data/scripts/{name}" for name in PROGRAMS])
            self.assertNotIn(b"Requires-Dist", wheel.read(f"{info}/METADATA"))
            self.assertIn(b"OpenSSL", wheel.read(f"{info}/licenses/third-party/libssl-dev.txt"))

    def test_its_programs_need_no_library_as_its_tags_say(self) -> None:
        for name in PROGRAMS:
            shutil.copy(WORK / "from_file/bin" / name, self.folder)
            self.assertIn(VERSION, self.call([shutil.which("chroot"), ".", f"/{name}", "--version"]))

    def test_a_sweep_after_each_way_to_install(self) -> None:
        for way in ("from_file", "from_git"):
            with self.subTest(way):
                path = str(WORK / way / "bin")
                for name in PROGRAMS:
                    self.assertEqual(Path(path, name).read_bytes()[:4], b"\x7fELF")
                    self.assertIn(VERSION, self.call([name, "--version"], PATH=path))
                (licence,) = (WORK / way).glob("lib/*/site-packages/speedmatrix-*/licenses/LICENSE")
                self.assertEqual(licence.read_text(), (ROOT / "LICENSE").read_text())
                self.assertEqual([*(WORK / way).rglob("speedmatrix*.[hp][pc]*")], [])
                url = f"https://localhost:{self.server.server_port}"
                line = f"speedmatrix run --url {url} --ca-file {self.authority} {QUICK} --output r.json"
                self.call(line.split(), PATH=path)
                self.assert_measured()


class Archive(PackageTest):
    """The root holds the archive and a few files of /etc: no compiler, library, shell, /proc or /dev."""

    def setUp(self) -> None:
        super().setUp()
        with tarfile.open(WORK / f"dist/{ARCHIVE}.tar.gz") as archive:
            archive.extractall(self.folder)
        self.names = NameServer()
        self.addCleanup(self.names.close)
        self.place("etc/resolv.conf", f"nameserver {self.names.address}\n")

    def place(self, path: str, content: str | Path) -> Path:
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else content.read_text())
        return file

    def inside(self, line: str, status: int = 0, **environment: str) -> str:
        return self.call([shutil.which("chroot"), ".", *f"/{ARCHIVE}/bin/{line}".split()], status, **environment)

    def sweep(self, flags: str = "", **environment: str) -> None:
        self.inside(f"speedmatrix run --url {self.server.url} {QUICK} --output r.json {flags}", **environment)
        self.assert_measured()

    def assert_distrusts(self, flags: str = "", **environment: str) -> None:
        line = f"speedmatrix run --url {self.server.url} {QUICK} {flags}"
        self.assertIn("certificate is not trusted", self.inside(line, 1, **environment))

    def test_it_holds_the_programs_the_manual_and_the_licences(self) -> None:
        for name in PROGRAMS:
            self.assertIn(VERSION, self.inside(f"{name} --version"))
        for source in (ROOT / "LICENSE", ROOT / "README.md", *ROOT.glob("docs/*"), *ROOT.glob("examples/configs/*")):
            self.assertEqual((self.folder / ARCHIVE / source.relative_to(ROOT)).read_bytes(), source.read_bytes())
        self.assertIn("libc6-dev", (self.folder / ARCHIVE / "third-party/README.txt").read_text())

    def test_it_finds_the_certificates_of_each_distribution(self) -> None:
        self.assert_distrusts()
        for distribution, path in BUNDLES.items():
            with self.subTest(distribution):
                bundle = self.place(path, self.authority)
                self.sweep()
                bundle.unlink()

    def test_the_users_choice_of_certificates_wins(self) -> None:
        for name, certificate in (("right", self.authority), ("wrong", self.stranger)):
            self.call([shutil.which("openssl"), "rehash", str(self.place(f"{name}/ca.pem", certificate).parent)])

        self.place(BUNDLES["SUSE"], self.stranger)
        self.sweep(SSL_CERT_FILE="/right/ca.pem")
        self.sweep(SSL_CERT_DIR="/right")
        self.sweep("--ca-file /right/ca.pem", SSL_CERT_FILE="/wrong/ca.pem")

        self.place(BUNDLES["SUSE"], self.authority)
        self.assert_distrusts(SSL_CERT_FILE="/wrong/ca.pem")
        self.assert_distrusts(SSL_CERT_DIR="/wrong")
        self.assert_distrusts("--ca-file /wrong/ca.pem")
        self.sweep(SSL_CERT_FILE="", SSL_CERT_DIR="")

    def test_localhost_needs_neither_a_hosts_file_nor_dns(self) -> None:
        plain = ScriptedServer()
        self.addCleanup(plain.close)
        self.inside(f"speedmatrix run --url localhost:{plain.server_port} {QUICK} --output r.json")
        self.assert_measured()
        self.assertEqual(self.names.questions, 0)

    def test_names_come_from_the_hosts_file_and_then_from_dns(self) -> None:
        self.place(BUNDLES["Debian"], self.authority)
        hosts = self.place("etc/hosts", f"127.0.0.1 {HOST}\n")
        self.sweep()
        self.assertEqual(self.names.questions, 0)
        hosts.unlink()
        self.sweep()
        self.assertGreater(self.names.questions, 0)

    def test_the_hosts_plug_ins_are_left_alone(self) -> None:
        """Each of these files alone would stop a program that heeded it."""
        self.place(BUNDLES["Debian"], self.authority)
        self.place("etc/nsswitch.conf", "hosts: myhostname resolve\n")
        providers = "openssl_conf = init\n[init]\nproviders = list\nalg_section = rules\n[list]\nbase = on\nfips = on\n"
        self.place(
            "usr/lib/ssl/openssl.cnf", providers + "[on]\nactivate = 1\n[rules]\ndefault_properties = fips=yes\n"
        )
        self.sweep()
