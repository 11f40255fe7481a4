"""The commands for a member's machine. They need no database, no master key and no Django."""

import sys

import click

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

    commands.connect(url, ask_token, dsh=dsh, ask=not (yes or token_stdin) and sys.stdin.isatty())


@click.command()
@yes_option
@click.option("--dry-run", is_flag=True, help="Show the difference, and write nothing.")
@dsh_option
def sync(yes: bool, dry_run: bool, dsh: str | None) -> None:
    """Bring the team's shared settings to this machine's DSH."""
    from dshweb.dsh.client import commands

    commands.sync(dsh=dsh, ask=not yes, dry_run=dry_run)


@click.command()
@yes_option
@dsh_option
def disconnect(yes: bool, dsh: str | None) -> None:
    """Take out what connect and sync put in DSH's files."""
    from dshweb.dsh.client import commands

    commands.disconnect(dsh=dsh, ask=not yes and sys.stdin.isatty())
