"""Behind nginx with nothing but `proxy_pass`, which replaces the Host header."""

import subprocess
from contextlib import contextmanager

import pytest

from majordomus import Registry

from ...programs import is_listening, program
from ...serving import eventually, free_port, running
from .shop import shop
from .visiting import visiting

expect = pytest.importorskip("playwright.sync_api").expect


@contextmanager
def plain_nginx(folder, port, upstream):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    site = f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; }} }}"
    main = folder / "nginx.conf"
    main.write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors;\n"
        f"events {{}}\nhttp {{ access_log off; {scratch}\n{site}\n}}"
    )
    process = subprocess.Popen([program("nginx"), "-e", folder / "errors", "-c", main])
    try:
        eventually(lambda: is_listening(port))
        yield
    finally:
        process.kill()
        process.wait()


def test_the_page_names_the_setting_with_which_it_then_works(tab, server, tmp_path, screen_width):
    port = free_port()
    proxy = f"http://127.0.0.1:{port}"
    with plain_nginx(tmp_path, port, server.url), visiting(tab, proxy, screen_width) as visit:
        visit.expected_statuses = {403}
        for path in ("/", "/docs"):
            visit.go(path)
            expect(visit.page.get_by_role("alert")).to_contain_text(f'cors_origins: ["{proxy}"]')
        assert visit.fits_the_screen()

    with (
        running(Registry([shop], settings={"http.cors_origins": [proxy]}).asgi()) as url,
        plain_nginx(tmp_path, port, url),
        visiting(tab, proxy, screen_width) as visit,
    ):
        visit.open("shop.echo")
        visit.field("name").fill("long " * 2000)
        visit.press("Run")
        expect(visit.answer.locator(".result")).to_contain_text("long long")
