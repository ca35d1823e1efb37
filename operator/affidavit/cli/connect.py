"""`affidavit connect`: ask, wait, run a command with the access, and give it back."""

import shutil
from collections.abc import Sequence

import click

from affidavit.api.request import AccessRequest
from affidavit.cli import asking, running
from affidavit.cli.connection import cluster_options, duration
from affidavit.cli.references import reference
from affidavit.cli.terminal import Failure, note, output_option, print_data, safe, table
from affidavit.kube.client import ApiError
from affidavit.service import access_requests, keys
from affidavit.service.cluster import Cluster
from affidavit.service.connecting import Details
from affidavit.service.errors import InvalidRequest, explained

_NOT_FOUND = 127


class _WithCommand(click.Command):
    """All that follows -- is the command, so that its first word is never taken for the Offer."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["words"] = args[at + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command("connect", cls=_WithCommand, context_settings={"allow_extra_args": True})
@click.argument("offer", required=False, shell_complete=asking.complete_offer)
@click.option("--request", "name", metavar="NAME", shell_complete=asking.complete_request, help="Use one you have.")
@asking.offer_options
@click.option("--for", "term", metavar="DURATION", callback=duration, help="How long. By default, as the Offer says.")
@click.option("--keep", is_flag=True, help="Keep the access when the command ends.")
@asking.timeout_option
@output_option
@cluster_options
def command(
    cluster: Cluster,
    offer: str | None,
    name: str | None,
    settings: Sequence[str],
    term: str | None,
    reason: str | None,
    keep: bool,
    timeout: str,
    output: str | None,
    words: Sequence[str],
) -> None:
    """Ask for an OFFER, wait for it, run the COMMAND with the access, and give it back.

    It exits with the command's status; before that, as `request` does. With no command it prints the connection's
    details, and the access lasts to its end.
    """
    if extra := click.get_current_context().args:
        raise click.UsageError(f"put -- before the command, as in: -- {safe(' '.join(extra))}")
    if bool(offer) == bool(name) or (name and (settings or term or reason)):
        raise click.UsageError("give an Offer as NAMESPACE/NAME, with what to ask for; or --request NAME alone")
    if words and not shutil.which(words[0]):
        raise Failure(f"there is no program {words[0]}; nothing was requested", _NOT_FOUND)
    running.end_at_signals()
    if name:
        own = access_requests.get(cluster, reference(name, "AccessRequest")[1])
        raise SystemExit(_use(cluster, _granted(cluster, own, timeout), words, output))
    body = asking.draft(cluster, offer or "", settings, term, reason, keys.recipient())
    give_back, name = True, body["metadata"]["name"]
    try:
        with running.signals_held():  # or a withdrawal could overtake the request
            request = access_requests.submit(cluster, body)
        note(f"Asked for {offer} as AccessRequest {name} in namespace {cluster.namespace}.")
        status = _use(cluster, _granted(cluster, request, timeout), words, output)
        give_back = bool(words) and not keep
    except InvalidRequest:
        give_back = False
        raise
    finally:
        running.ignore_signals()
        if give_back:
            _give_back(cluster, name)
    if not give_back:
        note(f"To give it back early: {cluster.command('affidavit', 'withdraw', name)}")
    raise SystemExit(status)


def _granted(cluster: Cluster, request: AccessRequest, timeout: str) -> AccessRequest:
    if asking.time_left(request):  # it can be used while more time is awaited
        return request
    request, state = asking.await_outcome(cluster, request, timeout)
    if state.outcome != "Granted":
        raise Failure(asking.sentence(request, state), asking.EXIT_STATUS[state.outcome])
    return request


def _use(cluster: Cluster, request: AccessRequest, words: Sequence[str], output: str | None) -> int:
    details, until = Details.of(request), request.status.expires_at
    if words:
        note(f"Granted until {until}" + (f", as {request.status.login}." if request.status.login else "."))
        return running.run(cluster, details, words)
    shown = {"request": request.metadata.name, **details.values, "expiresAt": until}
    if output:
        print_data(shown, output)
    else:
        click.echo(table((), ((f"{name}:", value) for name, value in shown.items())))
    return 0


def _give_back(cluster: Cluster, name: str) -> None:
    try:
        access_requests.withdraw(cluster, name)
    except ApiError as error:
        again = cluster.command("affidavit", "withdraw", name)
        raise Failure(f"AccessRequest {name} could not be withdrawn: {explained(error)}\nRun: {again}") from None
    note(f"AccessRequest {name} is withdrawn.")
