"""kubectl's flags, for the commands that use a cluster, and the exit status of each way in which those fail."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import click

from affidavit.api.scalars import LABEL_PATTERN
from affidavit.api.times import parse_duration
from affidavit.cli.terminal import Failure
from affidavit.kube.client import ApiError, connect
from affidavit.service.cluster import Cluster
from affidavit.service.errors import InvalidRequest, NoAnswer, Refused, ServiceError, explained

_EXIT_STATUS: dict[type[ServiceError], int] = {Refused: 1, NoAnswer: 3, InvalidRequest: 4}


def duration(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    """A click callback for a length of time above zero."""
    try:
        if value is not None and not parse_duration(value):
            raise ValueError("must be above zero")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return value


def listen_address(_: click.Context, __: click.Parameter, value: str | None) -> tuple[str, int] | None:
    """A click callback."""
    if value is None:
        return None
    host, _colon, port = value.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("give HOST:PORT")
    return host.strip("[]"), int(port)


def namespace_name(_: click.Context, __: click.Parameter, value: str | Sequence[str] | None) -> Any:
    """A click callback. An empty name, such as an unset shell variable, would mean every namespace in a URL."""
    for name in [value] if isinstance(value, str) else value or ():
        if not re.fullmatch(LABEL_PATTERN, name):
            raise click.BadParameter(f"{name!r} cannot be the name of a namespace")
    return value


def connection_options(function: Callable[..., None]) -> Callable[..., None]:
    """kubectl's flags but -n, as the argument `cluster`."""

    @click.option("--context", metavar="NAME", help="The kubeconfig context to use.")
    @click.option("--kubeconfig", metavar="FILE", help="The kubeconfig file to use.")
    @click.option("--as", "as_user", metavar="USER", help="The user to impersonate.")
    @click.option("--as-group", "as_groups", metavar="GROUP", multiple=True, help="A group to impersonate.")
    @functools.wraps(function)
    def connected(context: str, kubeconfig: str, as_user: str, as_groups: Sequence[str], **rest: Any) -> None:
        if as_groups and not as_user:
            raise click.UsageError("--as-group needs --as")
        namespace, given = rest.pop("namespace", None), {"--context": context, "--kubeconfig": kubeconfig}
        flags = [word for flag, value in given.items() if value for word in (flag, value)]
        try:
            with connect(kubeconfig, context, as_user, as_groups) as client:
                function(cluster=Cluster(client, namespace or client.namespace, bool(namespace), flags), **rest)
        except ApiError as error:
            raise Failure(explained(error)) from None
        except ServiceError as error:
            raise Failure(str(error), _EXIT_STATUS.get(type(error), 2)) from None
        except KeyboardInterrupt:
            # click would exit with 1, which scripts take for drift or a denial.
            raise Failure("interrupted", 130) from None

    return connected


def cluster_options(function: Callable[..., None]) -> Callable[..., None]:
    """All of kubectl's flags, as the argument `cluster`. `-o` is `terminal.output_option`."""
    option = click.option("-n", "--namespace", metavar="NAME", callback=namespace_name, help="The namespace.")
    return option(connection_options(function))
