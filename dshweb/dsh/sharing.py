"""What leaves the server for DSH's files: shared entries, and any entry as a patch row."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from django.utils.translation import gettext as _

from dshweb.core import merging
from dshweb.core.errors import InvalidInputError
from dshweb.dsh import bundles
from dshweb.dsh.client import config_paths, dsh_names, yaml_dialect
from dshweb.dsh.setup_report import safe_name
from dshweb.entries import loading, pins
from dshweb.entries.plugin_import import PluginCandidate
from dshweb.entries.plugins import WEB, Plugin
from dshweb.entries.snapshots import Entries, Snapshot
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import MISSING, Config, ConfigPath
from dshweb.schemaforms.shapes import Shape
from providers.contract import Operation
from providers.replies import Json


def entries_to_sync(entries: Entries) -> list[Snapshot]:
    """The entries that `dshweb sync` brings. One that is off is left out, since a disabled row can stop DSH."""
    return [entry for entry in entries.values() if entry.shared and entry.enabled and not entry.problems]


def ids_withdrawn_by(candidates: Iterable[PluginCandidate]) -> list[str]:
    """The ids of the entries that `dshweb sync` would stop bringing if these plugins were imported."""
    effects = [effect for candidate in candidates for effect in candidate.effects]
    before = entries_to_sync({effect.before.id: effect.before for effect in effects})
    after = entries_to_sync({effect.after.id: effect.after for effect in effects})
    return sorted({entry.id for entry in before} - {entry.id for entry in after})


def sync_payload(entry: Snapshot) -> Json:
    config, withheld = _shareable_config(entry)
    return {
        "id": entry.id,
        "package": entry.plugin.package,
        "revision": entry.revision,
        "config": config,
        "defaults": _displaced_defaults(entry.plugin.shape, config),
        "withheld": withheld,
        "valid": not withheld or not replace(entry, base=config, user={}).problems,  # without what is withheld
    }


def export_row(entry: Snapshot) -> str:
    """A patch row that changes only what the entry sets. Raises InvalidInputError if no row could do that."""
    if entry.plugin.vendor and not entry.plugin.package:
        raise InvalidInputError(_("DSH has no plugin for this vendor, so there is no row to export."))
    bundled = bundles.get_row(entry.id)
    config, withheld = _shareable_config(entry)
    row: Config = {"id": entry.id}
    if entry.plugin.package:
        row["name"] = entry.plugin.package
    if not entry.plugin.switch and not entry.enabled:
        if bundled.needed:
            raise InvalidInputError(_("This entry is off, and DSH needs its row to run. Switch it on to export it."))
        row["disabled"] = True
    if entry.id == WEB:
        row["config"] = _web_config()
    elif config:  # a row without one leaves the config below it alone
        row["config"] = _config_for_row(entry, config, bundled)
    notes = [_("A row for cordis.patch.yml. It replaces the row's whole config.")]
    if bundled.config and config and entry.id != WEB:
        notes.append(_("So it repeats what the bundles of DSH %(version)s set.") % {"version": bundles.VERSION})
    if bundled.in_presets:
        notes.append(_("It has no effect in `dsh web`, whose agent presets run their own copies of this plugin."))
        notes.append(_("To change those too, share the entry and run `dshweb sync`."))
    if entry.plugin.name == dsh_names.ADDON_SEARCH_ROW and entry.enabled:
        notes.append(_("This plugin is on only while %(name)s is set.") % {"name": dsh_names.ADDON_SEARCH_SWITCH})
    if withheld:
        names = ", ".join(".".join(map(safe_name, path)) for path in withheld)
        notes.append(_("Secrets are left out: %(names)s.") % {"names": names})
    return "".join(f"# {note}\n" for note in notes) + yaml_dialect.dump([row])


def without_secrets(
    plugin: Plugin, config: Config, keep: Collection[ConfigPath] = ()
) -> tuple[Config, list[ConfigPath]]:
    """Also returns the paths removed. One secret removes its whole list, or the rest would replace a member's own."""
    secrets = documents.differences(config, plugin.marks.withhold(config))
    removed = [path for path, _before, _after in secrets if not any(path[: len(kept)] == kept for kept in keep)]
    return config_paths.reverted(config, {}, [tuple(map(str, path)) for path in removed]), removed


def _config_for_row(entry: Snapshot, config: Config, bundled: bundles.BundledRow) -> Config:
    if entry.problems:
        raise InvalidInputError(_("This entry is invalid, so DSH would refuse its row. Correct it to export it."))
    if lost := [name for name in bundled.uncopied if documents.value_at(config, tuple(name.split("."))) is MISSING]:
        problem = _(
            "A row would wipe out what DSH works out for itself here: %(names)s. Set that in this entry, or share "
            "the entry: dshweb sync keeps it."
        )
        raise InvalidInputError(problem % {"names": ", ".join(lost)})
    # An object that a bundle sets has already displaced its default, and that default must not come back.
    displaced = _displaced_defaults(entry.plugin.shape, config)
    defaults = {name: value for name, value in displaced.items() if name not in bundled.config}
    return merging.merge(defaults, bundled.config, config)


def _shareable_config(entry: Snapshot) -> tuple[Config, list[ConfigPath]]:
    """What people have set, without secrets or defaults."""
    return without_secrets(entry.plugin, merging.merge(entry.base, entry.user))


def _displaced_defaults(shape: Shape, config: Config) -> Config:
    """The defaults of the objects that `config` sets. The form merges them in, but DSH drops them once one is set."""
    default = documents.dict_or_empty(shape.default)
    variant = shape.variant_of(merging.merge(default, config))
    if variant is None:
        return {}
    nested = {}
    for name, item in config.items():
        if isinstance(item, dict) and (item_defaults := _displaced_defaults(variant.child(name), item)):
            nested[name] = item_defaults
    return merging.merge(nested, default) if variant is shape.variant_of(default) else nested


def _web_config() -> Config:
    """DSH's own `web` names providers, not rows, and has none of the gateway's other settings."""
    entries = loading.list_entries(built_in_only=True)
    config = dict(bundles.get_row(WEB).config)
    for operation, field in pins.PIN_FIELDS.items():
        chosen = pins.first_choice(entries, operation)
        provider_id = chosen.plugin.provider_id if chosen else ""
        if provider_id and (operation is Operation.SEARCH or provider_id in dsh_names.FETCH_PROVIDERS):
            config[field] = provider_id
    return config
