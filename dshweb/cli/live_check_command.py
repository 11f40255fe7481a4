"""`dshweb live-check`: the one thing that the simulators cannot show, for whoever has real keys."""

import asyncio
import os
import sys

import click

from dshweb.cli import context


@click.command()
@click.option("--base", "bases", multiple=True, type=(str, str), metavar="VENDOR URL", help="Use another base URL.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def live_check(bases: tuple[tuple[str, str], ...], yes: bool) -> None:
    """Try the real vendors, with the keys in TAVILY_API_KEY and its like. Nothing is stored."""
    with context.django_ready():
        from dshweb.search import live_check
        from providers import vendors

        keyed = [vendor for vendor in vendors().values() if os.environ.get(vendor.key_variables[0])]
        if not keyed:
            raise click.ClickException(f"Set one of {', '.join(v.key_variables[0] for v in vendors().values())}.")
        if unknown := dict(bases).keys() - vendors().keys():
            raise click.ClickException(f"There is no vendor {min(unknown)}. There are: {', '.join(vendors())}.")
        names = ", ".join(vendor.name for vendor in keyed)
        if not yes:
            click.confirm(f"Pay for one search and one fetch at each of {names}?", abort=True)
        passed = True
        for vendor in keyed:
            key = os.environ[vendor.key_variables[0]]
            for step in asyncio.run(live_check.check(vendor, key, dict(bases).get(vendor.id))):
                click.echo(f"{'ok    ' if step.ok else 'FAILED'} {vendor.name} {step.operation}: {step.detail}")
                passed &= step.ok
    sys.exit(not passed)
