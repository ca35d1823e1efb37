"""The entry points. Each command is the attribute `command` of its own module, imported only when it is used."""

from importlib import import_module

import click

_FOR_REQUESTERS = "offers", "connect", "request", "requests", "extend", "withdraw"
_FOR_APPROVERS = "diff", "explain", "approve", "deny"
_FOR_OWNERS = "release", "retarget", "offboard", "refresh", "scan", "probe", "validate", "build"
_FOR_AUDITORS = "who-can", "what-can", "report", "verify"
_FRONT_ENDS = "console", "mcp"
_FOR_ADMINISTRATORS = "install", "doctor", "uninstall-check"
_PROGRAMS = "simulate", "operator", "notary", "collect", "run", "seal"
COMMANDS = (
    *_FOR_REQUESTERS,
    *_FOR_APPROVERS,
    *_FOR_OWNERS,
    *_FOR_AUDITORS,
    *_FRONT_ENDS,
    *_FOR_ADMINISTRATORS,
    *_PROGRAMS,
)

_KUBECTL_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig", "--as", "--as-group", "-o", "--output")


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"affidavit.cli.{name.replace('-', '_')}").command
    return command


def _command_first(args: list[str]) -> list[str]:
    """kubectl takes its flags before the command too. Here each command declares those that it has."""
    at = 0
    while at < len(args) and (args[at].partition("=")[0] in _KUBECTL_FLAGS or args[at][:2] in _KUBECTL_FLAGS):
        at += 2 if args[at] in _KUBECTL_FLAGS else 1
    return [*args[at : at + 1], *args[:at], *args[at + 1 :]] if at < len(args) else args


class _Lazy(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _command_first(args))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Lazy, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="affidavit")
def main() -> None:
    """Access to outside systems that is approved, confirmed by an independent read, and ends by itself."""


def approve() -> None:
    """`kubectl approve`."""
    _load("approve").main(prog_name="kubectl approve")
