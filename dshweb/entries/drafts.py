"""A draft is an entry with changes that are checked but not saved. A save and a connection test both start here."""

from dataclasses import replace

from django.utils.translation import gettext as _

from dshweb.core.errors import InvalidInputError
from dshweb.entries import loading, pins, read_only
from dshweb.entries.config_ops import apply_ops
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import Snapshot
from dshweb.pools import paste, pools
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import MISSING, Config, ConfigOp, ConfigPath, InvalidConfigError, value_at
from providers.contract import Operation

_FIELDS_NAMING_ENTRIES = {field: op for op, field in pins.PIN_FIELDS.items()} | {"fallbacks": Operation.SEARCH}


def make_draft(saved: Snapshot, ops: list[ConfigOp]) -> Snapshot:
    """If nothing changes, nothing is checked, so an entry that a newer schema made invalid can be left as it is."""
    draft = apply_ops(saved, ops)
    if removals := [ConfigOp("remove", op.path) for op in ops if _uncovers_invalid_base(op, draft)]:
        draft = apply_ops(draft, removals)
    return saved if draft.has_same_layers(saved) else validate(draft, saved)


def _uncovers_invalid_base(op: ConfigOp, draft: Snapshot) -> bool:
    """`unset` means to inherit again, but a base value that the schema refuses is removed instead."""
    if op.op != "unset" or op.verbatim or read_only.is_in_list(op.path):
        return False
    is_inherited = value_at(draft.base, op.path) is not MISSING and value_at(draft.user, op.path) is MISSING
    return is_inherited and op.path in draft.problems


def ops_between(before: Snapshot, after: Snapshot) -> list[ConfigOp]:
    removed = [path for path, _old, new in documents.differences(before.base, after.base) if new is MISSING]
    return documents.build_ops(removed, before.user, after.user)


def validate(draft: Snapshot, saved: Snapshot | None = None) -> Snapshot:
    """Return the draft as it would be stored, or raise with all of its problems. A new entry has no `saved`."""
    if draft.plugin.takes_key:
        base = _parse_new_key(draft.base, draft, saved)
        draft = replace(draft, base=base, user=_parse_new_key(draft.user, draft, saved))
    problems = draft.problems | (read_only.problems_in_fields(draft, saved) if saved else {})
    problems |= pool_problems(draft)
    if draft.id == WEB and saved:
        problems |= _routing_problems(draft, saved, skip={path[0] for path in problems if path})
    if problems:
        raise InvalidConfigError(problems)
    return replace(draft, enabled=draft.value[draft.plugin.switch]) if draft.plugin.switch else draft


def pool_problems(draft: Snapshot) -> dict[ConfigPath, str]:
    """Why the draft may not use the pool that it names, if there is a reason."""
    if not draft.plugin.takes_key or not isinstance(name := draft.value["apiKeyEnv"], str):
        return {}
    problem = pools.name_problem(name, draft.vendor)
    return {("apiKeyEnv",): problem} if problem else {}


def _routing_problems(draft: Snapshot, saved: Snapshot, skip: set[str | int]) -> dict[ConfigPath, str]:
    """Each id that is newly named in `web` must be an entry that can do the job. One that was saved may stay."""
    problems: dict[ConfigPath, str] = {}
    for field, operation in _FIELDS_NAMING_ENTRIES.items():
        if field not in skip and (new_ids := _named_ids(draft, field) - _named_ids(saved, field)):
            offered = pins.entries_offering(loading.list_entries(built_in_only=True, loaded=saved), operation)
            if new_ids - offered.keys():
                message = _("Must be the id of an entry that can do this: %(ids)s.")
                problems[(field,)] = message % {"ids": ", ".join(offered) or _("there is none yet")}
    return problems


def _named_ids(web: Snapshot, field: str) -> set[str]:
    ids = web.value.get(field) or []
    return {ids} if isinstance(ids, str) else set(ids)


def parse_key(text: str, entry: Snapshot, *, field: str) -> str:
    """Find the one key in pasted text. Behind a custom base URL it need not look like one of the vendor's."""
    for_relay = ("baseURL",) not in entry.problems and entry.has_custom_base
    return paste.parse_one_key(text, entry.vendor, field=field, for_relay=for_relay).reveal()


def _parse_new_key(layer: Config, draft: Snapshot, saved: Snapshot | None) -> Config:
    """A newly typed key is parsed as in every other box that takes one. A saved one stays as it is."""
    key = layer.get("apiKey")
    if not isinstance(key, str) or (saved and key in (saved.base.get("apiKey"), saved.user.get("apiKey"))):
        return layer
    try:
        return layer | {"apiKey": parse_key(key, draft, field="apiKey") if key.strip() else ""}
    except InvalidInputError as error:
        raise InvalidConfigError({("apiKey",): error.message}) from None
