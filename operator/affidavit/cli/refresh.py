"""`affidavit refresh`: have a system read now."""

import time
from collections.abc import Sequence

import click

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.observation import ObservationSpec
from affidavit.api.system import ExternalSystem, Source
from affidavit.api.times import format_time
from affidavit.cli.references import reference
from affidavit.cli.terminal import Failure, output_option, print_data, table
from affidavit.core.model.inventory import Read
from affidavit.service.cluster import Cluster, cluster_options
from affidavit.service.following import deadline_after, duration, follow

_NO_ANSWER = "NoAnswer"


@click.command("refresh")
@click.argument("system")
@click.option("--wait", is_flag=True, help="Wait until the sources have published a read that began afterwards.")
@click.option("--source", "chosen", metavar="NAME", multiple=True, help="A source to wait for. May be repeated.")
@click.option("--timeout", metavar="DURATION", default="2m", callback=duration, show_default=True, help="For --wait.")
@output_option
@cluster_options
def command(cluster: Cluster, system: str, wait: bool, chosen: Sequence[str], timeout: str, output: str | None) -> None:
    """Ask an ExternalSystem's sources to read at once.

    --wait waits for the sources that have a collector or, if none has, for those that push. It exits with 3 if one
    does not answer in time, or answers that it could not read all that it should.
    """
    name, deadline = reference(system, "ExternalSystem")[1], deadline_after(timeout)
    sources = _awaited(ExternalSystem.model_validate(cluster.get("ExternalSystem", name)), chosen)
    asked = format_time(time.time())
    cluster.client.patch(
        cluster.path("ExternalSystem", name), {"metadata": {"annotations": {names.READ_REQUESTED_AT: asked}}}
    )
    reads = []
    if wait:
        request = _raised(cluster, name, deadline)
        reads = [_answer(cluster, name, source, request, deadline) for source in sources]
    if output:
        print_data({"namespace": cluster.namespace, "system": name, "requestedAt": asked, "reads": reads}, output)
    elif wait:
        click.echo(table(("SOURCE", "READ AT", "COVERAGE", "MESSAGE"), (list(each.values()) for each in reads)))
    else:
        click.echo(f"asked the sources of ExternalSystem {name} to read")
    raise SystemExit(3 if any(each["coverage"] != "Complete" for each in reads) else 0)


def _awaited(system: ExternalSystem, chosen: Sequence[str]) -> list[Source]:
    sources = system.spec.sources
    if unknown := next((name for name in chosen if not system.spec.source(name)), None):
        known = ", ".join(each.name for each in sources)
        raise Failure(f"ExternalSystem {system.metadata.name} has no source {unknown!r}; it has {known}")
    return [each for each in sources if (each.name in chosen if chosen else each.mode == "Poll")] or sources


def _raised(cluster: Cluster, name: str, deadline: float) -> int:
    """The request that the annotation led to. If someone has asked again meanwhile, theirs serves as well."""
    for found in follow(cluster.client, cluster.path("ExternalSystem"), f"metadata.name={name}", deadline):
        if not found:
            raise Failure(f"ExternalSystem {name} was deleted")
        system = ExternalSystem.model_validate(found[0])
        if system.status.read_requested_at == system.metadata.annotations.get(names.READ_REQUESTED_AT, ""):
            return system.status.read_request
    raise Failure(f"the operator did not pass the request on in time: does one serve namespace {cluster.namespace}?", 3)


def _answer(cluster: Cluster, system: str, source: Source, request: int, deadline: float) -> Json:
    # A collector's head has a known name, which spares fetching its pages.
    own = f"metadata.name={system}.{source.name}" if source.mode == "Poll" else f"spec.systemRef.name={system}"
    for found in follow(cluster.client, cluster.path("Observation"), own, deadline):
        for raw in found:
            if raw["spec"]["source"] == source.name and (read_at := raw["spec"].get("readAt")):
                read = Read(ObservationSpec.model_validate(raw["spec"] | {"items": []}), read_at)
                if read.answers(request):
                    return _described(source.name, read_at, *_coverage(read))
    return _described(source.name, None, _NO_ANSWER, "it published no later read in time")


def _coverage(read: Read) -> tuple[str, str | None]:
    lacking = [each for each in read.coverage if each.state in ("Partial", "Failed")]
    complete = any(each.state == "Complete" for each in read.coverage)
    if read.target is not None and complete and not lacking:
        return "Complete", None
    partial = read.target is not None and (complete or any(each.state == "Partial" for each in lacking))
    return "Partial" if partial else "Failed", next((each.message for each in lacking if each.message), None)


def _described(source: str, read_at: str | None, coverage: str, message: str | None) -> Json:
    return {"source": source, "readAt": read_at, "coverage": coverage, "message": message}
