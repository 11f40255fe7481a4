"""`dshweb live-check`: try the real vendors, which the tests only simulate."""

import asyncio
import os
import sys

import click

from dshweb.cli import context


@click.command()
@click.option("--base", "bases", multiple=True, type=(str, str), metavar="VENDOR URL", help="Use another base URL.")
@context.yes_option
def live_check(bases: tuple[tuple[str, str], ...], yes: bool) -> None:
    """Try the real vendors, with the key in each one's usual environment variable. Nothing is stored."""
    with context.setup_django():
        from dshweb.search import live_check
        from providers import vendors

        variables = {vendor: vendor.key_variables[0] for vendor in vendors().values() if vendor.takes_key}
        keys = {vendor: os.environ[variable] for vendor, variable in variables.items() if os.environ.get(variable)}
        if not keys:
            raise click.ClickException(f"Set one of {', '.join(variables.values())}.")
        if unknown := dict(bases).keys() - vendors().keys():
            raise click.ClickException(f"There is no vendor {min(unknown)}. There are: {', '.join(vendors())}.")
        names = ", ".join(vendor.name for vendor in keys)
        if not yes:
            click.confirm(f"Pay for one search and one fetch at each of {names}?", abort=True)
        passed = True
        for vendor, key in keys.items():
            for step in asyncio.run(live_check.check(vendor, key, dict(bases).get(vendor.id))):
                click.echo(f"{'ok    ' if step.ok else 'FAILED'} {vendor.name} {step.operation}: {step.detail}")
                passed = passed and step.ok
    sys.exit(0 if passed else 1)
