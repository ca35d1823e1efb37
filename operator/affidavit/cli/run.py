"""`affidavit run`: the program in a runner's pod."""

import gc
import os
import signal
import sys
from pathlib import Path

import click


@click.command("run")
@click.option("--prepare", is_flag=True, help="Only check the pod and write the input, as an init container.")
@click.option("--check", is_flag=True, help="Change nothing; only try whether the writer could end the open terms.")
@click.option("--root", type=click.Path(path_type=Path), default="/", help="The folder that holds the pod's mounts.")
def command(prepare: bool, check: bool, root: Path) -> None:
    """Make the changes of one committed Proposal (for pods)."""
    # Before the imports: PID 1 never hears of a signal that came while it had no handler.
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # the search for them reads every installed package's metadata
    gc.disable()  # importing makes no garbage, and every approval waits for it
    from affidavit.runner.admission import Mounts
    from affidavit.runner.program import run

    gc.freeze()
    gc.enable()
    if check:
        from affidavit.runner import checking

        signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))  # an Expire may need its place
        code = checking.check(Mounts.under(root))
    else:
        code = run(Mounts.under(root), signals, prepare=prepare)
    sys.stdout.flush()
    # After a timeout the driver's threads are still at work, and an orderly exit would wait for them.
    os._exit(code)
