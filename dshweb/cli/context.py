"""For the commands that use the server's data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from dshweb.core.errors import InstallationError, RequestError


@contextmanager
def django_ready() -> Iterator[None]:
    """Set Django up. A refusal inside, or trouble with a disk or the database, becomes one plain line."""
    import django
    from django.db import Error as DatabaseError

    try:
        os.environ["DJANGO_SETTINGS_MODULE"] = "dshweb.settings"
        django.setup()
        yield
    except (InstallationError, RequestError) as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        raise click.ClickException(f"A file or folder cannot be used: {error}") from None
    except DatabaseError as error:
        raise click.ClickException(f"The database cannot be used: {str(error).partition(chr(10))[0]}") from None


@contextmanager
def data_open() -> Iterator[None]:
    """`configured`, with the data made or migrated, and unlocked."""
    with django_ready():
        from dshweb.server import startup

        with startup.in_use():
            yield


def remind_of_key(fingerprint: str) -> None:
    from dshweb.core.vault import master_key

    click.echo(f"Keep a copy of the master key (fingerprint {fingerprint}, in {master_key.location()}) somewhere safe.")
    click.echo("No backup holds it, and without it the stored keys and settings cannot be read.")


def site_url(host: str = "127.0.0.1", port: int = 8000) -> str:
    """Where people reach the server, without a closing slash."""
    from django.conf import settings

    if settings.PUBLIC_URL:
        return f"{settings.PUBLIC_URL.origin}{settings.PUBLIC_URL.prefix}"
    return f"http://{url_host(host)}:{port}"


def url_host(host: str) -> str:
    return "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
