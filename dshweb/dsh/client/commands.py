"""`connect`, `sync` and `disconnect`: work the change out, show it, and write it once it is agreed."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from dshweb.dsh.client import change_preview, envfile, overrides, patch_plan, terminal, verification
from dshweb.dsh.client.command_errors import CommandError
from dshweb.dsh.client.dsh_names import ENV_FILE, PATCH_FILE, STOCK_SEARCH_ROW, TOKEN_VARIABLE
from dshweb.dsh.client.home import CONNECTION_FILE, Connection, Home
from dshweb.dsh.client.layers import Layers
from dshweb.dsh.client.patch_plan import PatchPlan
from dshweb.dsh.client.patch_rows import compose, config_of, is_preset
from dshweb.dsh.client.patches import Patch
from dshweb.dsh.client.reasons import SkipReason
from dshweb.dsh.client.server_api import ServerClient, TeamSettings, is_loopback, parse_address

_RESTART = f"Restart DSH if it is running: it reads {ENV_FILE} only when it starts."
_RESTART_AFTER_SYNC = (
    "Restart DSH if it is running. `dsh web` reloads the patch by itself, but after a change to some rows, such as "
    "sandbox-policy, it cannot run a session until it is restarted."
)
_BUNDLES_UNKNOWN = (
    "DSH could not be asked what its bundles set in {}. Any such field that is not named below goes back to the "
    "plugin's default. To keep them, put dsh on PATH or pass --dsh."
)
_PRESETS_NEED_DSH = (
    "The team's settings are inside DSH's agent presets here, and DSH could not be asked what its own presets hold. "
    "Nothing was written. Put dsh on PATH or pass --dsh."
)


@terminal.exit_on_error()
def connect(url: str, ask_token: Callable[[], str], *, dsh: str | None, ask: bool) -> None:
    home = Home.of_this_user()
    url = parse_address(url)
    if url.startswith("http:") and not is_loopback(url):
        terminal.warn(f"{url} is plain HTTP. Your token and every search will cross the network unencrypted.")
    server = ServerClient(url, ask_token())
    team = server.fetch_team()
    terminal.say(f"The token is {team.member}'s, at {url}.")

    previous = home.connection or Connection(url, [name for name in (PATCH_FILE, ENV_FILE) if home.text(name) is None])
    plan = PatchPlan(Layers(home, dsh), url, tools=team.tools)
    if previous.url == url:
        plan.keep_shared()
    if plan.layers.may_hide_fields:
        terminal.warn(_BUNDLES_UNKNOWN.format(f"{patch_plan.WEB_ROW}, {STOCK_SEARCH_ROW}"))
    # The token comes before the rows that name it, so that a run cut short leaves DSH searching as it did.
    texts = {
        CONNECTION_FILE: replace(previous, url=url).text,
        ENV_FILE: envfile.with_token(home.path(ENV_FILE), home.text(ENV_FILE) or "", server.token),
        PATCH_FILE: plan.text,
    }
    if _show_changes(plan, texts, server.token):
        terminal.confirm(ask)
        home.write(texts)
    if previous.url != url:
        _leave_server(home, previous)
    try:
        still_synced = previous.url == url and home.patch.managed_rows
        server.report(previous.machine, tools=team.tools, shared=None if still_synced else [], reasons={})
        results = server.search("DeepSeek Harness")
    except CommandError as error:
        raise CommandError(f"The files are in place, but a test search failed. {error} {_RESTART}") from None
    terminal.say(f"Connected. A test search through dshweb gave {results} results.")
    if team.shared:
        terminal.say(f"The team shares settings for {_shared_ids(team)}. `dshweb sync` brings them here.")
    terminal.say(_RESTART)


@terminal.exit_on_error()
def sync(*, dsh: str | None, ask: bool, dry_run: bool) -> None:
    home = Home.of_this_user()
    if home.connection is None or not home.token:
        raise CommandError(f"{home.folder} is not connected. Run `dshweb connect URL` first.")
    server = ServerClient(home.connection.url, home.token)
    team = server.fetch_team()
    layers = Layers(home, dsh)
    if team.shared and not layers.bundles_known:
        if _has_presets_from_bundles(layers, team):
            raise CommandError(_PRESETS_NEED_DSH)
        terminal.warn(_BUNDLES_UNKNOWN.format(_shared_ids(team)))

    proposed = PatchPlan(layers, server.url, tools=team.tools, shared=team.shared)
    for row_id, names in proposed.missing_secrets.items():
        terminal.warn(f"{row_id} comes without the team's secrets. Set your own {names} if you need to.")
    for row_id, reason in proposed.left_out.items():
        _warn_of_skip(row_id, reason, proposed)
    differs = _show_changes(proposed, {PATCH_FILE: proposed.text}, home.token)
    if dry_run:
        terminal.say("This was a dry run. Nothing was written, and DSH was not started to check it.")
        return
    if differs:
        terminal.confirm(ask)  # before DSH is started on it, since a config can name a program to run
    if team.shared and layers.bundles_known:
        terminal.say("Checking that DSH runs with the team's settings...")
    plan, reasons = verification.verify(proposed, team.shared)
    for row_id, reason in reasons.items():
        if row_id not in proposed.left_out:
            _warn_of_skip(row_id, reason, plan)
    texts = {PATCH_FILE: plan.text}
    if home.differing(texts) and not differs:  # DSH has come to refuse an entry that is already written
        _show_changes(plan, texts, home.token)
        terminal.confirm(ask)
    home.write(texts)
    server.report(home.connection.machine, tools=team.tools, shared=team.shared, reasons=reasons)
    if home.differing(texts):
        exceptions = [row_id for row_id, reason in reasons.items() if reason is not SkipReason.UNCHECKED]
        terminal.say(f"Synced, except for {', '.join(exceptions)}." if exceptions else "Synced.")
        terminal.say(_RESTART_AFTER_SYNC)
        if any(is_preset(managed.row) for managed in plan.managed_rows):
            terminal.say("DSH's agent presets are copied into the patch. Run `dshweb sync` after each upgrade of DSH.")


@terminal.exit_on_error()
def disconnect(*, dsh: str | None, ask: bool) -> None:
    """This works even if the server cannot be reached and DSH cannot be run."""
    home = Home.of_this_user()
    edits = patch_plan.find_member_edits(Layers(home, dsh))
    managed_ids = [managed.id for managed in home.patch.managed_rows]
    patch = home.patch.rewritten([], edits) if managed_ids else home.text(PATCH_FILE)
    env = envfile.without_token(text) if (text := home.text(ENV_FILE)) else text
    created = home.connection.created if home.connection else []
    # The rows go before the token that they name, and the record goes last, so that a run cut short can be repeated.
    texts = {
        PATCH_FILE: None if PATCH_FILE in created and (patch or "").strip() == "[]" else patch,
        ENV_FILE: None if ENV_FILE in created and not env else env,
        CONNECTION_FILE: None,
    }
    if not home.differing(texts):
        terminal.say(f"Nothing in {home.folder} is from `dshweb connect`.")
    else:
        if managed_ids:
            terminal.say(f"{home.path(PATCH_FILE)}\n  - dshweb's rows: {', '.join(managed_ids)}")
        for row in edits:
            terminal.say(f"  + your changes to {row['id']}, as a row of your own")
        if ENV_FILE in home.differing(texts):
            terminal.say(f"{home.path(ENV_FILE)}\n  - {TOKEN_VARIABLE}")
        terminal.confirm(ask)
        home.write(texts)
        if home.connection:
            _leave_server(home, home.connection)
        terminal.say(f"Disconnected. The token works until you revoke it on the Connect page. {_RESTART}")
    for row_id, row in compose(home.patch.own_rows).items():
        if config_of(row).get("apiKeyEnv") == TOKEN_VARIABLE:
            file = home.path(PATCH_FILE)
            terminal.warn(f"Your own row {row_id} in {file} still uses {TOKEN_VARIABLE}. Edit it by hand.")


def _show_changes(plan: PatchPlan, texts: Mapping[str, str], token: str) -> bool:
    """Say what writing these files would change, and return whether anything would."""
    home = plan.layers.home
    differing = home.differing(texts)
    if PATCH_FILE in differing:
        preview = "\n".join(change_preview.describe(plan.layers, Patch(PATCH_FILE, texts[PATCH_FILE])))
        terminal.say(home.path(PATCH_FILE))
        terminal.say(preview or "  dshweb's rows change, but no value in effect does")
    if ENV_FILE in differing:
        terminal.say(f"{home.path(ENV_FILE)}\n  {'~' if home.token else '+'} {TOKEN_VARIABLE}")
    for warning in overrides.list_warnings(home, plan.managed_rows, token):
        terminal.warn(warning)
    if not differing:
        terminal.say(f"Nothing to change in {home.folder}.")
    return bool(differing)


def _warn_of_skip(row_id: str, reason: SkipReason, plan: PatchPlan) -> None:
    verdict = "left out" if row_id in plan.left_out else "not applied"
    terminal.warn(f"{row_id} is {'not checked' if reason is SkipReason.UNCHECKED else verdict}: {reason.text}.")


def _has_presets_from_bundles(layers: Layers, team: TeamSettings) -> bool:
    """Whether an earlier sync restated a preset that neither the member's files nor the team define."""
    patch = layers.home.patch
    restated = {managed.id for managed in patch.managed_rows if is_preset(managed.row)}
    restated -= {entry.id for entry in team.shared}
    return any(not config_of(layers.base_row(row_id, layers.compose_profiles(patch.own_rows))) for row_id in restated)


def _leave_server(home: Home, connection: Connection) -> None:
    try:
        ServerClient(connection.url, home.token).leave(connection.machine)
    except CommandError as error:
        terminal.warn(f"The server was not told, so {connection.url} may go on listing this machine. {error}")


def _shared_ids(team: TeamSettings) -> str:
    return ", ".join(entry.id for entry in team.shared)
