"""The proxy that the user's environment already names, and the hosts that go around it."""

import ipaddress
import urllib.request
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from ssescope.errors import SsescopeError


def existing_proxies() -> dict[str, SplitResult]:
    """The proxy for each of `http` and `https` that has one."""
    named = urllib.request.getproxies()
    urls = {scheme: named.get(scheme) or named.get("all") for scheme in ("http", "https")}
    return {scheme: _parse(url) for scheme, url in urls.items() if url}


def address_of(proxy: SplitResult) -> tuple[str, int]:
    return proxy.hostname or "", proxy.port or (443 if proxy.scheme == "https" else 80)


def is_bypassed(host: str, port: int) -> bool:
    """Whether NO_PROXY exempts a host: by name or suffix, or by an address range as curl allows."""
    for entry in urllib.request.getproxies().get("no", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return bool(urllib.request.proxy_bypass(f"{host}:{port}"))


def _parse(url: str) -> SplitResult:
    with suppress(ValueError):
        proxy = urlsplit(url if "://" in url else f"http://{url}")
        if proxy.scheme in ("http", "https") and all(address_of(proxy)):
            return proxy
    # The URL may hold a password, so it is not shown.
    raise SsescopeError(
        "The recorder can go through an http:// or https:// proxy only, "
        "and HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names something else."
    )
