"""The `dshweb` command. Commands import Django only when they run, so that those which need none start fast."""

import click

from dshweb.cli.data_commands import back_up, restore_backup, rotate_master_key
from dshweb.cli.dsh_commands import connect, disconnect, sync
from dshweb.cli.live_check_command import live_check
from dshweb.cli.member_commands import member, token
from dshweb.cli.serve_commands import demo, serve

SERVER_COMMANDS = [serve, demo, member, token, live_check, back_up, restore_backup, rotate_master_key]


@click.group(
    commands=[*SERVER_COMMANDS, connect, sync, disconnect], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="dshweb")
def main() -> None:
    """A team's web search for DeepSeek Harness."""
