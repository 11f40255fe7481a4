"""`dshweb backup`, `dshweb restore` and `dshweb rotate-master-key`."""

import sys
from pathlib import Path

import click

from dshweb.cli import context


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@context.yes_option
def back_up(file: Path, yes: bool) -> None:
    """Copy all data to FILE, without the master key. Safe while serving."""
    with context.setup_django():
        from django.conf import settings

        from dshweb.server import backup

        folder = file.absolute().parent
        if not folder.is_dir():
            raise click.ClickException(f"There is no folder {folder}.")
        if folder.resolve() == settings.DATA_DIR.resolve() and file.name.startswith(("master.", "dshweb.sqlite3")):
            raise click.ClickException(f"{file} is a name that dshweb's own data uses. Choose another.")
        fingerprint = backup.require_data()
        if file.exists():
            _confirm(f"{file} exists, and would be replaced.", yes)
        backup.write(file)
        click.echo(f"Backed up to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
        context.print_master_key_reminder(fingerprint)


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@context.yes_option
def restore_backup(file: Path, yes: bool) -> None:
    """Replace all data with the backup in FILE. Stop every server first."""
    with context.setup_django():
        from dshweb.server.restore import restore

        report = restore(file, lambda: _confirm("There is data here already, and the backup would replace it.", yes))
        click.echo("\n".join(report))


@click.command("rotate-master-key")
@click.option("--yes", is_flag=True, hidden=True, expose_value=False)  # it loses nothing, so it never asks
def rotate_master_key() -> None:
    """Re-encrypt every secret under a new master key. Stop every server first.

    If the key is in DSHWEB_MASTER_KEY, store a new one safely and give it on standard input.
    """
    with context.setup_django():
        from dshweb.core.vault import master_key
        from dshweb.server import key_rotation

        supplied = master_key.parse(_ask_for_new_key(), "standard input") if master_key.in_environment() else None
        old, new = key_rotation.rotate(supplied, lambda done, total: click.echo(f"Re-encrypted {done:,} of {total:,}"))
        click.echo(f"The data is now under the key with fingerprint {new.fingerprint}.")
        if supplied:
            click.echo(f"Set {master_key.VARIABLE} to it for every server.")
            click.echo(f"Keep the old key (fingerprint {old.fingerprint}) for as long as you keep earlier backups.")
        else:
            context.print_master_key_reminder(new.fingerprint)
            click.echo(f"The old key, which earlier backups need, is in {master_key.retired_file(old.fingerprint)}.")


def _ask_for_new_key() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("New master key", hide_input=True, confirmation_prompt=True))
    return sys.stdin.read()


def _confirm(situation: str, yes: bool) -> None:
    try:
        if not yes:
            click.confirm(f"{situation} Go on?", abort=True)
    except click.Abort:
        raise click.ClickException("Nothing was changed. Pass --yes to go on without being asked.") from None
