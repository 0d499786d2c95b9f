"""A mitmproxy addon that sends each request the way it would have gone without the recorder."""

import base64
from typing import Literal
from urllib.parse import SplitResult, unquote

from mitmproxy import connection, ctx, http, tls
from mitmproxy.addonmanager import Loader
from mitmproxy.net.server_spec import ServerSpec

from ssescope.live.proxies import address_of, existing_proxies, is_bypassed


class ProxyChain:
    """mitmproxy's upstream mode knows one proxy for everything. This adds NO_PROXY and passwords."""

    def __init__(self) -> None:
        self._proxies: dict[str, SplitResult] = {}

    def load(self, loader: Loader) -> None:
        loader.add_option("proxy_chain", bool, False, "Go through the proxy that the environment names.")

    def running(self) -> None:
        if ctx.options.proxy_chain:
            self._proxies = existing_proxies()

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if proxy := self._proxy_for("https", flow.request.host, flow.request.port):
            flow.server_conn.via = _spec(proxy)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        address = data.context.server.address
        if self._proxies and address and not self._proxy_for("https", *address[:2]):
            data.establish_server_tls_first = False  # that connection would go through the proxy

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not self._proxies:
            return
        request = flow.request
        proxy = self._proxy_for(request.scheme, request.host, request.port)
        via = _spec(proxy) if proxy else None
        if flow.server_conn.via != via:
            flow.server_conn = connection.Server(address=(request.host, request.port), via=via)
        if request.scheme == "http" and request.authority:  # addressed to a proxy, not sent in a tunnel
            if proxy:
                _authorize(request, proxy)
            else:
                request.authority = ""

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        for proxy in self._proxies.values():
            if address_of(proxy) == flow.server_conn.address:
                _authorize(flow.request, proxy)

    def _proxy_for(self, scheme: str, host: str, port: int) -> SplitResult | None:
        proxy = self._proxies.get(scheme)
        return proxy if proxy and not is_bypassed(host, port) else None


def _spec(proxy: SplitResult) -> ServerSpec:
    scheme: Literal["http", "https"] = "https" if proxy.scheme == "https" else "http"
    return scheme, address_of(proxy)


def _authorize(request: http.Request, proxy: SplitResult) -> None:
    if proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}")
        request.headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
