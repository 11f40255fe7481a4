"""`connect`, `sync` and `disconnect`: work the change out, show it, and write it once it is agreed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from dshweb.dsh.client import change_preview, envfile, overrides, patch_plan, presets, verification
from dshweb.dsh.client.command_errors import CommandError
from dshweb.dsh.client.envfile import TOKEN
from dshweb.dsh.client.home import CONNECTION, ENV, PATCH, Connection, Home
from dshweb.dsh.client.layers import Layers, compose, config_of
from dshweb.dsh.client.patch_plan import PatchPlan
from dshweb.dsh.client.patches import Patch
from dshweb.dsh.client.reasons import LEFT_OUT, SkipReason
from dshweb.dsh.client.server_api import ServerClient, SharedEntry, TeamSettings, address, is_loopback, token_in

RESTART = f"Restart DSH if it is running: it reads {ENV} only when it starts."
_RESTART_AFTER_SYNC = (
    "Restart DSH if it is running. `dsh web` reloads the patch by itself, but after a change to some rows, such as "
    "sandbox-policy, it cannot run a session until it is restarted."
)
_UNASKED = (
    "DSH could not be asked what its bundles set in {}. Any such field that is not named below goes back to the "
    "plugin's default. To keep them, put dsh on PATH or pass --dsh."
)
_PRESETS_NEED_DSH = (
    "The team's settings are inside DSH's agent presets here, and DSH could not be asked what its own presets hold. "
    "Nothing was written. Put dsh on PATH or pass --dsh."
)
_PRESETS_RESTATED = "DSH's agent presets are copied into the patch. Run `dshweb sync` after each upgrade of DSH."


@dataclass(frozen=True)
class Terminal:
    say: Callable[[str], None]
    warn: Callable[[str], None]
    confirm: Callable[[], object]  # raises unless the member agrees


def connect(layers: Layers, url: str, ask_token: Callable[[], str], terminal: Terminal) -> None:
    home, url = layers.home, address(url)
    if url.startswith("http:") and not is_loopback(url):
        terminal.warn(f"{url} is plain HTTP. Your token and every search will cross the network unencrypted.")
    token = token_in(ask_token())
    server = ServerClient(url, token)
    team = server.team()
    terminal.say(f"The token is {team.member}'s, at {url}.")

    before = home.connection or Connection(url, [name for name in (PATCH, ENV) if home.text(name) is None])
    wanted = PatchPlan(layers)
    wanted.add_gateway(url, tools=team.tools)
    if before.url == url:
        wanted.keep_shared()
    if layers.may_hide_fields:
        terminal.warn(_UNASKED.format(f"{patch_plan.WEB}, {patch_plan.SEARCH}"))
    # The token comes before the rows that name it, so that a run cut short leaves DSH searching as it did.
    texts = {
        CONNECTION: replace(before, url=url).text,
        ENV: envfile.with_token(home.path(ENV), home.text(ENV) or "", token),
        PATCH: wanted.text,
    }
    if _show(wanted, texts, token, terminal):
        terminal.confirm()
        home.write(texts)
    if before.url != url:
        _leave(home, before, terminal)
    try:
        still_synced = before.url == url and home.patch.ours
        server.report(before.machine, tools=team.tools, shared=None if still_synced else [], reasons={})
        results = server.search("DeepSeek Harness")
    except CommandError as failure:
        raise CommandError(f"The files are in place, but a test search failed. {failure} {RESTART}") from None
    terminal.say(f"Connected. A test search through dshweb gave {results} results.")
    if team.shared:
        terminal.say(f"The team shares settings for {_ids(team)}. `dshweb sync` brings them here.")
    terminal.say(RESTART)


def sync(layers: Layers, terminal: Terminal, *, dry_run: bool) -> None:
    home = layers.home
    if home.connection is None or not home.token:
        raise CommandError(f"{home.folder} is not connected. Run `dshweb connect URL` first.")
    server = ServerClient(home.connection.url, token_in(home.token))
    team = server.team()
    if team.shared and not layers.bundles_known:
        if _has_presets_from_bundles(layers, team):
            raise CommandError(_PRESETS_NEED_DSH)
        terminal.warn(_UNASKED.format(_ids(team)))

    def plan(entries: Sequence[SharedEntry]) -> PatchPlan:
        wanted = PatchPlan(layers)
        wanted.add_gateway(server.url, tools=team.tools)
        wanted.add_shared(entries)
        return wanted

    proposed = plan(team.shared)
    for row_id, names in proposed.lacking.items():
        terminal.warn(f"{row_id} comes without the team's secrets. Set your own {names} if you need to.")
    _warn_of(proposed.left_out, terminal)
    differs = _show(proposed, {PATCH: proposed.text}, home.token, terminal)
    if dry_run:
        terminal.say("This was a dry run. Nothing was written, and DSH was not started to check it.")
        return
    if differs:
        terminal.confirm()  # before DSH is started on it, since a config can name a program to run
    if team.shared and layers.bundles_known:
        terminal.say("Checking that DSH runs with the team's settings...")
    wanted, reasons = verification.check(team.shared, plan)
    _warn_of({row_id: reason for row_id, reason in reasons.items() if row_id not in proposed.left_out}, terminal)
    texts = {PATCH: wanted.text}
    if home.differing(texts) and not differs:  # DSH has come to refuse an entry that is already written
        _show(wanted, texts, home.token, terminal)
        terminal.confirm()
    home.write(texts)
    server.report(home.connection.machine, tools=team.tools, shared=team.shared, reasons=reasons)
    if home.differing(texts):
        exceptions = [row_id for row_id, reason in reasons.items() if reason is not SkipReason.UNCHECKED]
        terminal.say(f"Synced, except for {', '.join(exceptions)}." if exceptions else "Synced.")
        terminal.say(_RESTART_AFTER_SYNC)
        if any(presets.is_preset(ours.row) for ours in wanted.ours):
            terminal.say(_PRESETS_RESTATED)


def disconnect(layers: Layers, terminal: Terminal) -> None:
    """Needs neither the server nor DSH."""
    home, connection = layers.home, layers.home.connection
    kept = patch_plan.edits(layers)
    patch = home.patch.rewritten([], kept) if home.patch.ours else home.text(PATCH)
    env = envfile.without_token(text) if (text := home.text(ENV)) else text
    created = connection.created if connection else []
    # The rows go before the token that they name, and the record goes last, so that a run cut short can be repeated.
    texts = {
        PATCH: None if PATCH in created and (patch or "").strip() == "[]" else patch,
        ENV: None if ENV in created and not env else env,
        CONNECTION: None,
    }
    if not home.differing(texts):
        terminal.say(f"Nothing in {home.folder} is from `dshweb connect`.")
    else:
        if home.patch.ours:
            terminal.say(f"{home.path(PATCH)}\n  - dshweb's rows: {', '.join(ours.id for ours in home.patch.ours)}")
        for row in kept:
            terminal.say(f"  + your changes to {row['id']}, as a row of your own")
        if ENV in home.differing(texts):
            terminal.say(f"{home.path(ENV)}\n  - {TOKEN}")
        terminal.confirm()
        home.write(texts)
        if connection:
            _leave(home, connection, terminal)
        terminal.say(f"Disconnected. The token works until you revoke it on the Connect page. {RESTART}")
    for row_id, row in compose(home.patch.own, adopt=True).items():
        if config_of(row).get("apiKeyEnv") == TOKEN:
            terminal.warn(f"Your own row {row_id} in {home.path(PATCH)} still uses {TOKEN}. Edit it by hand.")


def _show(wanted: PatchPlan, texts: Mapping[str, str], token: str, terminal: Terminal) -> bool:
    """Says what writing these files would change, and returns whether anything would."""
    home = wanted.layers.home
    differing = home.differing(texts)
    if PATCH in differing:
        lines = list(change_preview.describe(wanted.layers, Patch(PATCH, texts[PATCH])))
        terminal.say("\n".join([home.path(PATCH), *(lines or ["  dshweb's rows change, but no value in effect does"])]))
    if ENV in differing:
        terminal.say(f"{home.path(ENV)}\n  {'~' if home.token else '+'} {TOKEN}")
    for warning in overrides.of(home, wanted.ours, token):
        terminal.warn(warning)
    if not differing:
        terminal.say(f"Nothing to change in {home.folder}.")
    return bool(differing)


def _warn_of(reasons: Mapping[str, SkipReason], terminal: Terminal) -> None:
    for row_id, reason in reasons.items():
        verdict = (
            "left out" if reason in LEFT_OUT else "not checked" if reason is SkipReason.UNCHECKED else "not applied"
        )
        terminal.warn(f"{row_id} is {verdict}: {reason.text}.")


def _has_presets_from_bundles(layers: Layers, team: TeamSettings) -> bool:
    """Whether an earlier sync restated a preset that neither the member's files nor the team define."""
    patch, shared = layers.home.patch, {entry.id for entry in team.shared}
    restated = {ours.id for ours in patch.ours if presets.is_preset(ours.row)} - shared
    return any(not config_of(layers.lead(row_id, layers.under(patch.own))) for row_id in restated)


def _leave(home: Home, connection: Connection, terminal: Terminal) -> None:
    try:
        ServerClient(connection.url, token_in(home.token)).leave(connection.machine)
    except CommandError as failure:
        terminal.warn(f"The server was not told, so {connection.url} may go on listing this machine. {failure}")


def _ids(team: TeamSettings) -> str:
    return ", ".join(entry.id for entry in team.shared)
