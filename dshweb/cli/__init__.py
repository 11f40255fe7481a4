"""The `dshweb` command. Commands import Django only when they run, so that those which need none start fast."""

import click

from dshweb.cli import data_commands, dsh_commands, live_check_command, member_commands, serve_commands


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dshweb")
def main() -> None:
    """A team's web search for DeepSeek Harness."""


for command in (
    serve_commands.serve,
    serve_commands.demo,
    member_commands.member,
    member_commands.token,
    live_check_command.live_check,
    data_commands.back_up,
    data_commands.restore_backup,
    data_commands.rotate_master_key,
    *dsh_commands.COMMANDS,
):
    main.add_command(command)
