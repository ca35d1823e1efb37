"""`affidavit collect`: the program in a collector's pod."""

import gc
import logging
import os
import signal
from pathlib import Path

import click

from affidavit.contract.running import CREDENTIALS_DIR


@click.command("collect")
@click.option("-n", "--namespace", help="The namespace of the ExternalSystem.")
@click.option("--system", required=True, help="The ExternalSystem.")
@click.option("--source", required=True, help="The source to read as.")
@click.option(
    "--credentials",
    type=click.Path(file_okay=False, path_type=Path),
    default=CREDENTIALS_DIR,
    show_default=True,
    help="A folder with one file for each key of the source's Secret.",
)
@click.option("--kubeconfig", help="A kubeconfig file, to collect from outside the cluster.")
@click.option("--context", help="The kubeconfig context to use.")
@click.option("-v", "--verbose", is_flag=True, help="Log every read, and a failing driver's traceback.")
def command(system: str, source: str, credentials: Path, verbose: bool, **where: str | None) -> None:
    """Read one source of a system, and publish Observations (for pods)."""
    # PID 1 ignores a signal that it does not handle. Publishing is safe to break off at any point.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    from affidavit.collector.loop import Collector
    from affidavit.collector.watchdog import Stuck
    from affidavit.kube.client import ApiError, connect
    from affidavit.kube.logs import log_through

    try:
        client = connect(where["kubeconfig"], where["context"])
    except ApiError as error:
        raise click.ClickException(str(error)) from None
    collector = Collector(client, where["namespace"] or client.namespace, system, source, credentials)
    log_through(collector.redact)
    log = logging.getLogger("affidavit")
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    # A read makes a hundred thousand tuples and no cycles. The default threshold would look for some every 700.
    gc.freeze()
    gc.set_threshold(50_000)
    try:
        collector.run()
    except Exception as error:  # Python's own traceback would not be redacted
        log.critical("%s", error, exc_info=not isinstance(error, Stuck))
        os._exit(1)  # a thread that hangs in the driver must not keep the process
