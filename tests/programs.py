"""Outside programs that tests start on loopback: the store and the proxy."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from .serving import eventually, free_port

NGINX_CONFIGURATION = Path(__file__).parent.parent / "deploy" / "nginx.conf"


def program(*names):
    """The first of these that is installed. The test skips if none is."""
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    found = next(filter(None, (shutil.which(name, path=search_path) for name in names)), None)
    return found or pytest.skip(f"{' or '.join(names)} is not installed")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class StoreServer:
    """Valkey or Redis, which a test may kill and start again."""

    def __init__(self, *more):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *map(str, more)]
        self._command = [program("valkey-server", "redis-server"), *options]

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


@contextmanager
def nginx(folder, replica_urls):
    """deploy/nginx.conf, with only its three addresses changed. Gives the proxy's URL."""
    port = free_port()
    site = NGINX_CONFIGURATION.read_text().replace("127.0.0.1:8080", f"127.0.0.1:{port}")
    for placeholder, url in zip(("127.0.0.1:8001 ", "127.0.0.1:8002 "), replica_urls, strict=True):
        site = site.replace(placeholder, url.removeprefix("http://") + " ")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    main = folder / "nginx.conf"
    main.write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors;\n"
        f"events {{}}\nhttp {{ access_log off; {scratch}\n{site}\n}}"
    )
    process = subprocess.Popen([program("nginx"), "-e", folder / "errors", "-c", main])
    try:
        eventually(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
