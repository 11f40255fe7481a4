"""What leaves the server for DSH's files: shared entries, and any entry as a patch row."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from django.utils.translation import gettext as _

from dshweb.core import merging
from dshweb.core.errors import InvalidInputError
from dshweb.dsh import bundles
from dshweb.dsh.bundles import FETCH_PROVIDERS, TAVILY, TAVILY_SWITCH, BundledRow
from dshweb.dsh.client import yaml_dialect
from dshweb.dsh.setup_report import safe_name
from dshweb.entries import pins, snapshots
from dshweb.entries.plugin_import import PluginCandidate
from dshweb.entries.plugins import WEB, Plugin
from dshweb.entries.snapshots import Entries, Snapshot
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import MISSING, Config, ConfigPath
from dshweb.schemaforms.shapes import Shape
from providers.contract import Operation
from providers.replies import Json


def synced(entries: Entries) -> list[Snapshot]:
    """A shared entry that is off or invalid is withdrawn. Sent as `disabled`, it could stop DSH from starting."""
    return [entry for entry in entries.values() if entry.shared and entry.enabled and not entry.problems]


def for_sync(entry: Snapshot) -> Json:
    config, withheld = _settings(entry)
    return {
        "id": entry.id,
        "package": entry.plugin.package,
        "revision": entry.revision,
        "config": config,
        "defaults": _displaced(entry.plugin.shape, config),
        "withheld": withheld,
        "valid": not withheld or not replace(entry, base=config, user={}).problems,  # without what is withheld
    }


def export(entry: Snapshot) -> str:
    """A row that changes only what the entry sets. Raises Invalid where no row could do that."""
    bundled = bundles.row(entry.id)
    config, withheld = _settings(entry)
    row: Config = {"id": entry.id}
    if entry.plugin.package:
        row["name"] = entry.plugin.package
    if not entry.plugin.switch and not entry.enabled:
        if bundled.needed:
            raise InvalidInputError(_("This entry is off, and DSH needs its row to run. Switch it on to export it."))
        row["disabled"] = True
    if entry.id == WEB:
        row["config"] = _providers()
    elif config:  # a row without one leaves the config below it alone
        row["config"] = _whole_config(entry, config, bundled)
    notes = [_("A row for cordis.patch.yml. It replaces the row's whole config.")]
    if bundled.config and config and entry.id != WEB:
        notes.append(_("So it repeats what the bundles of DSH %(version)s set.") % {"version": bundles.VERSION})
    if bundled.in_presets:
        notes.append(_("It has no effect in `dsh web`, whose agent presets run their own copies of this plugin."))
        notes.append(_("To change those too, share the entry and run `dshweb sync`."))
    if entry.plugin.name == TAVILY and entry.enabled:
        notes.append(_("This plugin is on only while %(name)s is set.") % {"name": TAVILY_SWITCH})
    if withheld:
        names = ", ".join(".".join(map(safe_name, path)) for path in withheld)
        notes.append(_("Secrets are left out: %(names)s.") % {"names": names})
    return "".join(f"# {note}\n" for note in notes) + yaml_dialect.dump([row])


def _whole_config(entry: Snapshot, config: Config, bundled: BundledRow) -> Config:
    if entry.problems:
        raise InvalidInputError(_("This entry is invalid, so DSH would refuse its row. Correct it to export it."))
    if lost := [name for name in bundled.uncopied if documents.value_at(config, tuple(name.split("."))) is MISSING]:
        problem = _(
            "A row would wipe out what DSH works out for itself here: %(names)s. Set that in this entry, or share "
            "the entry: dshweb sync keeps it."
        )
        raise InvalidInputError(problem % {"names": ", ".join(lost)})
    # An object that a bundle sets has displaced its default already, and that default must not come back.
    defaults = {name: one for name, one in _displaced(entry.plugin.shape, config).items() if name not in bundled.config}
    return merging.merge(defaults, bundled.config, config)


def _settings(entry: Snapshot) -> tuple[Config, list[ConfigPath]]:
    """What people have set. Defaults stay the plugin's own."""
    return without_secrets(entry.plugin, merging.merge(entry.base, entry.user))


def _displaced(shape: Shape, config: Config) -> Config:
    """The defaults of the objects that `config` touches. The form merges them in; DSH uses one only in its absence."""
    own = _object_default(shape)
    variant = shape.variant_of(merging.merge(own, config))
    if variant is None:
        return {}
    inner = {name: _displaced(variant.child(name), item) for name, item in config.items() if isinstance(item, dict)}
    same_branch = variant is shape.variant_of(own)
    return merging.merge({name: found for name, found in inner.items() if found}, own if same_branch else {})


def _object_default(shape: Shape) -> Config:
    try:
        return documents.safe_copy(shape.default) if isinstance(shape.default, dict) else {}
    except InvalidInputError:  # a schema's default may hold an expression, which DSH would run
        return {}


def _providers() -> Config:
    """DSH's own `web` names providers, not rows, and has none of the gateway's other settings."""
    entries = snapshots.list_entries(built_in_only=True)
    config = dict(bundles.row(WEB).config)
    for operation, field in pins.PIN_FIELDS.items():
        chosen = pins.first_choice(entries, operation)
        if chosen and (operation is Operation.SEARCH or chosen.plugin.provider_id in FETCH_PROVIDERS):
            config[field] = chosen.plugin.provider_id
    return config


def withdrawn_by(candidates: Iterable[PluginCandidate]) -> list[str]:
    """The ids of the entries that `dshweb sync` brings today, and would no longer."""
    effects = [effect for candidate in candidates for effect in candidate.effects]
    before = synced({effect.before.id: effect.before for effect in effects})
    after = synced({effect.after.id: effect.after for effect in effects})
    return sorted({entry.id for entry in before} - {entry.id for entry in after})


def without_secrets(
    plugin: Plugin, config: Config, keep: Collection[ConfigPath] = ()
) -> tuple[Config, list[ConfigPath]]:
    """The rest, and what went. A list goes whole for one secret in it: it would replace a list that has them all."""
    secrets = documents.differences(config, plugin.marks.withhold(config))
    gone = [path for path, _before, _after in secrets if not any(path[: len(kept)] == kept for kept in keep)]
    return _without(config, gone, ()), gone


def _without(config: Config, gone: list[ConfigPath], path: ConfigPath) -> Config:
    kept = {}
    for name, value in config.items():
        if (*path, name) not in gone:
            rest = _without(value, gone, (*path, name)) if isinstance(value, dict) else value
            if rest != {} or value == {}:
                kept[name] = rest
    return kept
