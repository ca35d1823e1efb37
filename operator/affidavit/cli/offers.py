"""`affidavit offers`: what can be asked for."""

import click

from affidavit.api.offer import Offer, Parameter
from affidavit.cli.connection import cluster_options
from affidavit.cli.terminal import note, output_option, print_data, table
from affidavit.service import offers
from affidavit.service.cluster import Cluster

_VALUES_SHOWN = 8


@click.command("offers")
@output_option
@cluster_options
def command(cluster: Cluster, output: str | None) -> None:
    """List the Offers of a namespace; without -n, all that you can see."""
    found = offers.offers(cluster)
    if output:
        print_data({"offers": [_data(*each) for each in found]}, output)
    elif found:
        click.echo(table(("OFFER", "FOR", "AT MOST", "PARAMETERS", "DESCRIPTION"), (_row(*each) for each in found)))
    else:
        note(f"You can see no Offer in namespace {cluster.namespace}. Give the system's namespace with -n.")


def _row(offer: Offer, may_request: bool) -> tuple[str, ...]:
    spec, ready = offer.spec, offer.status.condition("Ready")
    notes = ["(you lack the verb request)"] * (not may_request)
    notes += [f"(not ready: {ready.message})"] if ready and ready.status != "True" else []
    parameters = " ".join(map(_parameter, spec.parameters))
    name = f"{offer.metadata.namespace}/{offer.metadata.name}"
    return (
        name,
        spec.duration.default,
        spec.duration.max,
        parameters,
        " ".join(filter(None, (spec.description, *notes))),
    )


def _parameter(parameter: Parameter) -> str:
    values = [*parameter.values[:_VALUES_SHOWN], *["..."] * (len(parameter.values) > _VALUES_SHOWN)]
    return f"{parameter.name}={(',' if parameter.multiple else '|').join(values) or parameter.pattern}"


def _data(offer: Offer, may_request: bool) -> dict[str, object]:
    about = {"namespace": offer.metadata.namespace, "name": offer.metadata.name}
    return about | {"mayRequest": may_request, "ready": offer.status.is_true("Ready")} | offer.spec.dump()
