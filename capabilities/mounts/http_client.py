"""The HTTP client of a mount."""

import ipaddress
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from majordomus import __version__

_CONNECT_SECONDS = 10
# Less than the 5 s after which uvicorn and Node close an idle connection.
_IDLE_SECONDS = 4


def client_for(url: str, headers: dict[str, str]) -> httpx2.AsyncClient:
    """It follows no redirect, and keeps no cookie, which would pass from caller to caller."""
    pool = httpx2.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS)
    is_local = _is_loopback(httpx2.URL(url).host)
    return httpx2.AsyncClient(
        headers={"user-agent": f"majordomus/{__version__}", **headers},
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=pool,
        # A transport of our own turns proxies off: a proxy's loopback is not ours.
        transport=httpx2.AsyncHTTPTransport(limits=pool) if is_local else None,
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
