"""`affidavit console`."""

import functools
import logging
import os
import socket
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

import click
import waitress

from affidavit.api.base import Json
from affidavit.cli.connection import connection_options, listen_address, namespace_name
from affidavit.cli.terminal import Failure, note
from affidavit.console import app
from affidavit.console.link import LinkDoor
from affidavit.console.oidc import OidcDoor, Provider
from affidavit.console.visitors import Door, Visitor
from affidavit.kube import access
from affidavit.kube.client import Client
from affidavit.kube.listening import listen
from affidavit.kube.proxies import is_loopback
from affidavit.service.cluster import Cluster

_THREADS = 16
_FILE = click.Path(exists=True, dir_okay=False)
_FOR_OIDC = ("url", "oidc_issuer", "oidc_client_id", "api_server")


def _origin(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    """As a browser spells it."""
    if given is None:
        return None
    place = urlsplit(given.lower().rstrip("/"))
    if not place.hostname or place.path or place.query or place.username:
        raise click.BadParameter("give an address with no path, such as https://access.example.com")
    if place.scheme != "https" and not (place.scheme == "http" and is_loopback(place.hostname)):
        raise click.BadParameter("it must begin with https://, or the sign-in could be read on its way")
    return f"{place.scheme}://{place.netloc.removesuffix(':443' if place.scheme == 'https' else ':80')}"


def _kubeconfig_unless_oidc(function: Callable[..., None]) -> Callable[..., None]:
    """With OIDC, `cluster` is None: the console then has no credentials of its own."""
    connected = connection_options(function)

    @functools.wraps(connected)
    def either(**given: Any) -> None:
        function(cluster=None, **given) if any(given[name] for name in _FOR_OIDC) else connected(**given)

    return either


@click.command("console")
@click.option(
    "--listen", "address", metavar="ADDRESS", default="127.0.0.1:8765", show_default=True, callback=listen_address
)
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    metavar="NAME",
    multiple=True,
    callback=namespace_name,
    help="Where to look for someone who may not list the whole cluster. May be repeated.",
)
@click.option("--url", metavar="URL", callback=_origin, help="With OIDC: the address that people open.")
@click.option(
    "--oidc-issuer", metavar="URL", help="Sign people in there. $AFFIDAVIT_OIDC_SECRET is the client's secret."
)
@click.option("--oidc-client-id", metavar="ID", help="The API server must accept it as an audience.")
@click.option("--oidc-scopes", metavar="WORDS", default="openid email profile", show_default=True)
@click.option("--oidc-ca", type=_FILE, help="The issuer's certificate authority, if it is a private one.")
@click.option("--api-server", metavar="URL", help="With OIDC: where people's tokens go. In a pod, its cluster's.")
@click.option("--api-ca", type=_FILE, help="Its certificate authority.")
@_kubeconfig_unless_oidc
def command(cluster: Cluster | None, address: tuple[str, int], namespaces: Sequence[str], **flags: Any) -> None:
    """Serve the web console: to you, with your kubeconfig; or with OIDC, to everyone in their own name."""
    if cluster is None:
        door = _oidc_door(flags)
        _serve(_listen(*address), flags["url"], door, namespaces)
        return
    if not is_loopback(address[0]):
        raise click.BadParameter("without OIDC it acts as you, so give an address of 127.0.0.1", param_hint="--listen")
    owner, server = Visitor.of(cluster.client), _listen(*address)
    host = f"[{address[0]}]" if ":" in address[0] else address[0]
    note(f"The console acts as {owner.name} on {cluster.client.server}. Each link works once; Ctrl-C ends it.")
    url = f"http://{host}:{server.getsockname()[1]}".removesuffix(":80")
    _serve(server, url, LinkDoor(owner, click.echo), namespaces or [cluster.namespace])


def _oidc_door(flags: Json) -> Door:
    flags = flags | {"api_server": flags["api_server"] or access.own_server()}
    if lacking := [f"--{name.replace('_', '-')}" for name in _FOR_OIDC if not flags[name]]:
        raise click.UsageError(f"to sign people in by OIDC, give {' and '.join(lacking)} too")
    for name in ("oidc_issuer", "api_server"):
        if not flags[name].startswith("https://"):
            raise click.BadParameter("it must begin with https://", param_hint=f"--{name.replace('_', '-')}")
    secret = os.environ.get("AFFIDAVIT_OIDC_SECRET", "").strip() or None
    provider = Provider(flags["oidc_issuer"], flags["oidc_client_id"], secret, flags["oidc_scopes"], flags["oidc_ca"])
    try:
        tls = access.trusting(flags["api_ca"])
    except OSError:
        raise click.BadParameter("it holds no certificate in PEM", param_hint="--api-ca") from None
    return OidcDoor(provider, lambda token: Client(access.with_token(flags["api_server"].rstrip("/"), tls, token)))


def _listen(host: str, port: int) -> socket.socket:
    try:
        return listen(host, port)
    except OSError as error:
        raise Failure(f"cannot listen on {host}:{port}: {error.strerror}; give another with --listen") from None


def _serve(server: socket.socket, url: str, door: Door, namespaces: Sequence[str]) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    limits: Json = {"threads": _THREADS, "connection_limit": 1000, "max_request_body_size": app.MAX_FORM_BYTES}
    waitress.serve(
        app.create(url, door, namespaces), sockets=[server], url_scheme=urlsplit(url).scheme, ident="", **limits
    )
