"""The commands for a member's machine. They need no database, no master key and no Django."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from dshweb.dsh.client.commands import Terminal
    from dshweb.dsh.client.layers import Layers

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask before writing.")
dsh_option = click.option(
    "--dsh",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True),
    help="The dsh program, if it is not on PATH. It is asked what its bundles set.",
)


@click.command()
@click.argument("url")
@click.option("--token-stdin", is_flag=True, help="Read the token from standard input, and do not ask.")
@yes_option
@dsh_option
def connect(url: str, token_stdin: bool, yes: bool, dsh: str | None) -> None:
    """Send this machine's DSH searches through the dshweb at URL.

    DSH's home is $DSH_HOME, or ~/.dsh.
    """
    from dshweb.dsh.client import commands

    def ask_token() -> str:
        return sys.stdin.readline() if token_stdin else str(click.prompt("Token", hide_input=True))

    with _at_home(dsh) as layers:
        commands.connect(layers, url, ask_token, _terminal(ask=not (yes or token_stdin) and sys.stdin.isatty()))


@click.command()
@yes_option
@click.option("--dry-run", is_flag=True, help="Show the difference, and write nothing.")
@dsh_option
def sync(yes: bool, dry_run: bool, dsh: str | None) -> None:
    """Bring the team's shared settings to this machine's DSH."""
    from dshweb.dsh.client import commands

    with _at_home(dsh) as layers:
        commands.sync(layers, _terminal(ask=not yes), dry_run=dry_run)


@click.command()
@yes_option
@dsh_option
def disconnect(yes: bool, dsh: str | None) -> None:
    """Take out what connect and sync put in DSH's files."""
    from dshweb.dsh.client import commands

    with _at_home(dsh) as layers:
        commands.disconnect(layers, _terminal(ask=not yes and sys.stdin.isatty()))


@contextmanager
def _at_home(dsh: str | None) -> Iterator["Layers"]:
    from dshweb.dsh.client.command_errors import CommandError, UnreadableFileError
    from dshweb.dsh.client.home import Home
    from dshweb.dsh.client.layers import Layers

    try:
        yield Layers(Home.of_this_user(), dsh)
    except UnreadableFileError as error:
        raise click.ClickException(_printable(f"{error} Nothing was written.")) from None
    except (CommandError, OSError) as error:
        raise click.ClickException(_printable(str(error))) from None


def _terminal(*, ask: bool) -> "Terminal":
    from dshweb.dsh.client.commands import Terminal

    return Terminal(
        say=lambda text: click.echo(_printable(text)),
        warn=lambda text: click.secho(_printable(f"Warning: {text}"), fg="yellow", err=True),
        confirm=lambda: ask and click.confirm("Write this?", abort=True),
    )


def _printable(text: str) -> str:
    """Some of it comes from the server, and an escape sequence could hide a line of the difference."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


COMMANDS: list[click.Command] = [connect, sync, disconnect]
