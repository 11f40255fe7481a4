"""`dshweb member` and `dshweb token`."""

import sys
from datetime import UTC, datetime, timedelta

import click

from dshweb.cli import context


@click.group()
def member() -> None:
    """Add members, and let them back in."""


@member.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["admin", "editor", "member"]), required=True)
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")
def add(name: str, role: str, password_stdin: bool) -> None:
    """Add a member. Without a password, print a one-time link for choosing one."""
    with context.open_data():
        from dshweb.team import members

        password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
        added = members.add(name, role, members.hash_password(password), by=None)
        click.echo(f"Added {added.name} as {role}.")
        if password is None:
            _print_reset_link(added.name, keep_tokens=True)  # tokens made before they follow the link must survive it


@member.command()
@click.argument("name")
@click.option("--keep-tokens", is_flag=True, help="Leave their tokens working. Use it only if none can have leaked.")
def reset(name: str, keep_tokens: bool) -> None:
    """Revoke their tokens, and print a one-time link that sets a new password and removes the second factor."""
    with context.open_data():
        _print_reset_link(name, keep_tokens=keep_tokens)
        click.echo("Their tokens go on working." if keep_tokens else "Any tokens that they had are revoked.", err=True)


def _print_reset_link(name: str, *, keep_tokens: bool) -> None:
    from django.conf import settings
    from django.core.cache import cache

    from dshweb.team import links, members

    code = links.reset_password(members.get(name), keep_tokens=keep_tokens, by=None)
    site = context.site_url() if settings.PUBLIC_URL else cache.get(context.SERVED_AT, context.site_url())
    click.echo(f"They can choose a password at this one-time link: {site}/join/{code}/")


@click.group()
def token() -> None:
    """Make tokens for the gateway and the API."""


@token.command()
@click.argument("name")
@click.option("--scope", type=click.Choice(["search", "manage"]), default="search", show_default=True)
@click.option("--label", default="command line", show_default=True, help="The token's own name.")
@click.option("--days", type=click.IntRange(1, 3650), help="Expire after this many days.")
def create(name: str, scope: str, label: str, days: int | None) -> None:
    """Print a new token for the member NAME, and nothing else."""
    with context.open_data():
        from dshweb.team import members, tokens

        expires_at = datetime.now(UTC) + timedelta(days=days) if days else None
        click.echo(tokens.create(members.get(name), label, scope, expires_at, by=None).reveal())
