"""What the commands that use the server's data share: setting Django up, opening the data, and the site's URL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from dshweb.core.errors import InstallationError, RequestError

# The cache key of the server's URL. Commands that print a link have no request to tell them which port it took.
SERVED_AT = "served-at"

yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


@contextmanager
def setup_django() -> Iterator[None]:
    """Set Django up. An expected error inside the block is printed as one line, without a traceback."""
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
        first_line = str(error).partition("\n")[0]
        raise click.ClickException(f"The database cannot be used: {first_line}") from None


@contextmanager
def open_data() -> Iterator[None]:
    """Set Django up, create or upgrade the data, and check the master key against it."""
    with setup_django():
        from dshweb.server import startup

        with startup.use_data():
            yield


def print_master_key_reminder(fingerprint: str) -> None:
    from dshweb.core.vault import master_key

    click.echo(f"Keep a copy of the master key (fingerprint {fingerprint}, in {master_key.location()}) somewhere safe.")
    click.echo("No backup holds it, and without it the stored keys and settings cannot be read.")


def site_url(host: str = "127.0.0.1", port: int = 8000) -> str:
    """Where people reach the server, without a closing slash."""
    from django.conf import settings

    return str(settings.PUBLIC_URL or f"http://{url_host(host)}:{port}")


def url_host(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return "127.0.0.1"
    return f"[{host}]" if ":" in host else host
