"""Talking to the member who runs a command."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from dshweb.dsh.client.command_errors import CommandError, UnreadableFileError


def say(text: str) -> None:
    click.echo(_printable(text))


def warn(text: str) -> None:
    click.secho(_printable(f"Warning: {text}"), fg="yellow", err=True)


def confirm(ask: bool) -> None:
    if ask:
        click.confirm("Write this?", abort=True)


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except UnreadableFileError as error:
        raise click.ClickException(_printable(f"{error} Nothing was written.")) from None
    except (CommandError, OSError) as error:
        raise click.ClickException(_printable(str(error))) from None


def _printable(text: str) -> str:
    """Escape control characters. Some text comes from the server, and could otherwise hide a line of the preview."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
