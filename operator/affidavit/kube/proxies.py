"""The proxy that kubectl would take."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from kubernetes.client.rest import should_bypass_proxies


def proxy_for(server: str, configured: str | None) -> str:
    """Empty for none. The kubeconfig's own holds whatever the environment says."""
    variables, url = getproxies_environment(), urlsplit(server)
    direct = is_loopback(url.hostname or "") or should_bypass_proxies(server, variables.get("no", ""))
    proxy = configured or ("" if direct else variables.get(url.scheme, ""))
    # To Go, a SOCKS proxy always looks the name up itself.
    return proxy.replace("socks5://", "socks5h://") if "://" in proxy or not proxy else f"http://{proxy}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
