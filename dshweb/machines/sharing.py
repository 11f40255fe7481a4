"""What leaves the server for DSH's files: shared entries, and any entry as a patch row."""

from dataclasses import replace

from django.utils.translation import gettext as _

from dshweb.entries import routing, snapshots
from dshweb.entries.plugins import WEB
from dshweb.entries.routing import Entries
from dshweb.entries.snapshots import Snapshot
from dshweb.errors import Invalid
from dshweb.harness import dialect
from dshweb.machines import bundles
from dshweb.machines.bundles import BundledRow
from dshweb.machines.names import FETCH_PROVIDERS, TAVILY, TAVILY_SWITCH
from dshweb.machines.outcomes import safe
from dshweb.machines.withholding import without_secrets
from dshweb.schema import documents
from dshweb.schema.documents import MISSING, Config, Path
from dshweb.schema.shapes import Shape
from providers.contract import Operation
from providers.wire import Json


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
            raise Invalid(_("This entry is off, and DSH needs its row to run. Switch it on to export it."))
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
        names = ", ".join(".".join(map(safe, path)) for path in withheld)
        notes.append(_("Secrets are left out: %(names)s.") % {"names": names})
    return "".join(f"# {note}\n" for note in notes) + dialect.dump([row])


def _whole_config(entry: Snapshot, config: Config, bundled: BundledRow) -> Config:
    if entry.problems:
        raise Invalid(_("This entry is invalid, so DSH would refuse its row. Correct it to export it."))
    if lost := [name for name in bundled.uncopied if documents.at(config, tuple(name.split("."))) is MISSING]:
        problem = _(
            "A row would wipe out what DSH works out for itself here: %(names)s. Set that in this entry, or share "
            "the entry: dshweb sync keeps it."
        )
        raise Invalid(problem % {"names": ", ".join(lost)})
    # An object that a bundle sets has displaced its default already, and that default must not come back.
    defaults = {name: one for name, one in _displaced(entry.plugin.shape, config).items() if name not in bundled.config}
    return documents.merge(defaults, bundled.config, config)


def _settings(entry: Snapshot) -> tuple[Config, list[Path]]:
    """What people have set. Defaults stay the plugin's own."""
    return without_secrets(entry.plugin, documents.merge(entry.base, entry.user))


def _displaced(shape: Shape, config: Config) -> Config:
    """The defaults of the objects that `config` touches. The form merges them in; DSH uses one only in its absence."""
    own = _object_default(shape)
    variant = shape.variant_of(documents.merge(own, config))
    if variant is None:
        return {}
    inner = {name: _displaced(variant.child(name), item) for name, item in config.items() if isinstance(item, dict)}
    same_branch = variant is shape.variant_of(own)
    return documents.merge({name: found for name, found in inner.items() if found}, own if same_branch else {})


def _object_default(shape: Shape) -> Config:
    try:
        return documents.as_data(shape.default) if isinstance(shape.default, dict) else {}
    except Invalid:  # a schema's default may hold an expression, which DSH would run
        return {}


def _providers() -> Config:
    """DSH's own `web` names providers, not rows, and has none of the gateway's other settings."""
    entries = snapshots.every(built_in_only=True)
    config = dict(bundles.row(WEB).config)
    for operation, field in routing.PINS.items():
        chosen = routing.first_choice(entries, operation)
        if chosen and (operation is Operation.SEARCH or chosen.plugin.provider_id in FETCH_PROVIDERS):
            config[field] = chosen.plugin.provider_id
    return config
